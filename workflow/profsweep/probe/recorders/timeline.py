"""The steps, phases and waits of an open window, written both to the tracer and to the probe's own record.

This runs several times in each step, on cold caches, so it only notes what happened and leaves the rest to `read`.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from ..events import Events
from ..tracers import Tracer
from .clocks import HostClock


class Timeline:
    def __init__(self, events: Events, clock: HostClock, tracer: Tracer) -> None:
        self._events, self.clock = events, clock
        self._on_device = clock.source != "host"
        self._stamp = clock.stamp if self._on_device else time.perf_counter_ns
        self._tracer = None if type(tracer) is Tracer else tracer
        self.steps: list[tuple[int, int, int]] = []
        self.phase = ""
        self._changes: list[tuple[int, str]] = []
        """When the phase changed, and to which."""
        self._waits: list[tuple[int, int]] = []
        self._wait_start: int | None = None

        tracer.push("profsweep:synced")
        clock.drain()
        tracer.pop()
        self._origin = self._step_start = self._stamp()
        tracer.push(f"{tracer.step_prefix}{events.count}")
        self.began = events.count, time.perf_counter_ns()
        """The step in progress, and when the host began it."""
        events.follow_this_thread()
        events.phase_changed.listen(self._change_phase)
        events.wait_began.listen(self._begin_wait)
        events.wait_ended.listen(self._end_wait)

    def _change_phase(self, old: str, new: str) -> None:
        self._changes.append((self._stamp(), new))
        self.phase = new
        if self._tracer:
            self._switch(old, new)

    def _begin_wait(self, on_stream_in_use: bool) -> None:
        self._wait_start = self.clock.stamp_here() if on_stream_in_use else self._stamp()

    def _end_wait(self, on_stream_in_use: bool) -> None:
        if self._wait_start is not None:
            self._waits.append((self._wait_start, self.clock.stamp_here() if on_stream_in_use else self._stamp()))
            self._wait_start = None

    def next_step(self, whole: bool) -> None:
        self._end_step(whole, self.phase)
        number = self._events.count
        self.began = number, time.perf_counter_ns()
        if self._tracer:
            self._tracer.push(f"{self._tracer.step_prefix}{number}")
            self._switch("", self.phase)

    def close(self, whole: bool, patience_s: Callable[[], float] | None = None) -> bool:
        """Within a step the device may wait for a rank that has stopped. Then this keeps what is done, and is False."""
        self._events.phase_changed.forget(self._change_phase)
        self._events.wait_began.forget(self._begin_wait)
        self._events.wait_ended.forget(self._end_wait)
        # Without device events, the work still queued must be waited for to count it.
        if whole and not self._on_device:
            self.clock.drain()
        self._end_step(whole, "", follow=patience_s is None)
        if patience_s is None:
            self.clock.drain()
        elif (stuck := self.clock.drain_unless_stuck(patience_s)) is not None:
            self.steps = [step for step in self.steps if step[2] < stuck]
            self._waits = [wait for wait in self._waits if wait[1] < stuck]
            self._changes = [change for change in self._changes if change[0] < stuck]
            return False
        return True

    def read(self) -> dict[str, Any]:
        """With times in nanoseconds from the window's start."""
        time_of = self.clock.read()

        def span(start: int, end: int) -> tuple[int, int]:
            return time_of(start) - time_of(self._origin), time_of(end) - time_of(self._origin)

        changes = zip(self._changes, self._changes[1:])
        return {
            "timing_source": self.clock.source,
            "steps": [(number, *span(start, end)) for number, start, end in self.steps],
            "phases": [(phase, *span(start, end)) for (start, phase), (end, _) in changes if phase],
            "waits": [span(start, end) for start, end in self._waits],
        }

    def _end_step(self, whole: bool, next_phase: str, follow: bool = True) -> None:
        # Warm-up for CUDA graphs runs on a stream that is then thrown away.
        if self._on_device and follow:
            self.clock.follow()
        now = self._stamp()
        self._changes.append((now, next_phase))
        if whole:
            self.steps.append((self.began[0], self._step_start, now))
        self._step_start = now
        if self._tracer:
            self._switch(self.phase, "")
            if not whole:
                # The step's range is already in the trace. This tells its readers not to count it.
                self._tracer.push("profsweep:unfinished")
                self._tracer.pop()
            self._tracer.pop()

    def _switch(self, old: str, new: str) -> None:
        assert self._tracer
        if old:
            self._tracer.pop()
        if new:
            self._tracer.push("profsweep:" + new)
