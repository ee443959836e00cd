"""From what a run has seen to the parts of an epoch and of the whole training."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from profsweep.analysis.job import memory, pace, pausing, request
from profsweep.analysis.job.amounts import Amount, added
from profsweep.analysis.job.hosts import Contention, slowdown_by
from profsweep.analysis.job.seen import Seen
from profsweep.analysis.steps.markers import PAUSES
from profsweep.capture.recurrence import series_of
from profsweep.probe.protocol import FINISHED, REACHED_OUT
from profsweep.results.notices import Notice, notice

# One job cannot see how another node, or another hour, differs. These are assumed half-widths of a 95% interval: for a
# program that computes all the time, and for one that only waits.
_BETWEEN_JOBS, _LEAST_BETWEEN_JOBS = 0.08, 0.01
# Imports take much longer from a cold file system, and ending takes a moment too.
STARTUP_ERROR, _ENDING_S = 0.3, 2


@dataclass(frozen=True)
class Asked:
    """What the study and the cluster say of the real job."""

    total: Mapping[str, float] = field(default_factory=dict)
    nodes: int = 1
    mem_gb: float | None = None
    job_limit: Mapping[str, Any] = field(default_factory=dict)


def later_epochs(steps: float, epoch_steps: float) -> int:
    """How many begin after the first, in a training of so many steps."""
    return math.ceil(steps / epoch_steps - 1e-6) - 1 if epoch_steps else 0


class Projection:
    def __init__(self, seen: Seen, asked: Asked, contention: Contention | None, on_gpu: bool) -> None:
        self._seen, self._asked, self.epoch = seen, asked, seen.epochs.length
        self.has_epochs = bool(self.epoch) and seen.epochs.are_alike
        self.memory = memory.of(seen)
        needed_mb = self.memory.peak_mb * (1 + request.MEMORY_MARGIN) if self.memory else 0
        self.pace = pace.of(seen, 1024 * asked.mem_gb - needed_mb if asked.mem_gb else None, asked.nodes)
        self.series = series_of(seen.course, self.epoch, self.pace.step.usual, seen.has_finished)
        computing = 1 if on_gpu or contention is None else contention.computing
        between_jobs = max(_BETWEEN_JOBS * computing, _LEAST_BETWEEN_JOBS)
        self.shared_error = math.hypot(between_jobs, slowdown_by(contention.by_neighbours) if contention else 0)

    def steps(self) -> float | None:
        """Of the whole training: as the study says, or the trainer, or as many as a program made that has ended."""
        total, course = self._asked.total, self._seen.course
        if total:
            return total.get("steps") or (total["epochs"] * self.epoch if self.has_epochs else None)
        if course.trainer:
            return course.trainer.total_steps(self.epoch) or None
        return course.count if self._seen.went_on and self._seen.has_finished and not course.has_skipped else None

    def within_time_limit(self, steps: float) -> float:
        """As many of them as a trainer makes that stops by the clock."""
        trainer = self._seen.course.trainer
        seconds = added(part for _, part in self.of_training(steps).values()).usual - self._seen.window.startup_s
        return math.ceil(steps * trainer.most_s / seconds) if trainer and 0 < trainer.most_s < seconds else steps

    def of_epoch(self) -> dict[str, Amount]:
        """One after the first, before any growth from epoch to epoch."""
        steps = replace(self.pace, cold=None).of_steps(self.epoch, self.epoch)
        parts = {"steps": added([steps, self.pace.turn])}
        for phase in PAUSES:
            parts[phase] = added(pausing.in_an_epoch(one, self.epoch) for one in self.series if one.phase == phase)
        return parts

    def of_training(self, steps: float) -> dict[str, tuple[float, Amount]]:
        """Each part's count and seconds."""
        turns = later_epochs(steps, self.epoch)
        parts = {"steps": (steps, added([self.pace.of_steps(steps, self.epoch), self.pace.turn.times(turns)]))}
        for phase in PAUSES:
            each = [pausing.over(one, steps) for one in self.series if one.phase == phase]
            parts[phase] = sum(count for count, _ in each), added(seconds for _, seconds in each)
        return parts | {"startup": (1, self._startup())}

    def _startup(self) -> Amount:
        """With what the steps before the window took beyond as many others."""
        seen, own = self._seen, self.pace
        first = seen.window.first
        if own.cold:  # the first epoch has its own pace, and may have been over before the window
            first = min(first, seen.course.end_of(0) // 2)
        before_s = seen.window.before_s - sum(step.seconds for step in seen.course.between(first, seen.window.first))
        usual_s = first * (own.line.at(first / 2) if own.line else (own.cold or own.step).usual)
        usual_s += own.turn.usual * sum(0 < epoch.step < first for epoch in seen.course.epochs)
        seconds = max(seen.window.startup_s + before_s - usual_s, 0)
        return Amount(seconds, seconds, seconds + _ENDING_S, STARTUP_ERROR * seconds)

    def unknowns(self, steps: float | None) -> list[Notice]:
        """Why the training may take longer than what was seen of it adds up to."""
        seen = self._seen
        if seen.has_finished and not seen.course.has_skipped and (steps or 0) <= seen.course.count:
            return []  # it has all been seen
        found = [*self.pace.unknowns, *pausing.unknowns(seen, self.series, self.pace.step.usual)]
        has_turns = self.epoch and (steps is None or steps > self.epoch)
        if seen.left_off == REACHED_OUT:
            found.append(notice("held_before_contact"))
        elif seen.left_off not in ("", FINISHED):
            found.append(notice("failed_ahead", error=seen.left_off))
        elif has_turns and len(seen.course.epochs) == 1 and not seen.has_finished:
            found.append(notice("epochs_end_not_seen") if seen.went_on else notice("no_skipping_ahead"))
        return found
