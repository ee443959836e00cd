"""The host memory that a long training needs on a node, where it grows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np

from profsweep.analysis.job.seen import Seen
from profsweep.capture import growth
from profsweep.capture.steady import Step
from profsweep.results.notices import Notice, notice
from profsweep.trace.model import Array

# The probe's own record of a step takes about a kilobyte. Growth counts from this much in each rank, and this in all.
_LEAST_MB_A_STEP, _LEAST_RISE_MB = 0.003, 2
_LEAST_MB_AN_EPOCH = 5
# The probe also notes each phase, of which a step that acts in an environment has hundreds.
_MB_A_PHASE = 0.00025
# What a validation has gathered is usually joined at its end, which copies it.
_COPIES = 2


@dataclass(frozen=True)
class Memory:
    peak_mb: float
    """As measured."""
    gathered_mb: float
    """What a validation that was cut short would have added."""
    filling_mb_a_step: float
    steps_to_fill: float
    """Of something that fills within an epoch, such as a cache."""
    mb_a_step: float
    mb_an_epoch: float
    """Leaks, which never end."""
    seen_steps: int
    seen_epochs: int

    @property
    def filling_mb(self) -> float:
        return self.filling_mb_a_step * self.steps_to_fill

    @property
    def leaks(self) -> bool:
        return bool(self.mb_a_step or self.mb_an_epoch)

    def after(self, steps: float, epochs: float) -> float:
        leaked = self.mb_a_step * max(steps - self.seen_steps, 0) + self.mb_an_epoch * max(epochs - self.seen_epochs, 0)
        return self.peak_mb + self.gathered_mb + self.filling_mb + leaked

    @property
    def warnings(self) -> list[Notice]:
        found = []
        if self.mb_a_step:
            found.append(notice("memory_grows", growth_mb=1000 * self.mb_a_step))
        if self.mb_an_epoch:
            found.append(notice("memory_grows_with_epochs", growth_mb=self.mb_an_epoch))
        if self.filling_mb:
            found.append(notice("memory_grows_for_an_epoch", growth_mb=self.filling_mb))
        if self.gathered_mb:
            found.append(notice("validation_gathers", growth_mb=self.gathered_mb))
        return found


def of(seen: Seen) -> Memory | None:
    peak_mb = seen.hosts.peak_mb(ours=seen.inspection())
    if peak_mb is None:
        return None
    course, levels, caching = seen.course, _Levels(seen), seen.epochs.caching()
    window = course.between(seen.window.first, seen.window.last + 1)
    leak = filling = levels.slope(window)
    if caching:  # it still grows where every sample is cached, or it is the cache that grows
        leak, filling = levels.slope(caching.warm or caching.replayed), levels.slope(caching.cold)
    elif leak and levels.falls_with_epoch(leak * len(window)):
        leak = 0
    is_full = any(map(course.is_whole, range(len(course.epochs))))
    steps_to_fill = 0 if is_full else max(seen.epochs.length - course.end_of(0), 0)
    return Memory(
        peak_mb,
        gathered_mb=_COPIES * levels.gathered_mb(),
        filling_mb_a_step=max(filling - leak, 0),
        steps_to_fill=steps_to_fill,
        mb_a_step=leak,
        mb_an_epoch=0 if filling > leak else levels.rise_with_epochs(leak),
        seen_steps=course.count,
        seen_epochs=len(course.epochs) - 1,
    )


class _Levels:
    """The memory of the fullest node over the course, without mapped files."""

    def __init__(self, seen: Seen) -> None:
        times, self._levels, self._ranks = seen.hosts.own_memory()
        self._seen, self._times = seen, times - seen.clock_to_unix_s

    def slope(self, steps: Sequence[Step]) -> float:
        """In megabytes a step. 0 unless it clearly rises."""
        ended, numbers = [step.ended_s for step in steps], [step.number for step in steps]
        times, levels = self._between(min(ended, default=np.inf), max(ended, default=0))
        slope = _slope(np.interp(times, ended, numbers), levels) if len(times) else 0
        least = _LEAST_MB_A_STEP + _MB_A_PHASE * self._seen.phases_a_step
        return slope if slope >= least * self._ranks else 0

    def gathered_mb(self) -> float:
        """By the later half of each loader that was cut short, over the batches that it was spared."""
        passes = [one for pause in self._seen.course.pauses for one in pause.shortened]
        slopes = [(_slope(*self._between((one.first_s + one.last_s) / 2, one.last_s)), one) for one in passes]
        return max((slope * (one.length - one.fetched) * one.batch_s for slope, one in slopes), default=0)

    def falls_with_epoch(self, rise_mb: float) -> bool:
        """As it does when workers are started again, or a list of an epoch's outputs is emptied."""
        course, window = self._seen.course, self._seen.window
        start = next((epoch.step for epoch in course.epochs if epoch.step > window.last), course.count)
        before, after = course.between(0, start)[-1:], course.between(start + self._seen.epochs.opening, course.count)
        if not (before and after):
            return False
        later, earlier = self._between(after[0].ended_s, np.inf)[1], self._between(-np.inf, before[0].ended_s)[1]
        return bool(len(later) and np.percentile(later, 20) < earlier.max(initial=0) - rise_mb / 2)

    def rise_with_epochs(self, mb_a_step: float) -> float:
        """From each epoch's last step to the next one's. The first rise may be only what validation allocates."""
        course = self._seen.course
        lasts = [course.between(epoch.step, course.end_of(number))[-1:] for number, epoch in enumerate(course.epochs)]
        ends = [step for last in lasts for step in last]
        levels = np.interp([step.ended_s for step in ends], self._times, self._levels)
        without_leak = [level - mb_a_step * step.number for level, step in zip(levels, ends, strict=True)]
        rises = [later - earlier for earlier, later in pairwise(without_leak)]
        if len(rises) < 2 or min(rises[1:]) < max(_LEAST_MB_AN_EPOCH, 0.7 * median(rises)):
            return 0
        return float(median(rises[1:]))

    def _between(self, start_s: float, end_s: float) -> tuple[Array, Array]:
        within = (self._times >= start_s) & (self._times <= end_s)
        return self._times[within], self._levels[within]


def _slope(places: Array, levels: Array) -> float:
    line = growth.line_through(places.tolist(), levels.tolist())
    return line.slope if line and line.is_clear and line.rise >= _LEAST_RISE_MB else 0
