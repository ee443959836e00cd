"""The time of a step over the whole job, and the stretches in which it stayed the same."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter

from profsweep.analysis.watched.story import Span, Start, Story
from profsweep.trace.model import Array

# A step on a shared machine wanders by less than this.
NOTABLE = 0.1
_MOST_BINS, _SHORTEST_BINS = 400, 5
# What a further stretch must explain, in variances of a bin times the logarithm of their number.
_PENALTY, _LEAST_NOISE = 4, 0.005
# A step is a stall if it takes so many seconds, and so many times the usual one.
_STALL_S, _STALL_TIMES = 10, 20


@dataclass(frozen=True)
class Pace:
    """The rows of rank 0 in which a step ended, from all starts."""

    until: Array
    steps: Array
    ms: Array
    """Of those steps, without compilations."""
    longest_ms: Array
    start: Array
    """Its place in `starts`."""
    starts: list[Start]

    @classmethod
    def of(cls, story: Story) -> "Pace":
        parts = [np.empty((5, 0))]
        for place, start in enumerate(story.trainings):
            own = start.leader
            ms, longest = (np.maximum(own[name] - own["compiling_ms"], 0) for name in ("step_ms", "longest_ms"))
            rows = np.array([own.until, own["steps"], ms, longest, np.full(len(ms), place)])
            parts.append(rows[:, (own["steps"] > 0) & (ms > 0)])
        until, steps, ms, longest, places = np.concatenate(parts, axis=1)
        return cls(until, steps, ms, longest, places.astype(int), story.trainings)

    def __len__(self) -> int:
        return len(self.steps)

    @cached_property
    def stalls(self) -> Array:
        """A flag for each row."""
        if len(self) < 2:  # there is nothing to compare it with
            return np.zeros(len(self), bool)
        usual_ms = median_filter(self.ms / self.steps, 2 * _SHORTEST_BINS + 1, mode="mirror")
        return np.asarray(self.longest_ms >= np.maximum(1000 * _STALL_S, _STALL_TIMES * usual_ms))

    def step_ms(self, rows: slice) -> float:
        """The mean, without the stalls."""
        stalled = self.stalls[rows]
        steps = self.steps[rows].sum() - stalled.sum()
        ms = self.ms[rows].sum() - self.longest_ms[rows][stalled].sum()
        return float(ms / steps if steps else self.ms[rows].mean())

    def span(self, rows: slice) -> Span:
        return float(self.until[rows][0] - self.ms[rows][0] / 1000), float(self.until[rows][-1])


@dataclass(frozen=True)
class Change:
    unix: float
    before: slice
    after: slice
    """The rows at each pace."""
    until_unix: float | None = None
    """Of a gradual one."""
    is_at_restart: bool = False


def changes_of(pace: Pace) -> list[Change]:
    edges = _bins(pace)
    if len(edges) <= 2 * _SHORTEST_BINS:
        return []
    levels = np.log(np.add.reduceat(pace.ms, edges[:-1]) / np.add.reduceat(pace.steps, edges[:-1]))
    noise = max(1.05 * float(np.median(np.abs(np.diff(levels)))), _LEAST_NOISE)
    smooth = median_filter(levels, _SHORTEST_BINS, mode="mirror")
    cuts = _notable(smooth, _partition(smooth, _PENALTY * noise**2 * np.log(len(levels))))

    def rows(first: int, last: int) -> slice:
        return slice(edges[max(first, 0)], edges[min(last, len(levels))])

    found: list[Change] = []
    was_gradual = 0.0
    for first, cut, last in zip(cuts, cuts[1:], cuts[2:], strict=False):
        rise = np.median(smooth[cut:last]) - np.median(smooth[first:cut])
        jump = np.median(smooth[cut : cut + _SHORTEST_BINS]) - np.median(smooth[cut - _SHORTEST_BINS : cut])
        if jump / rise >= 0.5:
            # The bins on both sides of a cut may hold steps of either pace.
            found.append(
                _sudden(pace, rows(first + bool(first), cut - 1), rows(cut - 1, cut + 1), rows(cut + 1, last - 1))
            )
            was_gradual = 0
            continue
        before = found.pop().before if was_gradual * rise > 0 else rows(first, (first + cut) // 2)
        after = rows((cut + last) // 2, last)
        found.append(Change(pace.span(before)[1], before, after, pace.span(after)[1]))
        was_gradual = rise
    return [
        one for one in found if abs(np.log(pace.step_ms(one.after) / pace.step_ms(one.before))) >= np.log1p(NOTABLE)
    ]


def _bins(pace: Pace) -> Array:
    """The first row of each, and then the number of rows. They are about equally long, and the early rows are short."""
    if not len(pace):
        return np.zeros(1, int)
    ends = np.cumsum(pace.ms)
    firsts = np.searchsorted(ends, np.linspace(0, ends[-1], _MOST_BINS, endpoint=False), side="right")
    return np.unique(np.r_[firsts, len(pace)])


def _partition(levels: Array, penalty: float) -> list[int]:
    """The cuts, with both ends, that leave the least squared error and penalty."""
    sums, squares = np.r_[0, np.cumsum(levels)], np.r_[0, np.cumsum(levels**2)]
    costs, last_cut = np.r_[0, np.full(len(levels), np.inf)], np.zeros(len(levels) + 1, int)
    for end in range(_SHORTEST_BINS, len(levels) + 1):
        firsts = np.arange(end - _SHORTEST_BINS + 1)
        errors = squares[end] - squares[firsts] - (sums[end] - sums[firsts]) ** 2 / (end - firsts)
        last_cut[end] = np.argmin(costs[firsts] + errors)
        costs[end] = (costs[firsts] + errors)[last_cut[end]] + penalty
    cuts = [len(levels)]
    while cuts[0]:
        cuts.insert(0, int(last_cut[cuts[0]]))
    return cuts


def _notable(levels: Array, cuts: list[int]) -> list[int]:
    """Joins neighbours that are alike, the most alike first."""
    while len(cuts) > 2:
        rises = np.abs(np.diff([np.median(levels[first:last]) for first, last in pairwise(cuts)]))
        if rises.min() >= np.log1p(NOTABLE):
            break
        del cuts[int(rises.argmin()) + 1]
    return cuts


def _sudden(pace: Pace, before: slice, between: slice, after: slice) -> Change:
    """The time in between says how many of those steps were still at the old pace."""
    earlier, later = pace.start[before.stop - 1], pace.start[after.start]
    if earlier != later:
        return Change(pace.starts[later].span[0], before, after, is_at_restart=True)
    old_ms, new_ms = pace.step_ms(before), pace.step_ms(after)
    made = np.r_[0, np.cumsum(pace.steps[between])]
    old_steps = np.clip((new_ms * made[-1] - pace.ms[between].sum()) / (new_ms - old_ms or 1), 0, made[-1])
    place = min(int(np.searchsorted(made, old_steps, side="right")), len(made) - 1)
    row = between.start + place - 1
    return Change(float(pace.until[row] - (made[place] - old_steps) * new_ms / 1000), before, after)
