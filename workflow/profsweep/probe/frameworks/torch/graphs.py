"""CUDA graphs. An update that a graph has captured happens at each replay, and the probe adds nothing to the graph."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import Any

from ...events import Updates
from ...hooks import Call, Hook
from ...parts import Probe
from . import compat


class Graphs:
    def __init__(self, probe: Probe) -> None:
        self._events, self._facts = probe.events, probe.link.facts
        self._captured: weakref.WeakKeyDictionary[Any, Updates] = weakref.WeakKeyDictionary()
        self._capturing: set[int] = set()
        probe.hooks.feature("cuda_graphs").install(
            Hook("torch:cuda.CUDAGraph.capture_begin", self._begin),
            Hook("torch:cuda.CUDAGraph.capture_end", self._end),
            Hook(compat.END_CAPTURE_EARLY, self._end),
            Hook("torch:cuda.CUDAGraph.replay", self._replay),
        )

    @property
    def is_capturing(self) -> bool:
        return bool(self._capturing)

    def _begin(self, call: Call) -> Iterator[None]:
        yield
        if not call.raised:
            self._capturing.add(id(call.args[0]))
            self._events.postpone_updates()

    def _end(self, call: Call) -> Iterator[None]:
        yield
        if id(call.args[0]) in self._capturing:
            self._capturing.remove(id(call.args[0]))
            self._captured[call.args[0]] = self._events.take_postponed()
            self._events.catch_up({})

    def _replay(self, call: Call) -> Iterator[None]:
        yield
        if not call.raised:
            self._facts["replays_graphs"] = True
            self._events.catch_up(self._captured.get(call.args[0], {}))
