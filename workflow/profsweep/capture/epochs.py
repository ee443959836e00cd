"""How a program's later epochs differ from its window: by their start, by their pace, and by cached samples."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from profsweep.capture import mean_error, steady
from profsweep.capture.course import Course
from profsweep.capture.steady import Loader, Step

# Samples are faster the second time if the wait for them falls to this share, and a step gets shorter by that one.
_LESS_WAIT, _SHORTER = 0.7, 0.05
# With less than this share of the first epoch's wait left, all samples are cached.
_FEW_MISSES = 0.02
_ALIKE = 1.05
# Later epochs are timed for as long as the first, up to this.
_COMPARED_S = 20


class Caching(NamedTuple):
    """Steps whose samples are read for the first time, and the same with samples that have been read before."""

    cold: list[Step]
    replayed: list[Step]
    """Just after their first reading, so no cache has had to drop them."""
    warm: list[Step]
    """In the program's own order, after a whole epoch."""
    is_proved: bool
    """The warm steps stand for a later epoch. A cache that is too small serves an epoch's first steps best."""


class Paces(NamedTuple):
    """Steps of the first epoch and of later ones, which need not be alike.

    A validation can leave the allocator with room that makes every later step faster. A layer may be unfrozen.
    """

    first: list[Step]
    later: list[Step]

    @property
    def need_more(self) -> bool:
        """A short look is enough where it agrees with a window that was short, and so had even steps."""
        first, later = steady.times_of(self.first), steady.times_of(self.later)
        is_in_doubt = sum(first) > _COMPARED_S or abs(_change(first, later)) > math.log(_ALIKE)
        return is_in_doubt and sum(later) < min(sum(first), _COMPARED_S)

    def differ(self, period: int) -> bool:
        """Steps may also depend on their place in the epoch, so the first epoch's earliest must differ too."""
        first, later = steady.times_of(self.first), steady.times_of(self.later)
        change, error = (
            _change(first, later),
            mean_error.together(mean_error.spread(one, period) for one in (first, later)),
        )
        if self.need_more or abs(change) < max(math.log(_ALIKE), error.variance**0.5):
            return False
        return _change(first[: len(later)], later) / change > 0.5


class Epochs:
    def __init__(self, course: Course, loader: Loader, first: int, last: int, batches_per_step: float) -> None:
        """`first` and `last` are the numbers of the window's steps."""
        self._course, self._first, self._last = course, first, last
        self._batches_per_step = batches_per_step or 1
        self.length = loader.epoch_batches / self._batches_per_step
        """In steps. 0 if it is unknown."""
        if course.trainer and course.trainer.epoch_steps:
            self.length = course.trainer.epoch_steps
        elif not self.length and course.is_whole(0):
            self.length = course.end_of(0)
        lengths = {length for epoch in course.epochs for length in epoch.lengths if length}
        self.are_alike = bool(course.trainer) or max(lengths, default=0) <= _ALIKE * min(lengths, default=0)
        """If not, as where two loaders take turns, `length` is their mean, and a pass is not the program's epoch."""
        if not self.are_alike:
            self.length = fmean(lengths) / self._batches_per_step
        self.round = steady.round_of_workers(course.steps, loader)
        # Each worker is asked for two batches as an epoch begins.
        opening = math.ceil(2 * max(loader.workers, 1) / self._batches_per_step / self.round) * self.round
        self.opening = min(max(opening, 2), int(self.length // 2))
        """An epoch's first steps, which hold whatever comes between two epochs and is no pause."""

    def plain(self, epoch: int, first: float = 0, end: float = math.inf) -> list[Step]:
        """The epoch's steps between these, without its opening, and without those that saving the window upset."""
        course = self._course
        opening = self.opening if epoch or not self._first else 0  # the first epoch's is warm-up
        first, end = max(first, course.epochs[epoch].step + opening), min(end, course.end_of(epoch))
        return [step for step in course.between(first, end) if not self._is_upset(step.number)]

    def of_window(self) -> list[Step]:
        return self._all_plain(self._first, self._last + 1)

    def after_window(self) -> list[Step]:
        return self._all_plain(self._last + 1, math.inf)

    def openings(self) -> dict[int, list[Step]]:
        """Of each epoch but the first."""
        course, found = self._course, {}
        for number, epoch in enumerate(course.epochs[1:], 1):
            end = min(epoch.step + self.opening, course.end_of(number))
            is_complete = end == epoch.step + self.opening or number + 1 < len(course.epochs)
            steps = course.between(epoch.step, end)
            if steps and is_complete and not any(self._is_upset(step.number, margin=0) for step in steps):
                found[number] = steps
        return found

    def replay_of(self, epoch: int) -> tuple[float, float]:
        """The numbers of its steps whose samples are replayed, from the first to the one after the last."""
        own, each = self._course.epochs[epoch], self._batches_per_step
        return own.step + math.ceil(own.replays_from / each), own.step + own.replays_until // each

    def caching(self) -> Caching | None:
        """None unless samples were seen to be faster the second time."""
        course, later = self._course, range(1, len(self._course.epochs))
        begins = min(self._first, course.end_of(0) // 2)
        cold = self._whole_rounds(self.plain(0, begins))
        replayed = [step for epoch in later for step in self._whole_rounds(self.plain(epoch, *self.replay_of(epoch)))]
        after_whole = [epoch for epoch in later if any(map(course.is_whole, range(epoch)))]
        warm = [step for epoch in after_whole for step in self._whole_rounds(self.plain(epoch))]
        if len(warm) < steady.FEWEST:
            warm = []
        if not (self._is_faster(cold, replayed) or self._is_faster(cold, warm)):
            return None
        misses_none = _wait_s(warm) - _wait_s(replayed) < _FEW_MISSES * _wait_s(cold)
        return Caching(cold, replayed, warm, bool(warm) and (misses_none or any(map(course.is_whole, after_whole))))

    def paces(self, period: int = 1) -> Paces | None:
        """None until both have some steps. Of a part of an epoch, only whole periods count."""
        course, period = self._course, max(period, self.round)

        def comparable(epoch: int) -> list[Step]:
            steps = self.plain(epoch, self._first)
            return steps if course.is_whole(epoch) else steps[: len(steps) // period * period]

        first, later = comparable(0), [step for epoch in range(1, len(course.epochs)) for step in comparable(epoch)]
        return Paces(first, later) if min(len(first), len(later)) >= steady.FEWEST else None

    def _is_faster(self, cold: Sequence[Step], again: Sequence[Step]) -> bool:
        if min(len(cold), len(again)) < steady.FEWEST // 2:
            return False
        step_s, wait_s = fmean(steady.times_of(cold)), _wait_s(cold)
        gain_s = min(step_s - fmean(steady.times_of(again)), wait_s - _wait_s(again))
        return gain_s > max(_SHORTER * step_s, (1 - _LESS_WAIT) * wait_s)

    def _all_plain(self, first: float, end: float) -> list[Step]:
        return [step for epoch in range(len(self._course.epochs)) for step in self.plain(epoch, first, end)]

    def _whole_rounds(self, steps: list[Step]) -> list[Step]:
        return steps[: len(steps) // self.round * self.round]

    def _is_upset(self, number: int, margin: int | None = None) -> bool:
        """While the window is saved and the modules are inspected, the workers also fill their queue."""
        going_on = self._course.going_on
        if going_on is None:
            return number > self._last
        is_inspected = going_on > self._last + 1
        until = going_on + (max(self.opening, 1) if margin is None else margin)
        return is_inspected and self._last < number <= until


def _change(before: Sequence[float], after: Sequence[float]) -> float:
    return math.log(fmean(after) / fmean(before))


def _wait_s(steps: Sequence[Step]) -> float:
    """The mean wait for a step's batches."""
    waits = [one.waited_s - before.waited_s for before, one in zip(steps, steps[1:]) if one.number == before.number + 1]
    return fmean(waits) if waits else 0
