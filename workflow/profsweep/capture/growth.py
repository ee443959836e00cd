"""Whether step times or memory rise along a straight line, as they do when a program keeps what it should let go."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

_BLOCKS = 10
# The share of the blocks' variance that a line must explain. A node whose speed wanders often reaches the first.
_HINTED, _CLEAR = 0.7, 0.95
# Less is enough of a rise by as much as the mean. One jump, as when a neighbour starts, explains at most 0.76.
_CLEAR_IF_STEEP = 0.85
# What warms up, such as a GPU, rises ever more slowly. A leak's later half is about as steep as its earlier.
_AS_STEEP = 0.6
# Steps: the least rise that is worth a longer look, the least that is projected, and the seconds that prove it.
_WORTH_A_LOOK, _LEAST_RISE, PROOF_SECONDS = 0.01, 0.03, 40


class Line(NamedTuple):
    start: float
    """Its value at 0."""
    slope: float
    slope_error: float
    """Half the width of its 95% interval."""
    rise: float
    """Over the points that it was fitted to."""
    is_hinted: bool
    is_clear: bool

    def at(self, place: float) -> float:
        return self.start + self.slope * place


def line_through(places: Sequence[float], values: Sequence[float], period: int = 1) -> Line | None:
    """Through the medians of some blocks of whole periods, so that stalls have no say. None for too few points."""
    length = len(values) // _BLOCKS // period * period
    if not length or places[0] == places[-1]:
        return None
    starts = range(len(values) - _BLOCKS * length, len(values), length)
    xs = [fmean(places[start : start + length]) for start in starts]
    ys = [median(values[start : start + length]) for start in starts]
    slope, half = _slope(xs, ys), _BLOCKS // 2
    start = fmean(ys) - slope * fmean(xs)
    unexplained = sum((y - start - slope * x) ** 2 for x, y in zip(xs, ys))
    explained = 1 - unexplained / _squares(ys) if slope > 0 else 0
    halves = _slope(xs[:half], ys[:half]), _slope(xs[half:], ys[half:])
    error = 2.3 * (unexplained / (_BLOCKS - 2) / (_squares(xs) or 1)) ** 0.5
    rise = slope * (places[-1] - places[0])
    is_clear = explained > (_CLEAR_IF_STEEP if rise > fmean(ys) else _CLEAR) and halves[1] > _AS_STEEP * halves[0] > 0
    return Line(start, slope, error, rise, explained > _HINTED, is_clear)


def of_steps(numbers: Sequence[int], times: Sequence[float], period: int = 1) -> Line | None:
    """None unless they seem to grow. Their first tenth may be warm-up."""
    first = len(times) // 10
    line = line_through(numbers[first:], times[first:], period) if len(times) >= 4 * _BLOCKS else None
    if line is None or not line.is_hinted or line.rise < _WORTH_A_LOOK * median(times):
        return None
    is_proved = line.rise > _LEAST_RISE * median(times) and sum(times) >= PROOF_SECONDS
    return line._replace(is_clear=line.is_clear and is_proved)


def _slope(xs: Sequence[float], ys: Sequence[float]) -> float:
    x_mean, y_mean = fmean(xs), fmean(ys)
    return sum((x - x_mean) * (y - y_mean) for x, y in zip(xs, ys)) / (_squares(xs) or 1)


def _squares(values: Sequence[float]) -> float:
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values)
