"""The time that Python's garbage collector takes in each step of the window, and the lines that ask for it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from time import perf_counter_ns

from .. import places
from ..collection_log import OLDEST, CollectionLog
from ..events import PAUSES
from ..hooks import Call, Hook
from ..parts import Probe

_MOST_STACKS = 200


class Collections:
    """In a watched job, all steps count as one."""

    def __init__(self, probe: Probe) -> None:
        self._events, self._record, self._is_by_step = probe.events, probe.link.record, not probe.job.is_watched
        self.log = CollectionLog(probe.events)
        self._steps: dict[int, list[int]] = {}
        """Nanoseconds in all collections, and in the full ones."""
        self._asked_at: dict[tuple[places.Frame, ...], int] = {}
        """Nanoseconds in the full ones that were asked for at each stack."""
        self._full_ones = self._longest_ns = 0
        events, feature = probe.events, probe.hooks.feature("garbage")
        # From the start, since torch.compile would compile a step again if a function in it changed.
        feature.install(Hook("gc:collect", self._time_request))
        if self._is_by_step:
            events.window_opened.listen(lambda _: self.log.start())
            events.step_ended.listen(lambda _: self._add_up())
            events.window_closing.listen(feature.guarded(self._describe))
            events.window_closing.listen(self.log.stop)
        else:
            events.going_on.listen(self.log.start)
            events.summing_up.listen(feature.guarded(self._describe))
            events.switched_off.listen(self.log.stop)

    def total_ns(self) -> int:
        self._add_up()
        return sum(every for every, _ in self._steps.values())

    def _time_request(self, call: Call) -> Iterator[None]:
        """Calls no Python outside the probe, which torch.compile would try to compile."""
        began = perf_counter_ns()
        yield
        took = perf_counter_ns() - began
        if self.log.is_on and call.argument(0, "generation", OLDEST) == OLDEST and self._events.phase not in PAUSES:
            stack = places.stack_of(places.frames())
            if stack in self._asked_at or len(self._asked_at) < _MOST_STACKS:
                self._asked_at[stack] = self._asked_at.get(stack, 0) + took

    def _add_up(self) -> None:
        for step, phase, ns, is_full in self.log.take():
            if phase not in PAUSES:
                times = self._steps.setdefault(step if self._is_by_step else 0, [0, 0])
                times[0] += ns
                if is_full:
                    times[1] += ns
                    self._full_ones, self._longest_ns = self._full_ones + 1, max(self._longest_ns, ns)

    def _describe(self) -> None:
        if not self.log.is_on:
            return
        self._add_up()
        self._record["collections"] = [(step, *times) for step, times in self._steps.items()]
        self._record["full_collections"] = self._full_ones, self._longest_ns
        # Another thread may be adding to these.
        self._record["collecting_at"] = [(_asker(stack), ns) for stack, ns in self._asked_at.copy().items()]


def _asker(stack: tuple[places.Frame, ...]) -> places.Spot:
    """The innermost line of the user's, or else the one that called our hook."""
    callers = [frame for frame in stack if not frame[0].startswith(places.PROBE_FOLDER)]
    users = [frame for frame in callers if places.is_users(os.path.abspath(frame[0]))]
    return places.spot(*(users or callers)[0]) if callers else places.NO_SPOT
