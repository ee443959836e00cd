"""Tells the task of each step as it ends, from the first on, so that it can see when the program has settled."""

from __future__ import annotations

import json
import os
import time
from typing import Any

from ..events import Counts
from ..parts import Probe

# A write for each step would add half a percent to a short one.
REPORT_SECONDS = 0.2
_STEP = b"[%d,%.7f,%.6f,%d,%d,%d,%.6f]\n"


class Progress:
    def __init__(self, probe: Probe) -> None:
        events, self._events, self._link = probe.events, probe.events, probe.link
        self._goes_on = probe.job.goes_on
        self._counts = Counts()
        self._start = time.monotonic()
        """That of the step in progress, moved on by its pauses."""
        self._paused_at = 0.0
        self._boundaries = (0.0, 0.0)
        """The last two."""
        self._has_begun = False
        self._file, self._said_at = -1, 0.0
        self._unsaid: list[tuple[float, ...] | dict[str, Any]] = []
        self._link.record.update(began_unix=time.time(), saw_beginning=False)
        events.optimizer_made.listen(self._guess_beginning)
        events.training_began.listen(self._begin)
        events.rank_claimed.listen(self._open_file)
        events.pause_began.listen(self._pause)
        events.pause_ended.listen(self._resume)
        events.step_ended.listen(self._end_step)
        events.probe_took.listen(self._leave_out)
        events.window_closing.listen(self._close_window)
        events.program_ended.listen(self.report)
        events.turn_ended.listen(self.report)

    def note(self, kind: str, **fields: Any) -> None:
        """It reaches the task in its place among the steps, with the next report."""
        self._unsaid.append({"note": kind, **fields})

    def report(self) -> None:
        unsaid, self._unsaid, self._said_at = self._unsaid, [], time.monotonic()
        if self._file >= 0:
            lines = (_STEP % one if isinstance(one, tuple) else f"{json.dumps(one)}\n".encode() for one in unsaid)
            os.write(self._file, b"".join(lines))

    def _guess_beginning(self) -> None:
        """The first step begins no sooner than the last optimizer is made."""
        if not self._boundaries[1]:
            self._start, self._has_begun = time.monotonic(), False
            self._link.record.update(began_unix=time.time(), saw_beginning=True)

    def _begin(self) -> None:
        if not self._has_begun:
            self._guess_beginning()
            self._has_begun = True

    def _open_file(self) -> None:
        if self._link.record["rank"] == 0:
            path = os.path.join(self._link.folder, "steps", str(os.getpid()))
            self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)

    def _pause(self, phase: str) -> None:
        self._paused_at = time.monotonic()

    def _resume(self) -> None:
        if self._paused_at:
            self._start, self._paused_at = self._start + time.monotonic() - self._paused_at, 0

    def _leave_out(self, seconds: float) -> None:
        if not self._paused_at:
            self._start += seconds

    def _end_step(self, whole: bool) -> None:
        """Notes the fields of capture.steady.Step."""
        if self._paused_at:
            self._resume()
        now, counts = time.monotonic(), self._counts
        seconds, self._start = now - self._start, now
        self._boundaries = self._boundaries[1], now
        if whole:
            number, compilations = self._events.count - 1, counts.compilations
            self._events.counting.tell(counts)
            if counts.compilations > compilations:
                self._link.record.setdefault("compiling_steps", []).append((number, seconds))
            self._unsaid.append(
                (number, seconds, now, counts.queued, counts.compilations, counts.batches, counts.waited_s)
            )
            if now > self._said_at + REPORT_SECONDS:
                self.report()

    def _close_window(self) -> None:
        if not self._goes_on:
            self._events.step_ended.forget(self._end_step)
        closing, (earlier, last) = time.monotonic(), self._boundaries
        if last:  # by these the supervisor tells a program that hung from a slow one
            self._link.record.update(since_step_s=closing - last, last_step_s=last - earlier if earlier else 0)

        def closed(is_finished: bool) -> None:
            self._leave_out(time.monotonic() - closing)
            self.report()

        self._events.window_closed.listen(closed)
