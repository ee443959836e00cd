"""How often a program's validations and checkpoints recur, from when they were seen or what its trainer states."""

from __future__ import annotations

import bisect
import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from profsweep.capture.course import Course, Interval, Pause

# Gaps that differ more than this are no period. Such is a checkpoint that is written when the loss has improved.
_UNEVEN = 1.5
# So many uneven gaps give a rate.
_ENOUGH_GAPS = 3
_MATTERS = 0.005


class Series(NamedTuple):
    """The pauses from one source. Periods are in steps of the real training; an infinite one means only once."""

    phase: str
    occasions: list[list[Pause]]
    """Those of one step belong together."""
    first: float
    """The steps before the first."""
    period: float
    shortest: float
    longest: float
    """The periods that would also fit what was seen."""
    is_known: bool
    """If not, seeing more of the program would tell more."""
    by_epochs: bool = False
    stated: Interval | None = None

    def matters(self, step_s: float) -> bool:
        """Whether it could take a share of the training that is worth knowing."""
        return max(self.seconds, default=0) > _MATTERS * self.shortest * step_s

    @property
    def seconds(self) -> list[float]:
        """Of each occasion, with what was skipped of it."""
        return [sum(pause.seconds + pause.skipped_s for pause in occasion) for occasion in self.occasions]


def series_of(course: Course, epoch_steps: float, step_s: float, has_finished: bool = False) -> list[Series]:
    """`epoch_steps` is 0 where it is unknown. A trainer's series may have no occasions."""
    by_source: dict[tuple[str, str], list[Pause]] = {}
    for pause in course.pauses:
        by_source.setdefault((pause.phase, pause.source), []).append(pause)
    found = [
        _stated(interval, by_source.pop((interval.phase, interval.source), []), course, epoch_steps, step_s)
        for interval in (course.trainer.intervals if course.trainer else ())
        if interval.steps or interval.epochs or interval.seconds
    ]
    for pauses in by_source.values():
        series = _observed(course, pauses, epoch_steps)
        # There is no more to see, unless it is counted in steps, and some were skipped.
        if has_finished and not series.is_known and (series.by_epochs or not course.has_skipped):
            series = series._replace(is_known=True, shortest=series.period, longest=series.period)
        found.append(series)
    return found


def _stated(interval: Interval, pauses: list[Pause], course: Course, epoch_steps: float, step_s: float) -> Series:
    period = interval.steps or interval.epochs * epoch_steps or interval.seconds / step_s
    # An epoch of unknown length is at least as long as what was seen of it.
    periods = (period, period, period) if period else (math.inf, interval.epochs * course.count, math.inf)
    return Series(interval.phase, [[pause] for pause in pauses], period, *periods, bool(period), stated=interval)


def _observed(course: Course, pauses: list[Pause], epoch_steps: float) -> Series:
    by_step: dict[int, list[Pause]] = {}
    for pause in pauses:
        by_step.setdefault(pause.step, []).append(pause)
    phase, steps, occasions = pauses[0].phase, list(by_step), list(by_step.values())
    starts = [epoch.step for epoch in course.epochs]

    if epoch_steps and not any(pause.within_epoch for pause in pauses):
        ends = sorted({max(bisect.bisect_left(starts, step), 1) for step in steps})
        periods = _in_epochs(ends, max(len(starts) - 1, ends[-1]), phase)
        first, period, shortest, longest = (epoch_steps * epochs for epochs in (ends[0], *periods[:3]))
        return Series(phase, occasions, first, period, shortest, longest, periods.is_known, by_epochs=True)

    places = [step - starts[bisect.bisect_right(starts, step) - 1] for step in steps]
    lengths = [course.end_of(epoch) - start for epoch, start in enumerate(starts)]
    # One that is counted within the epoch has come at the same place in each, and so too soon after a cut.
    is_in_each = 1 < places.count(min(places)) >= sum(length > min(places) for length in lengths[1:])
    if epoch_steps and is_in_each and any(epoch.follows_cut for epoch in course.epochs):
        within = _periods(sorted(set(places)), max(lengths))
        period, shortest, longest = (epoch_steps / (1 + max(epoch_steps - min(places), 0) // gap) for gap in within[:3])
        return Series(phase, occasions, steps[0], period, shortest, longest, within.is_known or shortest == period)
    return Series(phase, occasions, steps[0], *_periods(steps, course.count))


class _Periods(NamedTuple):
    period: float
    shortest: float
    longest: float
    is_known: bool


def _in_epochs(ends: Sequence[int], seen: int, phase: str) -> _Periods:
    """`ends` are the epochs after which it came, counted from 1, and `seen` is how many epochs' ends there were."""
    if seen == 1:
        return _Periods(1, 1, math.inf, False)
    periods = _periods(ends, seen + 1)
    # Epochs that are cut short improve the model less often than real ones do.
    may_follow_the_loss = phase == "checkpoint" and ends[0] == 1 and periods.longest == math.inf
    return periods._replace(shortest=1) if may_follow_the_loss else periods


def _periods(marks: Sequence[int], end: int) -> _Periods:
    """It came at `marks`, and at no other count before `end`."""
    since = end - marks[-1]
    gaps = [later - earlier for earlier, later in zip(marks, marks[1:])]
    if not gaps:
        return _Periods(math.inf, max(marks[0], since, 1), math.inf, False)
    if max(*gaps, since) <= _UNEVEN * min(gaps):
        return _Periods(fmean(gaps), min(gaps), max(gaps), True)
    return _Periods(max(fmean(gaps), end / len(marks)), min(gaps), math.inf, len(gaps) >= _ENOUGH_GAPS)
