"""Tells the task of each step as it ends, from the first on, so that it can see when the program has settled."""

from __future__ import annotations

import os
import time

from ..events import PAUSES, Counts
from ..parts import Probe

# A write for each step would add half a percent to a short one.
_REPORT_SECONDS = 0.2


class Progress:
    def __init__(self, probe: Probe) -> None:
        events, self._events, self._link = probe.events, probe.events, probe.link
        self._counts = Counts()
        self._start = time.monotonic()
        """That of the step in progress, moved on by its pauses."""
        self._paused_at = 0.0
        self._boundaries = (0.0, 0.0)
        """The last two."""
        self._has_begun = False
        self._file, self._said_at = -1, 0.0
        self._unsaid: list[tuple[float, ...]] = []
        self._link.record.update(began_unix=time.time(), saw_beginning=False)
        events.optimizer_made.listen(self._guess_beginning)
        events.training_began.listen(self._begin)
        events.rank_claimed.listen(self._open_file)
        events.phase_changed.listen(self._change_phase)
        events.step_ended.listen(self._end_step)
        events.window_closing.listen(self._stop)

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

    def _change_phase(self, old: str, new: str) -> None:
        if new in PAUSES:
            self._paused_at = time.monotonic()
        elif old in PAUSES:
            self._resume()

    def _resume(self) -> None:
        if self._paused_at:
            self._start, self._paused_at = self._start + time.monotonic() - self._paused_at, 0

    def _end_step(self, whole: bool) -> None:
        """Notes the fields of capture.steady.Step."""
        self._resume()
        now, counts = time.monotonic(), self._counts
        seconds, self._start = now - self._start, now
        self._boundaries = self._boundaries[1], now
        if whole:
            self._events.counting.tell(counts)
            number = self._events.count - 1
            self._unsaid.append((number, seconds, now, counts.queued, counts.compilations, counts.batches))
            if now > self._said_at + _REPORT_SECONDS:
                self._report()

    def _stop(self) -> None:
        self._events.step_ended.forget(self._end_step)
        earlier, last = self._boundaries
        if last:  # by these the supervisor tells a program that hung from a slow one
            self._link.record.update(since_step_s=time.monotonic() - last, last_step_s=last - earlier if earlier else 0)
        self._events.window_closed.listen(lambda is_finished: self._report())

    def _report(self) -> None:
        if self._file >= 0:
            os.write(self._file, b"".join(b"%d %.7f %.6f %d %d %d\n" % fields for fields in self._unsaid))
        self._unsaid, self._said_at = [], time.monotonic()
