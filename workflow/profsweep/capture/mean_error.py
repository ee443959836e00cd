"""How well some steps' mean gives that of a long run: by their scatter, their rare stalls, and their drift.

The job uses this to end a window, and the analysis for every interval and comparison.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from statistics import fmean, variance
from typing import NamedTuple

from profsweep.capture import steady

# Drift is judged between this many stretches, each of which must have so many steps.
_STRETCHES, _STEPS_IN_A_STRETCH = 4, 25
# Their means differ by chance too. Only what exceeds so many times that variance is drift.
_BY_CHANCE = 2.6


class Spread(NamedTuple):
    variance: float
    """Relative to the mean."""
    freedom: float

    @property
    def pct(self) -> float:
        """Half the width of the 95% interval."""
        terms = enumerate((2.37, 2.82, 2.56, 3), 1)
        student = 1.96 + sum(part / self.freedom**power for power, part in terms)  # within 2%
        return float(100 * student * self.variance**0.5)


def together(parts: Iterable[Spread]) -> Spread:
    """With Satterthwaite's degrees of freedom."""
    known = [part for part in parts if part.variance]
    total = sum(part.variance for part in known)
    doubt = sum((part.variance / total) ** 2 / part.freedom for part in known)
    return Spread(total, 1 / max(doubt, 1e-6))


def spread(times: Sequence[float], period: int = 0) -> Spread:
    """Needs three steps."""
    return together([of_scatter(times, period), of_stalls(times, period), of_drift(times, period)])


def without_stalls(times: Sequence[float]) -> list[float]:
    """With a usual step in the place of each rare stall."""
    stalls = set(steady.rare_stalls(times))
    usual = fmean(time for place, time in enumerate(times) if place not in stalls)
    return [usual if place in stalls else time for place, time in enumerate(times)]


def of_scatter(times: Sequence[float], period: int = 0) -> Spread:
    calm = without_stalls(times)
    own, freedom = steady.uncertainty(calm, _own_period(times, period))
    return Spread(own * (sum(calm) / sum(times)) ** 2, freedom)


def of_stalls(times: Sequence[float], period: int = 0) -> Spread:
    """Stalls that come evenly are known to within one more or less. Others come as in a Poisson process."""
    calm, total = without_stalls(times), sum(times)
    shares = {place: (times[place] - calm[place]) / total for place in steady.rare_stalls(times)}
    parts = []
    if gap := steady.gap_of_stalls(times, period):
        even = [shares.pop(place) for place in steady.longest_stalls(times)]
        surplus = len(even) - len(times) / gap
        parts += [Spread(len(even) * variance(even), len(even) - 1), Spread((surplus * fmean(even)) ** 2, 1e6)]
    if shares:
        # With these degrees of freedom, the interval's upper end is close to that of a Poisson count.
        power = sum(share**2 for share in shares.values())
        count = sum(shares.values()) ** 2 / power
        parts.append(Spread(power * (1 + 0.5 / count), 2 * count))
    return together(parts)


def of_drift(times: Sequence[float], period: int = 0) -> Spread:
    """A speed that has moved within the window will go on moving, and more steps do not average that away."""
    calm, whole = without_stalls(times), max(_own_period(times, period), 1)
    length = len(calm) // _STRETCHES // whole * whole
    if length < _STEPS_IN_A_STRETCH:
        return Spread(0, 1)
    stretches = [calm[start : start + length] for start in range(0, _STRETCHES * length, length)]
    by_chance = fmean(steady.uncertainty(stretch, whole)[0] * fmean(stretch) ** 2 for stretch in stretches)
    excess = variance([fmean(stretch) for stretch in stretches]) - _BY_CHANCE * by_chance
    return Spread(max(excess, 0) / fmean(times) ** 2, 2 * _STRETCHES)


def _own_period(times: Sequence[float], period: int) -> int:
    """That of the steps between the stalls: 0 if it must be looked for."""
    return 0 if period > 1 and steady.gap_of_stalls(times, period) else period
