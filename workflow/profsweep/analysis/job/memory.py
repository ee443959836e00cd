"""The host memory that a long training needs on a node, where it grows."""

from dataclasses import dataclass

import numpy as np

from profsweep.analysis.job.seen import Seen
from profsweep.capture import growth
from profsweep.results.notices import Notice, notice
from profsweep.trace.model import Array

# The probe's own record of a step takes about a kilobyte. Growth counts from this much in each rank, and this in all.
_LEAST_MB_A_STEP, _LEAST_RISE_MB = 0.003, 2


@dataclass(frozen=True)
class Memory:
    peak_mb: float
    """As measured, with what a validation that was cut short would have gathered."""
    mb_a_step: float = 0
    seen_steps: int = 0
    """Those whose growth is in the peak."""
    ends_with_epoch: bool = False
    """It grows no further after one epoch."""

    def after(self, steps: float, epoch: float) -> float:
        steps = min(steps, epoch) if self.ends_with_epoch else steps
        return self.peak_mb + self.mb_a_step * max(steps - self.seen_steps, 0)

    @property
    def warnings(self) -> list[Notice]:
        if not self.mb_a_step:
            return []
        growth_mb = 1000 * self.mb_a_step
        if self.ends_with_epoch:
            return [notice("memory_grows_for_an_epoch", growth_mb=growth_mb)]
        return [notice("memory_grows", growth_mb=growth_mb)]


def of(seen: Seen) -> Memory | None:
    peak_mb = seen.hosts.peak_mb()
    if peak_mb is None:
        return None
    times, levels, ranks = seen.hosts.own_memory()
    times = times - seen.clock_to_unix_s
    peak_mb += max((_gathered_mb(times, levels, *one) for one in _cut_passes(seen)), default=0)

    steps = seen.course.between(seen.window.first, seen.window.last + 1)
    ended, numbers = [step.ended_s for step in steps], [step.number for step in steps]
    within = (times >= min(ended, default=np.inf)) & (times <= max(ended, default=0))
    line = _rising(np.interp(times[within], ended, numbers), levels[within]) if within.any() else None
    if line is None or line.slope < _LEAST_MB_A_STEP * ranks:
        return Memory(peak_mb)
    is_bounded = seen.epochs.caching() is not None or _falls_with_epoch(seen, times, levels, line.rise)
    if is_bounded:
        whole = any(map(seen.course.is_whole, range(len(seen.course.epochs))))
        return Memory(peak_mb) if whole else Memory(peak_mb, line.slope, seen.course.end_of(0), ends_with_epoch=True)
    return Memory(peak_mb, line.slope, seen.course.count)


def _rising(places: Array, levels: Array) -> growth.Line | None:
    line = growth.line_through(places.tolist(), levels.tolist())
    return line if line and line.is_clear and line.rise >= _LEAST_RISE_MB else None


def _cut_passes(seen: Seen) -> list[tuple[float, float, float]]:
    """The later half of each loader that was cut short, and the seconds that it was spared."""
    passes = [one for pause in seen.course.pauses for one in pause.shortened]
    return [((one.first_s + one.last_s) / 2, one.last_s, (one.length - one.fetched) * one.batch_s) for one in passes]


def _gathered_mb(times: Array, levels: Array, start_s: float, end_s: float, spared_s: float) -> float:
    within = (times >= start_s) & (times <= end_s)
    line = _rising(times[within], levels[within])
    return line.slope * spared_s if line else 0


def _falls_with_epoch(seen: Seen, times: Array, levels: Array, rise_mb: float) -> bool:
    """As it does when workers are started again, or a list of an epoch's outputs is emptied."""
    course = seen.course
    turn = next((number for number, epoch in enumerate(course.epochs) if epoch.step > seen.window.last), None)
    if turn is None:
        return False
    start = course.epochs[turn].step
    before, after = course.between(0, start)[-1:], course.between(start + seen.epochs.opening, course.count)
    if not (before and after):
        return False
    later = levels[times >= after[0].ended_s]
    return bool(len(later) and np.median(later) < levels[times <= before[0].ended_s].max(initial=0) - rise_mb / 2)
