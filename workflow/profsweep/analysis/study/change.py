"""The change in mean step time between two sides, with a confidence interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from profsweep.analysis.job.hosts import slowdown_by
from profsweep.capture import mean_error, steady

Steps = NDArray[np.float64]

# Each end of a 90% interval is a one-sided test at 5%, which is the question a gate asks.
CONFIDENCE = 0.90
# Fewer steps than this say nothing about their own spread.
MIN_STEPS = 3
# Equal jobs differ by about this share on a shared cluster. It stands until repeats say otherwise, and weighs as much
# as so many of them.
BETWEEN_JOBS, ASSUMED_REPEATS = 0.02, 4


@dataclass(frozen=True)
class Change:
    base_ms: float
    new_ms: float
    low_pct: float | None
    high_pct: float | None
    over: Literal["repeats", "steps"] | None
    """What the interval was taken over; None where there are too few steps for one."""

    @property
    def pct(self) -> float:
        return 100 * (self.new_ms / self.base_ms - 1)

    @property
    def beyond_noise(self) -> bool:
        return self.low_pct is not None and self.high_pct is not None and (self.low_pct > 0 or self.high_pct < 0)

    def slower_by(self, pct: float) -> bool:
        return self.beyond_noise and self.pct > 0 and self.pct >= pct


def change(
    base: Sequence[Steps], new: Sequence[Steps], confidence: float = CONFIDENCE, neighbours: Sequence[float] = ()
) -> Change:
    """Each side is the step times of its runs, in order. Every run weighs the same.

    `neighbours` is the share of its time that each side lost to other jobs. More repeats do not average that away.
    """
    means = [np.array([steps.mean() for steps in side]) for side in (base, new)]
    base_ms, new_ms = float(means[0].mean()), float(means[1].mean())
    over: Literal["repeats", "steps"] = "repeats" if len(base) > 1 or len(new) > 1 else "steps"
    if over == "steps" and min(len(base[0]), len(new[0])) < MIN_STEPS:
        return Change(base_ms, new_ms, None, None, None)
    parts = _variances([base, new]) + [(math.log1p(slowdown_by(share)) ** 2, math.inf) for share in neighbours]
    variance = sum(part for part, _ in parts)
    freedom = variance**2 / max(sum(part**2 / own for part, own in parts), variance**2 / 1e6)  # Satterthwaite

    from scipy.special import stdtrit  # a fifth of a second to import, and a single run never needs it

    margin = math.exp(stdtrit(freedom, (1 + confidence) / 2) * math.sqrt(variance))
    ratio = new_ms / base_ms
    return Change(base_ms, new_ms, 100 * (ratio / margin - 1), 100 * (ratio * margin - 1), over)


def lone_spike(steps: Steps) -> int | None:
    """The position of the one step that is far slower than all the others, as after a garbage collection.

    Two or more such steps may be a stall that recurs, which is part of the work, so none of them is named.
    """
    if len(steps) < 6:
        return None
    ordered = np.sort(steps)
    rest = ordered[:-1]
    reach = max(4 * rest.std(ddof=1), 0.1 * rest.mean(), 2 * (rest[-1] - rest.mean()))
    return int(steps.argmax()) if ordered[-1] > rest.mean() + reach else None


def stalls_recur(runs: Sequence[Steps]) -> bool:
    """Whether most repeats have a lone spike, which is then no accident."""
    return sum(lone_spike(steps) is not None for steps in runs) > max(len(runs) / 2, 1)


def without_spike(steps: Steps) -> Steps:
    spike = lone_spike(steps)
    return steps if spike is None else np.delete(steps, spike)


def _variances(sides: Sequence[Sequence[Steps]]) -> list[tuple[float, float]]:
    """The parts of the log ratio's variance, each with its degrees of freedom: each side's steps, and the jobs."""
    parts, excess = [], 0.0
    for runs in sides:
        # A stall in every repeat is as sure as the other steps, however rare it is within one.
        usual = [without_spike(steps) for steps in runs] if stalls_recur(runs) else runs
        own = [mean_error.spread(steps.tolist()) for steps in usual if len(steps) >= MIN_STEPS]
        own = own or [mean_error.Spread(0, math.inf)]
        variance, freedom = fmean(one for one, _ in own), sum(one for _, one in own)
        # Repeats with one seed meet the same data, so they do not average its chance away.
        independent = not _same_course(runs)
        parts.append((variance / len(runs), freedom) if independent else (variance, freedom / len(runs)))
        means = np.array([steps.mean() for steps in runs])
        excess += float(((means / means.mean() - 1) ** 2).sum()) - independent * (len(runs) - 1) * variance
    freedom = sum(len(runs) - 1 for runs in sides)
    between = (ASSUMED_REPEATS * BETWEEN_JOBS**2 + max(excess, 0)) / (ASSUMED_REPEATS + freedom)
    return [
        *parts,
        (between * sum(1 / len(runs) for runs in sides), ASSUMED_REPEATS + freedom if freedom else math.inf),
    ]


def _same_course(runs: Sequence[Steps]) -> bool:
    count = min(map(len, runs))
    if len(runs) < 2 or count < steady.FEWEST or not all(steps[:count].std() for steps in runs[:2]):
        return False
    return bool(np.corrcoef(runs[0][:count], runs[1][:count])[0, 1] > 0.8)
