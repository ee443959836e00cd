"""A trial of `tune` or `verify`: after a short window, the program makes steps only when it is given a turn.

A turn ends at a count of steps, so all ranks stop together. capture/turns.py is the other end.
"""

from __future__ import annotations

import os
import time
from typing import Any

from .. import footprint, protocol, standstill
from ..collection_log import CollectionLog
from ..recorders.clocks import choose_clock
from ..schedule import Schedule, Stage
from ..window import Window
from .common import Record, Skip
from .skip_ahead import SkipAhead


def stages(schedule: Schedule) -> list[Stage]:
    steps, window = schedule.probe.job.steps, Window(schedule.probe, is_short=True)
    return [Skip(schedule, window, steps.skipped), Record(schedule, window, steps.recorded), TakeTurns(schedule)]


class TakeTurns(SkipAhead):
    def __init__(self, schedule: Schedule) -> None:
        super().__init__(schedule)
        self._turn = self._next = protocol.Turn(accounts=1)
        self._phases_s: dict[str, float] = {}
        """The host's time in each, in the timed part of this turn."""
        self._phase_began = 0.0
        self._collections = CollectionLog(self.events)
        self._collecting_s = 0.0
        """In full garbage collections, in all turns."""
        self._timed_since = (0.0, 0.0, 0.0)
        """The clock, and the threads' times on a core and waiting for one."""

    def begin(self) -> bool:
        if not super().begin():
            return False
        self.link.record["skips_ahead"] = bool(self.job.capture.skip_ahead)
        self._clock = choose_clock(self.events.device)
        self.events.phase_changed.listen(self._time_phase)
        self._wait()
        return True

    def hear(self, order: str, numbers: list[int]) -> None:
        if order == protocol.TURN:
            self._next, ahead = protocol.read_turn(numbers)
            super().hear(protocol.AHEAD, list(ahead))

    def ends_with_step(self, whole: bool) -> bool:
        super().ends_with_step(whole)
        if whole and self.events.count >= self._turn.until:
            self._wait()
        elif whole and self.events.count == self._turn.timed_from:
            began = time.monotonic()
            self._clock.drain()
            self._begin_timing()
            self.events.probe_took.tell(time.monotonic() - began)
        return False

    def cut(self, state: str, within_step: bool) -> None:
        if state == protocol.ENDED:
            self.events.accounting.tell()

    def _begin_timing(self) -> None:
        self._phases_s, self._phase_began = {}, time.monotonic()
        self._timed_since = (self._phase_began, *footprint.core_times_s())

    def _wait(self) -> None:
        began = time.monotonic()
        self._collections.stop()
        self._collecting_s += sum(one.ns for one in self._collections.take() if one.is_full) / 1e9
        self._clock.drain()  # the host may be some steps ahead of the device
        drained = time.monotonic()
        with standstill.workers_stopped(self.link):
            spans = zip(
                ("seconds", "on_core_s", "core_wait_s"), (drained, *footprint.core_times_s()), self._timed_since
            )
            timed = {"drained_s": drained - began, **{name: now - then for name, now, then in spans}}
            while self.events.count >= self._turn.until and not self._is_over():
                self._report({**timed, "phases_s": self._phases_s, "collecting_s": self._collecting_s})
                standstill.stand_until(self._has_new_order)
                self._turn = self._next
                if self._turn.state and not self._is_over():
                    file = os.path.join(self.job.supervision.state_folder, f"rank{self.link.record['rank']}")
                    self.events.passing_state.tell(self._turn.state, file)
        if not self.link.has_task():
            self.link.hold()
        self._begin_timing()
        self._collections.start()
        self.events.probe_took.tell(time.monotonic() - began)

    def _has_new_order(self) -> bool:
        """The order's signal may reach another thread first, and Python would not hear of it before the next stop."""
        self.link.read_order()
        return self._next.serial > self._turn.serial or self._is_over()

    def _is_over(self) -> bool:
        return self.link.is_halting or not self.link.has_task()

    def _report(self, turn: dict[str, Any]) -> None:
        self.events.turn_ended.tell()
        self.events.describing.tell()
        if self._turn.accounts:
            self.events.accounting.tell()
            self.link.facts.setdefault("program", {}).update(footprint.describe(self.link))
        self.link.save(waits_after=self._turn.serial, turn=turn)
        self.link.facts.pop("training", None)  # it is large

    def _time_phase(self, before: str, after: str) -> None:
        now = time.monotonic()
        self._phases_s[before], self._phase_began = self._phases_s.get(before, 0) + now - self._phase_began, now
