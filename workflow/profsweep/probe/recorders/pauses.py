"""Where the program validates and saves, and how long it has been seen to."""

from __future__ import annotations

import time
from typing import Any

from .. import places
from ..parts import Probe


class PauseSpots:
    def __init__(self, probe: Probe) -> None:
        self._events, self._record, self._facts = probe.events, probe.link.record, probe.link.facts
        self._seconds: dict[tuple[str, tuple[places.Spot, ...]], float] = {}
        self._pause: tuple[str, tuple[places.Spot, ...]] = ("", ())
        self._began = 0.0
        self._events.pause_began.listen(self._begin)
        self._events.pause_ended.listen(self._end)

    def _begin(self, phase: str) -> None:
        """The line that does it and the one that calls that. What a trainer does is decided where it is made."""
        spots = self._events.trainers_spots
        if spots["trainer"][0] and places.frameworks_between() - {"torch"}:
            self._pause = phase, (spots.get(phase, spots["trainer"]),)
            self._facts["pausing_trainer"] = self._events.epoch_owner
        else:
            self._pause = phase, tuple(places.callers_spots()[:2])
        self._began = time.monotonic()

    def _end(self) -> None:
        self._seconds[self._pause] = self._seconds.get(self._pause, 0) + time.monotonic() - self._began
        pauses: list[Any] = [(*pause, seconds) for pause, seconds in self._seconds.items()]
        self._record["pauses"] = pauses
