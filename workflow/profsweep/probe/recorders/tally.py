"""Running totals of a watched job's steps, phases and pauses.

It marks the same moments as timeline.py, on the same clock. Once a second it adds up those that the device has
reached, and forgets them. So it never waits for the device, and its memory does not grow.
"""

from __future__ import annotations

import time
from typing import Any

from ..events import PAUSES, Counts
from ..parts import Probe
from ..shortcut import STEP, Shortcut
from ..watching.protocol import OF_STEPS
from .clocks import HostClock, torch_clock
from .garbage import Collections

# A little less than the time from one report to the next, so that each has something new.
_ADD_UP_SECONDS = 0.9
# So many steps show the hooks what is usual, before any takes the shortcut: at first, and after a pause.
_FIRST_STEPS, _STEPS_AFTER_PAUSE = 20, 2
# Marks, beside the names of the phases.
_PART_OF_STEP, _WAIT_BEGAN, _WAIT_ENDED = "part of a step", "wait began", "wait ended"
_COLUMNS = {column.partition("_")[0]: column for column in (*OF_STEPS, "validation_ms", "checkpoint_ms")}


class Tally:
    """Fills `totals`, `longest_ms` and `until_unix` of the record. See watching/protocol.py."""

    def __init__(self, probe: Probe, collections: Collections) -> None:
        self._events, self._record, self._collections = probe.events, probe.link.record, collections
        self._hooks = probe.hooks
        self.compiling_s = 0.0
        """Outside the pauses. The samples of the lines add to it."""
        self.is_waiting = False
        self._marks: list[Any] = []
        """A stamp, its mark, the next stamp and so on. Each pair is added at once: a signal handler may add one too."""
        self._ns = dict.fromkeys(("", *_COLUMNS), 0)
        self._times = dict.fromkeys(("steps", "validations", "checkpoints"), 0)
        self._counts, self._compiling_steps = Counts(), 0
        # Where the marks that have been added up leave off.
        self._phase, self._last_ns, self._step_ns, self._wait_began_ns = "", -1, 0, 0
        self._pauses_of_step: set[str] = set()
        self._due, self._learning_until = 0.0, _FIRST_STEPS
        self._events.going_on.listen(self._start)
        self._events.saved.listen(lambda count: self._record.update(saved=(count, time.time())))

    def _start(self) -> None:
        """The first step belongs to the start-up. The other frameworks' clocks would give their devices work."""
        events = self._events
        self._clock = torch_clock(events.device) or HostClock()
        self._on_device = self._clock.source != "host"
        self._stamp = self._clock.stamp if self._on_device else time.perf_counter_ns
        first, self.compiling_s = {"first_step_unix": time.time(), "first_compiling_s": self.compiling_s}, 0
        self._record.update(first, timing_source=self._clock.source)
        self._shortcut = self._hooks.shortcut = Shortcut(events, self._stamp, self._marks)
        events.counting.tell(self._counts)
        events.step_ended.listen(self._end_step)
        events.phase_changed.listen(self._change_phase)
        events.pause_began.listen(lambda _: self.add_up())
        events.pause_ended.listen(self._end_pause)
        events.wait_began.listen(lambda here: self._mark_wait(_WAIT_BEGAN, here))
        events.wait_ended.listen(lambda here: self._mark_wait(_WAIT_ENDED, here))
        events.program_ended.listen(self._finish)
        events.probe_took.listen(self._leave_out)
        self._change_phase("", "")
        self.add_up()

    def _change_phase(self, old: str, new: str) -> None:
        self._marks += self._stamp(), new

    def _mark_wait(self, mark: str, on_stream_in_use: bool) -> None:
        self.is_waiting = mark is _WAIT_BEGAN
        self._marks += self._clock.stamp_here() if on_stream_in_use else self._stamp(), mark

    def _end_step(self, whole: bool) -> None:
        if self._on_device:
            self._clock.follow()
        self._marks += self._stamp(), STEP if whole else _PART_OF_STEP
        if self._events.phase:  # a marker may end a step within one
            self._change_phase("", self._events.phase)
        if whole:
            counts = self._counts
            compilations = counts.compilations
            self._events.counting.tell(counts)
            self._compiling_steps += counts.compilations > compilations
        if time.monotonic() > self._due:
            self.add_up()
        self._shortcut.open_until = self._due if whole and self._events.count > self._learning_until else 0

    def _leave_out(self, seconds: float) -> None:
        if not self._on_device:  # a device goes on with its queue meanwhile
            self._step_ns -= round(1e9 * seconds)

    def _end_pause(self) -> None:
        self._shortcut.open_until = 0
        self._learning_until = max(self._learning_until, self._events.count + _STEPS_AFTER_PAUSE)
        self.add_up()

    def _finish(self) -> None:
        """A pause may last until the program ends."""
        self._change_phase("", "")
        self.add_up()

    def add_up(self) -> None:
        reached = self._clock.take_reached(self._marks[::2])
        marks, self._marks[: 2 * len(reached)] = self._marks[1::2], []
        for now_ns, mark in zip(reached, marks):
            self._add(now_ns, mark)
        totals = {column: self._ns[name] / 1e6 for name, column in _COLUMNS.items()}
        totals.update(self._times, garbage_ms=self._collections.total_ns() / 1e6, compiling_ms=1000 * self.compiling_s)
        self._record.update(totals=totals, until_unix=time.time(), steps_compiled=self._compiling_steps)
        self._due = time.monotonic() + _ADD_UP_SECONDS

    def _add(self, now_ns: int, mark: str) -> None:
        phase, ns = self._phase, self._ns
        if mark is _WAIT_BEGAN:
            self._wait_began_ns = now_ns
            return
        if mark is _WAIT_ENDED:
            if phase not in PAUSES:
                ns["wait"] += now_ns - self._wait_began_ns
                ns[phase] -= now_ns - self._wait_began_ns
            return
        took, self._last_ns = now_ns - self._last_ns if self._last_ns >= 0 else 0, now_ns
        ns[phase] += took
        if phase not in PAUSES:
            self._step_ns += took
        elif phase not in self._pauses_of_step:  # a checkpoint may be several files
            self._pauses_of_step.add(phase)
            self._times[f"{phase}s"] += 1
        if mark is STEP or mark is _PART_OF_STEP:
            self._times["steps"] += mark is STEP
            ns["step"] += max(self._step_ns, 0)
            if self._step_ns / 1e6 > self._record.get("longest_ms", 0):
                self._record["longest_ms"] = self._step_ns / 1e6
            self._step_ns = 0
            self._pauses_of_step.clear()
            self._phase = ""
        else:
            self._phase = mark
