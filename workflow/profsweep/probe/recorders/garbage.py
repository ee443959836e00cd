"""The time that Python's garbage collector takes in each step of the window, and the lines that ask for it."""

from __future__ import annotations

from collections.abc import Iterator
from time import perf_counter_ns

from .. import places
from ..collection_log import OLDEST, CollectionLog
from ..events import PAUSES
from ..hooks import Call, Hook
from ..parts import Probe


class Collections:
    """In a watched job, all steps count as one."""

    def __init__(self, probe: Probe) -> None:
        self._events, self._record, self._is_by_step = probe.events, probe.link.record, not probe.job.is_watched
        self.log = CollectionLog(probe.events)
        self._steps: dict[int, list[int]] = {}
        """Nanoseconds in all collections, and in the full ones."""
        self._asked_at: dict[places.Frame, int] = {}
        """Nanoseconds in the full ones that each line has asked for."""
        self._full_ones = self._longest_ns = 0
        events, self._feature = probe.events, probe.hooks.feature("garbage")
        if self._is_by_step:
            events.window_opened.listen(lambda _: self._start())
            events.step_ended.listen(lambda _: self._add_up())
            events.window_closing.listen(self._feature.guarded(self._describe))
            events.window_closing.listen(self._stop)
        else:
            events.going_on.listen(self._start)
            events.summing_up.listen(self._feature.guarded(self._describe))
            events.switched_off.listen(self._stop)

    def total_ns(self) -> int:
        self._add_up()
        return sum(every for every, _ in self._steps.values())

    def _start(self) -> None:
        self.log.start()
        self._feature.install(Hook("gc:collect", self._time_request))

    def _stop(self) -> None:
        self.log.stop()
        self._feature.remove()

    def _time_request(self, call: Call) -> Iterator[None]:
        began = perf_counter_ns()
        yield
        took = perf_counter_ns() - began
        if call.argument(0, "generation", OLDEST) == OLDEST and self._events.phase not in PAUSES:
            for caller in places.stack_of(places.users_frames()[:1]):
                self._asked_at[caller] = self._asked_at.get(caller, 0) + took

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
        self._record["collecting_at"] = [(places.spot(*caller), ns) for caller, ns in self._asked_at.copy().items()]
