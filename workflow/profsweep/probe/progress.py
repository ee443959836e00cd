"""Tells the task of each step as it ends, from the first on, so that it can see when the program has settled."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import Any

# A write for each step would add half a percent to a short one.
_REPORT_SECONDS = 0.2


class Feed:
    """Where the steps get their batches. A framework that can tell puts its own in this place."""

    batches = queued = 0
    epoch_limit: Callable[[], float] = float
    """A framework's own number of batches in an epoch."""

    def end_step(self) -> None:
        pass

    def describe(self) -> dict[str, Any]:
        return {}


class Progress:
    def __init__(self) -> None:
        self.feed = Feed()
        self.compilations: Callable[[], int] = int
        self.began_unix = time.time()
        """When the first step began, as near as is known."""
        self.saw_beginning = False
        self._start = time.monotonic()
        self._stepping = self._marked = False
        self._paused_at = 0.0
        self._file, self._said_at = -1, 0.0
        self._unsaid: list[tuple[float, ...]] = []

    def prepare(self, sure: bool = False) -> None:
        """Training is about to begin. The first `sure` word of that stands, and failing one the last other."""
        if not (self._stepping or (sure and self._marked)):
            self.began_unix, self._start, self._marked = time.time(), time.monotonic(), sure
            self.saw_beginning = True

    def report_to(self, path: str) -> None:
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)

    def pause(self) -> None:
        self._paused_at = time.monotonic()

    def resume(self) -> None:
        if self._paused_at:
            self._start, self._paused_at = self._start + time.monotonic() - self._paused_at, 0

    def end_step(self, number: int, whole: bool) -> None:
        """Notes the fields of capture.settling.Step."""
        self.resume()
        now, feed = time.monotonic(), self.feed
        seconds, self._start, self._stepping = now - self._start, now, True
        if whole:
            feed.end_step()
            self._unsaid.append((number, seconds, now, feed.queued, self.compilations(), feed.batches))
            if now > self._said_at + _REPORT_SECONDS:
                self.report()

    def report(self) -> None:
        if self._file >= 0:
            os.write(self._file, b"".join(b"%d %.7f %.6f %d %d %d\n" % fields for fields in self._unsaid))
        self._unsaid, self._said_at = [], time.monotonic()
