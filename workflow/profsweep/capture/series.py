"""What a series of step times says of itself: its period, whether it is level, and how well its mean is known.

The job uses these to choose a window, and the analysis to judge one, so they need only the standard library.
"""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean

# Fewer steps have no halves to hold against each other.
FEWEST = 8
_SEARCHED = 4096
_BATCHES = 32
# A short series cannot tell a stronger correlation from a drift, and the interval would have no bound.
_MOST_CORRELATION = 0.7
# Halves that differ by less than this share, or by fewer standard errors, are level.
_LEVEL, _LEVEL_ERRORS = 0.03, 3


def period(times: Sequence[float]) -> int:
    """The fewest steps after which the times repeat, if they do so three times. Else 1."""
    times = times[-_SEARCHED:]
    count, low, high = len(times), min(times, default=0), max(times, default=0)
    if count < FEWEST or high == low:
        return 1
    levels = [round(4095 * (time - low) / (high - low)) for time in times]
    mean, sums = fmean(levels), [0, *accumulate(levels)]
    products = _lagged_products(levels)
    covariances = [
        (products[lag] - mean * (sums[count - lag] + sums[count] - sums[lag])) / (count - lag) + mean**2
        for lag in range(count // 3 + 1)
    ]
    # Noise is correlated too, but less with every step. Only what rises again is a period.
    rises = [
        (value - max(least, 0)) / covariances[0] for value, least in zip(covariances, accumulate(covariances, min))
    ]
    best = max(rises)
    if best < max(0.3, 3.5 / count**0.5):
        return 1
    lag = next(lag for lag, rise in enumerate(rises) if rise >= 0.85 * best)
    while lag + 1 < len(rises) and rises[lag + 1] > rises[lag]:
        lag += 1
    return lag


def _lagged_products(values: list[int]) -> Sequence[int]:
    """For each lag, the sum of products. One multiplication of long integers works out all of them."""
    forward, backward = (int.from_bytes(array("Q", order).tobytes(), "little") for order in (values, values[::-1]))
    return array("Q", (forward * backward).to_bytes(16 * len(values), "little"))[len(values) - 1 :]


def uncertainty(times: Sequence[float], repeats_after: int = 0) -> tuple[float, float]:
    """The relative variance of the mean, and its degrees of freedom. Needs three steps.

    Steps are taken in batches of whole periods, and the batches as a first-order autoregressive series.
    """
    length = repeats_after if 0 < repeats_after <= len(times) // 2 else period(times)
    length *= -(-(len(times) // length) // _BATCHES)
    batches = [fmean(times[start : start + length]) for start in range(0, len(times) - length + 1, length)]
    mean, count = fmean(batches), len(batches)
    noise = [batch / mean - 1 for batch in batches]
    power = sum(value * value for value in noise)
    if not power:
        return 0.0, count
    measured = sum(one * other for one, other in zip(noise, noise[1:])) / power
    # The sample correlation of a short series is too low by about (1 + 3r) / n.
    correlation = min(max(measured + (1 + 3 * measured) / count, 0.0), max(_MOST_CORRELATION, 1 - 10 / count))
    worth = count / (1 + 2 * sum((1 - lag / count) * correlation**lag for lag in range(1, count)))
    return power / count / (worth - 1), min(worth, count - 1)


def error_pct(times: Sequence[float], repeats_after: int = 0) -> float:
    """Half the width of the mean's 95% interval."""
    variance, freedom = uncertainty(times, repeats_after)
    student = 1.96 + sum(part / freedom**power for power, part in enumerate((2.37, 2.82, 2.56, 3), 1))  # within 2%
    return float(100 * student * variance**0.5)


def is_level(times: Sequence[float], repeats_after: int = 1, within: float = _LEVEL) -> bool:
    """Whether the later half takes as long as the earlier, stalls apart."""
    half = len(times) // 2 // repeats_after * repeats_after or len(times) // 2
    earlier, later = times[:half], times[half : 2 * half]
    ceiling = 1.5 * min(max(earlier), max(later))
    earlier, later = ([min(time, ceiling) for time in part] for part in (earlier, later))
    mean = fmean(later)
    gap = fmean(earlier) - mean
    # Without its share of the trend, or a drift would pass for its own noise.
    flat = [time + gap * ((place + 0.5) / half - 0.5) for place, time in enumerate(later)]
    variance = min(uncertainty(later, repeats_after)[0], uncertainty(flat, repeats_after)[0])
    return bool(abs(gap) / mean <= max(within, _LEVEL_ERRORS * (2 * variance) ** 0.5))
