"""The time that Python's garbage collector takes in each step of the window, and the lines that ask for it."""

from __future__ import annotations

import gc
import os
import re
import sys
from time import perf_counter_ns
from typing import Any

from .. import places
from ..events import PAUSES
from ..parts import Probe

_OLDEST = 2
_ASKS = re.compile(r"\bcollect\(")


class Collections:
    def __init__(self, probe: Probe) -> None:
        self._events, self._record = probe.events, probe.link.record
        self._steps: dict[int, list[int]] = {}
        """Nanoseconds in all collections, and in the full ones."""
        self._stacks: dict[tuple[places.Frame, ...], int] = {}
        """Nanoseconds in the full ones that began at each."""
        self._began = 0
        self._events.window_opened.listen(lambda _: gc.callbacks.append(self._at_collection))
        self._events.window_closing.listen(probe.hooks.feature("garbage").guarded(self._finish))

    def _at_collection(self, moment: str, about: dict[str, Any]) -> None:
        """Calls no Python outside the probe, which torch.compile would try to compile."""
        if moment == "start":
            self._began = perf_counter_ns()
        elif self._began and self._events.phase not in PAUSES:
            took = perf_counter_ns() - self._began
            times = self._steps.setdefault(self._events.count, [0, 0])
            times[0] += took
            if about["generation"] == _OLDEST:
                times[1] += took
                stack = places.stack_of(sys._getframe().f_back)
                self._stacks[stack] = self._stacks.get(stack, 0) + took

    def _finish(self) -> None:
        if self._at_collection not in gc.callbacks:
            return
        gc.callbacks.remove(self._at_collection)
        self._record["collections"] = [(step, *times) for step, times in self._steps.items()]
        self._record["collecting_at"] = [
            (
                places.spot(*next((frame for frame in stack if places.is_users(os.path.abspath(frame[0]))), stack[0])),
                took,
            )
            for stack, took in self._stacks.items()
            if stack and _ASKS.search(places.spot(*stack[0])[3])
        ]
