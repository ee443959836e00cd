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

OLDEST = 2
_ASKS = re.compile(r"\bcollect\(")
_MOST_STACKS = 200


class Collections:
    """In a watched job, all steps count as one."""

    def __init__(self, probe: Probe) -> None:
        self._events, self._record, self._is_by_step = probe.events, probe.link.record, not probe.job.is_watched
        self._steps: dict[int, list[int]] = {}
        """Nanoseconds in all collections, and in the full ones."""
        self._stacks: dict[tuple[places.Frame, ...], int] = {}
        """Nanoseconds in the full ones that began at each."""
        self._began = self._full_ones = self._longest_ns = 0
        events, feature = probe.events, probe.hooks.feature("garbage")
        if self._is_by_step:
            events.window_opened.listen(lambda _: self._start())
            events.window_closing.listen(feature.guarded(self._describe))
            events.window_closing.listen(self._stop)
        else:
            events.going_on.listen(self._start)
            events.summing_up.listen(feature.guarded(self._describe))
            events.switched_off.listen(self._stop)

    @property
    def total_ns(self) -> int:
        return sum(every for every, _ in self._steps.values())

    def _start(self) -> None:
        gc.callbacks.append(self._at_collection)

    def _stop(self) -> None:
        if self._at_collection in gc.callbacks:
            gc.callbacks.remove(self._at_collection)

    def _at_collection(self, moment: str, about: dict[str, Any]) -> None:
        """Calls no Python outside the probe, which torch.compile would try to compile."""
        if moment == "start":
            self._began = perf_counter_ns()
        elif self._began and self._events.phase not in PAUSES:
            took = perf_counter_ns() - self._began
            times = self._steps.setdefault(self._events.count if self._is_by_step else 0, [0, 0])
            times[0] += took
            if about["generation"] == OLDEST:
                times[1] += took
                self._full_ones, self._longest_ns = self._full_ones + 1, max(self._longest_ns, took)
                stack = places.stack_of(places.frames_from(sys._getframe().f_back))
                if stack in self._stacks or len(self._stacks) < _MOST_STACKS:
                    self._stacks[stack] = self._stacks.get(stack, 0) + took

    def _describe(self) -> None:
        if self._at_collection not in gc.callbacks:
            return
        # A collection may come at any line, and add to these.
        steps, stacks = self._steps.copy(), self._stacks.copy()
        self._record["collections"] = [(step, *times) for step, times in steps.items()]
        self._record["full_collections"] = self._full_ones, self._longest_ns
        self._record["collecting_at"] = [
            (
                places.spot(*next((frame for frame in stack if places.is_users(os.path.abspath(frame[0]))), stack[0])),
                took,
            )
            for stack, took in stacks.items()
            if stack and _ASKS.search(places.spot(*stack[0])[3])
        ]
