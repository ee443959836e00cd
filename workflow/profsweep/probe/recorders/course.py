"""Tells the task what happens between the steps: pauses, epochs, and what a trainer means to do.

capture/course.py reads these notes, and describes their fields.
"""

from __future__ import annotations

import time
from typing import Any

from .. import loops, places
from ..events import ValidationPass
from ..parts import Probe
from ..protocol import Ahead
from .progress import REPORT_SECONDS, Progress


class CourseNotes:
    def __init__(self, probe: Probe, progress: Progress) -> None:
        events, self._events, self._progress = probe.events, probe.events, progress
        self._pause: dict[str, Any] = {}
        self._fetches: dict[ValidationPass, list[float]] = {}
        """When each batch of the pause came."""
        self._said_at = 0.0
        self._epoch_was_cut = False
        self._reading_loops = probe.hooks.feature("reading_loops")
        events.pause_began.listen(self._begin_pause)
        events.validation_fetched.listen(self._note_batch)
        events.pause_ended.listen(lambda: self._say_pause(is_over=True))
        events.epoch_began.listen(self._begin_epoch)
        events.skipped.listen(self._note_skip)
        events.skipping.listen(self._note_order)
        events.trainer_described.listen(lambda fields: progress.note("trainer", **fields))
        events.going_on.listen(self._note_going_on)

    def _begin_pause(self, phase: str) -> None:
        events, self._fetches = self._events, {}
        lines = (":".join(map(str, places.of(frame))) for frame in places.users_frames())
        self._pause = {
            "phase": phase,
            "source": events.pause_source or "\n".join(lines),
            "step": events.count,
            "within_epoch": events.is_within_epoch(),
            "began_s": time.monotonic(),
        }
        self._say_pause(is_over=False)

    def _note_batch(self, own: ValidationPass) -> None:
        now = time.monotonic()
        self._fetches.setdefault(own, []).append(now)
        if now > self._said_at + REPORT_SECONDS:
            self._say_pause(is_over=False)

    def _say_pause(self, is_over: bool) -> None:
        now = self._said_at = time.monotonic()
        passes = [
            {
                "fetched": own.fetched,
                "ordered": own.ordered,
                "length": own.length,
                "runs_to_its_end": own.runs_to_its_end,
                "is_cut": own.is_cut,
                "batch_s": _usual_batch_s(times, own.workers),
                "first_s": times[0],
                "last_s": times[-1],
            }
            for own, times in self._fetches.items()
        ]
        seconds = now - self._pause["began_s"]
        self._progress.note("pause", **self._pause, seconds=seconds, is_over=is_over, passes=passes)
        self._progress.report()

    def _note_skip(self, ends_epoch: bool) -> None:
        self._epoch_was_cut = self._epoch_was_cut or ends_epoch

    def _begin_epoch(self, step: int, lengths: list[int], replayed: range) -> None:
        follows_cut, self._epoch_was_cut = self._epoch_was_cut, False
        replays = {"replays_from": replayed.start, "replays_until": replayed.stop}
        self._progress.note("epoch", step=step, follows_cut=follows_cut, lengths=lengths, **replays)

    def _note_order(self, ahead: Ahead) -> None:
        self._progress.note("obeyed", order=ahead.step, step=self._events.count)
        self._progress.report()

    def _note_going_on(self) -> None:
        conditions = self._reading_loops.attempt(loops.periodic_pauses) or []
        self._progress.note("going_on", step=self._events.count, conditions=conditions)
        self._progress.report()


def _usual_batch_s(times: list[float], workers: int) -> float:
    """Over the later half of the batches, in whole rounds of the workers. 0 until there is one such round."""
    round_ = workers or 1
    count = (len(times) - 1) // 2 // round_ * round_
    return (times[-1] - times[-1 - count]) / count if count else 0
