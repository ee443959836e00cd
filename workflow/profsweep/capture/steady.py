"""The one definition of warm-up, and of a program that has settled.

The job uses these to choose a window, and the analysis to judge one, so they need only the standard library.
"""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean, median
from typing import NamedTuple

from profsweep.probe.protocol import Notice, notice

# Fewer steps have no halves to hold against each other.
FEWEST = 8
# The first steps allocate memory and choose algorithms. Long ones are done with that sooner.
_FIRST_STEPS, _FIRST_SECONDS = 5, 5
# A step is slow if it exceeds the usual one by this many robust deviations, but by no less or more than these shares.
_DEVIATIONS, _SLOWER, _ALWAYS_SLOW = 4, 0.15, 0.5
# Halves that differ by less than this share, or by fewer standard errors, are level.
_LEVEL, _LEVEL_ERRORS = 0.03, 3
# The few steps of a window that the user chose drift this much by chance.
_ROUGHLY_LEVEL = 0.10
# A queue that loses fewer batches than this share of those taken flatters by less than that.
_DRAINING = 0.02
# A rare stall takes so many times as long as all but this share of the steps.
_STALL, _RARE = 2.5, 0.03
# Stalls recur evenly if their gaps differ by less than this share.
_EVEN = 0.05
_SEARCHED = 4096
_BATCHES = 32
# A short series cannot tell a stronger correlation from a drift, and the interval would have no bound.
_MOST_CORRELATION = 0.7


class Step(NamedTuple):
    number: int
    seconds: float
    """Without validation and checkpoints."""
    ended_s: float
    """On the host's clock."""
    queued: int = 0
    """Batches that the loader's workers have ready."""
    compilations: int = 0
    """This and the next two are counted from the program's start."""
    batches: int = 0
    waited_s: float = 0
    """For those batches."""


class Loader(NamedTuple):
    workers: int = 0
    epoch_batches: int = 0
    """0 where that is unknown."""
    most_queued: int = 0
    """The batches that its workers may make ahead of the steps."""


class Settled(NamedTuple):
    start: int
    """The place of the first settled step. With a doubt, of the first of those that come nearest."""
    period: int
    doubt: Notice | None = None


def usual_and_slow(times: Sequence[float]) -> tuple[float, float]:
    """The time of a usual step, and the time above which one is slow."""
    # Warm-up may fill half the steps, so the later half says what is usual.
    later = times[len(times) // 2 :] if len(times) >= FEWEST else times
    middle = median(later)
    usual, deviation = min(middle, median(times)), 1.4826 * median(abs(time - middle) for time in later)
    return usual, usual + min(max(_DEVIATIONS * deviation, _SLOWER * usual), _ALWAYS_SLOW * usual)


def warm_up(times: Sequence[float]) -> int:
    """How many steps are warm-up: the slow ones before the first that is not."""
    _, slow = usual_and_slow(times)
    return next(place for place, time in enumerate(times) if time <= slow)


def settled(steps: Sequence[Step], loader: Loader, epoch: int) -> Settled:
    """A program has settled once it is past its warm-up, compiles no more, does not live on batches that were queued
    meanwhile, and has level step times. `epoch` is in steps, or 0."""
    count, times = len(steps), times_of(steps)
    middle = count // 2
    compiled = next((at for at in range(count - 1, 0, -1) if steps[at].compilations > steps[at - 1].compilations), -1)
    if count - compiled <= FEWEST:
        doubt = notice("still_compiling") if compiled > 0 else notice("too_few_steps", steps=steps[-1].number + 1)
        return Settled(min(max(compiled + 1, middle), count - 1), 1, doubt)
    start = min(_first_safe(steps, compiled), count - FEWEST)
    # At the end of an epoch every queue runs dry, and at its start it fills.
    if not 0 < 2 * epoch <= count:
        round_ = round_of_workers(steps, loader)  # the first after a full queue is still short
        highest = max(step.queued for step in steps[middle:])
        start = max([start, *(at + 1 + round_ for at in range(middle) if steps[at].queued > highest)])
        if not epoch and (count - start < FEWEST or _is_draining(steps[start:])):
            return Settled(middle, 1, notice("living_on_queue"))

    repeats_after = period(times[start:])
    if 0 < 2 * epoch <= count - start:
        repeats_after = epoch
    elif repeats_after == 1:
        repeats_after = gap_of_stalls(times[start:]) or round_of_workers(steps, loader)
    for skipped in range(5):
        first = start + (count - start) * skipped // 8
        if count - first >= FEWEST and is_level(times[first:], repeats_after):
            return Settled(first, repeats_after)
    return Settled(max(start, middle), repeats_after, notice("still_changing"))


def _first_safe(steps: Sequence[Step], compiled: int) -> int:
    """Past the warm-up, with a margin: the first few steps, the one after compiling, and any stall soon after that."""
    count, times = len(steps), times_of(steps)
    first_few = [step for step in steps[:_FIRST_STEPS] if step.number < _FIRST_STEPS]
    early = sum(step.ended_s - steps[0].ended_s < _FIRST_SECONDS for step in first_few)
    later = sorted(times[(compiled + 1 + count) // 2 :])
    stall = 1.25 * later[int(0.95 * len(later))]
    stalls = [at + 1 for at in range(min(compiled + 1 + 2 * _FIRST_STEPS, count // 2)) if times[at] > stall]
    return max(warm_up(times), early, compiled + 2, *stalls)


def _is_draining(steps: Sequence[Step]) -> bool:
    half = len(steps) // 2
    lost = max(step.queued for step in steps[:half]) - max(step.queued for step in steps[half:])
    return lost > 0 and lost > _DRAINING * (steps[half].batches - steps[0].batches)


def doubt_about_steps(steps: Sequence[Step], loader: Loader, first: int, last: int) -> Notice | None:
    """What spoils a window that the user chose, as far as its times cannot show it. `steps` include those before it."""
    within = [step for step in steps if first - 1 <= step.number <= last]
    if len(within) < 2:
        return None
    if within[-1].compilations > within[0].compilations:
        return notice("still_compiling")
    # Workers deliver in rounds, so the queue rises and falls by as many batches as there are of them.
    taken, lost = within[-1].batches - within[0].batches, within[0].queued - within[-1].queued
    if lost >= max(loader.workers, 0.1 * taken, 2) and not 0 < loader.epoch_batches <= within[-1].batches + lost:
        return notice("queued_batches", queued=lost, taken=taken)
    return None


def doubt_about_times(times: Sequence[float]) -> Notice | None:
    """What the times of such a window show. Needs FEWEST of them."""
    return None if is_level(times, period(times), _ROUGHLY_LEVEL) else notice("still_changing")


def times_of(steps: Sequence[Step]) -> list[float]:
    return [step.seconds for step in steps]


def batches_per_step(steps: Sequence[Step]) -> float:
    return (steps[-1].batches - steps[0].batches) / max(steps[-1].number - steps[0].number, 1)


def round_of_workers(steps: Sequence[Step], loader: Loader) -> int:
    """The steps after which each worker has delivered equally often."""
    workers = loader.workers or 1
    return workers // math.gcd(workers, round(batches_per_step(steps)) or 1)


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


def rare_stalls(times: Sequence[float]) -> list[int]:
    """The places of the few steps that are far longer than all others. Among few steps, none is rare."""
    if _RARE * len(times) < 1:
        return []
    ceiling = _STALL * sorted(times)[int((1 - _RARE) * (len(times) - 1))]
    return [place for place, time in enumerate(times) if time > ceiling]


def longest_stalls(times: Sequence[float]) -> list[int]:
    """Those of them that are of the size of the longest."""
    longest = max(times)
    return [place for place in rare_stalls(times) if times[place] > longest / 3]


def gap_of_stalls(times: Sequence[float], expected: int = 0) -> int:
    """The steps after which the longest stalls recur, or 0. That takes three of them, or two at the `expected` gap."""
    places = longest_stalls(times)
    gaps = [later - earlier for earlier, later in zip(places, places[1:])]
    known = [*gaps, expected] if gaps and expected > 1 else gaps
    if len(known) < 2 or max(*known, places[0], len(times) - places[-1]) > (1 + _EVEN) * min(known):
        return 0
    return round(fmean(gaps))


def _lagged_products(values: list[int]) -> Sequence[int]:
    """For each lag, the sum of products. One multiplication of long integers works out all of them."""
    forward, backward = (int.from_bytes(array("Q", order).tobytes(), "little") for order in (values, values[::-1]))
    return array("Q", (forward * backward).to_bytes(16 * len(values), "little"))[len(values) - 1 :]


def uncertainty(times: Sequence[float], repeats_after: int = 0) -> tuple[float, float]:
    """The relative variance of the mean from the steps' scatter, and its degrees of freedom. Needs three steps.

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
