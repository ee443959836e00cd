"""CUDA graphs. An update that a graph has captured happens at each replay, and the probe adds nothing to the graph."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import Any

from ...events import Updates
from ...hooks import Call, Hook
from ...parts import Probe


class Graphs:
    def __init__(self, probe: Probe) -> None:
        self._events, self._facts = probe.events, probe.link.facts
        self._captured: weakref.WeakKeyDictionary[Any, Updates] = weakref.WeakKeyDictionary()
        self._captures = 0

    @property
    def is_capturing(self) -> bool:
        return self._captures > 0

    def hooks(self) -> list[Hook]:
        return [
            Hook("torch:cuda.CUDAGraph.capture_begin", self._begin),
            Hook("torch:cuda.CUDAGraph.capture_end", self._end),
            Hook("torch:cuda.CUDAGraph.replay", self._replay),
        ]

    def _begin(self, call: Call) -> Iterator[None]:
        yield
        if not call.raised:
            self._captures += 1
            self._events.postpone_updates()

    def _end(self, call: Call) -> Iterator[None]:
        yield
        if self._captures:
            self._captures -= 1
            self._captured[call.args[0]] = self._events.take_postponed()
            self._events.catch_up({})

    def _replay(self, call: Call) -> Iterator[None]:
        yield
        if not call.raised:
            self._facts["replays_graphs"] = True
            self._events.catch_up(self._captured.get(call.args[0], {}))
