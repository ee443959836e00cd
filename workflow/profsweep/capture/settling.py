"""`steps: auto`: when a program has settled, and when enough of it has been timed. Pure functions of its steps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

from profsweep.capture import series

# The first steps allocate memory and choose algorithms. Long ones are done with that sooner.
_FIRST_STEPS, _FIRST_SECONDS = 5, 5
WARM_UP_CAP_S, _COMPILING_CAP_S = 70, 600
SHORTEST_S, LONGEST_S = 10, 60
# A trial of `tune` is repeated where it matters, which also measures the noise between jobs.
_LONGEST_TRIAL_S = 15
FEWEST_STEPS, MOST_STEPS = 10, 50_000
GOAL_PCT = 2
# A tracer's window is a few steps, so it needs less proof, and takes in a whole period only if that is short.
_TRACER_WAITS_S, _MOST_TRACED = 1, 32
# A queue that loses fewer batches than this share of those taken flatters by less than that.
_DRAINING = 0.02
# A trial is given up once its steps have taken this many times as long as its rival's, for so many seconds.
_LOST, _LOSING_S = 1.15, 2


class Step(NamedTuple):
    number: int
    seconds: float
    """Without validation and checkpoints."""
    ended_s: float
    """On the host's clock."""
    queued: int = 0
    """Batches that the loader's workers have ready."""
    compilations: int = 0
    """This and the next are counted from the program's start."""
    batches: int = 0


class Loader(NamedTuple):
    workers: int = 0
    epoch_batches: int = 0
    """0 where that is unknown."""


class Window(NamedTuple):
    first: int
    last: int
    """Numbers of steps, both included."""
    period: int
    doubt: str = ""
    """Why the program had not settled."""


def timed_window(steps: Sequence[Step], loader: Loader, now: bool = False, is_trial: bool = False) -> Window | None:
    """The steps that stand for the whole run. None while more are needed, unless it must be `now`."""
    now = now or len(steps) >= MOST_STEPS
    if not now and (len(steps) < FEWEST_STEPS or _span(steps) < SHORTEST_S):
        return None
    epoch = _epoch(steps, loader)
    epoch *= epoch * fmean(step.seconds for step in steps) <= LONGEST_S / 2
    start, period, doubt = _settled(steps, loader, epoch)
    if doubt and not (now or _has_waited_enough(steps)):
        return None
    chosen = steps[start:]
    if epoch <= len(chosen):
        period = epoch or period
    elif not now and _span(chosen) < LONGEST_S:
        return None
    chosen = chosen[: len(chosen) // period * period] or chosen
    if not (now or doubt):
        if len(chosen) < FEWEST_STEPS or _span(chosen) < SHORTEST_S:
            return None
        patience_s = _LONGEST_TRIAL_S if is_trial else LONGEST_S
        if _span(steps[start:]) < patience_s and series.error_pct(_times(chosen), period) > GOAL_PCT:
            return None
    return Window(chosen[0].number, chosen[-1].number, period, doubt)


def traced_window(steps: Sequence[Step], loader: Loader, now: bool = False) -> Window | None:
    """The steps for a tracer to record, as if it could start with the next. None while it is too early."""
    if not now and (len(steps) < series.FEWEST or _span(steps) < _TRACER_WAITS_S) and len(steps) < MOST_STEPS:
        return None
    epoch = _epoch(steps, loader)
    epoch *= epoch <= _MOST_TRACED and epoch * fmean(step.seconds for step in steps) <= LONGEST_S / 2
    start, period, doubt = _settled(steps, loader, epoch)
    period = epoch or period
    seen_twice = len(steps) - start >= 2 * period or _span(steps) > SHORTEST_S
    if (doubt or not seen_twice) and not (now or _has_waited_enough(steps)):
        return None
    period = next(length for length in (period, _round_of_workers(steps, loader), 1) if length <= _MOST_TRACED)
    first = steps[-1].number + 1
    return Window(first, first + math.ceil(FEWEST_STEPS / period) * period - 1, period, doubt)


def has_lost(steps: Sequence[Step], rival_s: float, rivals_warm_up_s: float) -> bool:
    """Whether a trial is so much slower than the setting to beat that its exact speed is of no use."""
    compiled = next(step for step in steps if step.compilations == steps[-1].compilations)
    warm = [step for step in steps if step.ended_s - step.seconds >= compiled.ended_s + 1.5 * rivals_warm_up_s]
    later = _times(warm[len(warm) // 2 :])
    if len(later) < 2 or sum(later) < _LOSING_S:
        return False
    # The median, since the rival's mean has its share of rare stalls, and these few steps may have one too many.
    return min(later) > 2 * rival_s or (len(later) >= series.FEWEST and median(later) > _LOST * rival_s)


def doubt_about(steps: Sequence[Step], loader: Loader, first: int, last: int) -> str:
    """What spoils a window that the user chose, as far as its times cannot show it. `steps` include those before it."""
    within = [step for step in steps if first - 1 <= step.number <= last]
    if len(within) < 2:
        return ""
    if within[-1].compilations > within[0].compilations:
        return "it was still compiling"
    # Workers deliver in rounds, so the queue rises and falls by as many batches as there are of them.
    taken, lost = within[-1].batches - within[0].batches, within[0].queued - within[-1].queued
    if lost >= max(loader.workers, 0.1 * taken, 2) and not 0 < loader.epoch_batches <= within[-1].batches + lost:
        return f"{lost} of the {taken} batches had been queued during warm-up"
    return ""


def _settled(steps: Sequence[Step], loader: Loader, epoch: int) -> tuple[int, int, str]:
    """The place of the first settled step, the period from there on, and a doubt if there is no such step."""
    count, times = len(steps), _times(steps)
    middle = count // 2
    compiled = next((at for at in range(count - 1, 0, -1) if steps[at].compilations > steps[at - 1].compilations), -1)
    if count - compiled <= series.FEWEST:
        doubt = "it was still compiling" if compiled > 0 else f"it made only {steps[-1].number + 1} steps"
        return min(max(compiled + 1, middle), count - 1), 1, doubt
    later = sorted(times[(compiled + 1 + count) // 2 :])
    usual = later[int(0.95 * len(later))]
    early = [step.number < _FIRST_STEPS and step.ended_s - steps[0].ended_s < _FIRST_SECONDS for step in steps[:5]]
    slow = [at + 1 for at in range(min(compiled + 1 + 2 * _FIRST_STEPS, middle)) if times[at] > 1.25 * usual]
    start = min(max([sum(early), compiled + 2, *slow]), count - series.FEWEST)
    # At the end of an epoch every queue runs dry, and at its start it fills.
    if not 0 < 2 * epoch <= count:
        round_ = _round_of_workers(steps, loader)  # the first after a full queue is still short
        highest = max(step.queued for step in steps[middle:])
        start = max([start, *(at + 1 + round_ for at in range(middle) if steps[at].queued > highest)])
        if not epoch and (count - start < series.FEWEST or _is_draining(steps[start:])):
            return middle, 1, "it still lived on batches that were queued during warm-up"

    period = series.period(times[start:])
    period = period if period > 1 else _round_of_workers(steps, loader)
    period = epoch if 0 < 2 * epoch <= count - start else period
    for skipped in range(5):
        first = start + (count - start) * skipped // 8
        if count - first >= series.FEWEST and series.is_level(times[first:], period):
            return first, period, ""
    return max(start, middle), period, "its step times were still changing"


def _is_draining(steps: Sequence[Step]) -> bool:
    half = len(steps) // 2
    lost = max(step.queued for step in steps[:half]) - max(step.queued for step in steps[half:])
    return lost > 0 and lost > _DRAINING * (steps[half].batches - steps[0].batches)


def _has_waited_enough(steps: Sequence[Step]) -> bool:
    since_compiling = [step for step in steps if step.compilations == steps[-1].compilations]
    waited = _span(since_compiling) >= WARM_UP_CAP_S or _span(steps) >= _COMPILING_CAP_S
    return (waited and len(steps) >= 2 * FEWEST_STEPS) or len(steps) >= MOST_STEPS


def batches_per_step(steps: Sequence[Step]) -> float:
    return (steps[-1].batches - steps[0].batches) / max(steps[-1].number - steps[0].number, 1)


def _epoch(steps: Sequence[Step], loader: Loader) -> int:
    """In steps, or 0."""
    each = batches_per_step(steps)
    return round(loader.epoch_batches / each) if each else 0


def _round_of_workers(steps: Sequence[Step], loader: Loader) -> int:
    """The steps after which each worker has delivered equally often."""
    workers = loader.workers or 1
    return workers // math.gcd(workers, round(batches_per_step(steps)) or 1)


def _times(steps: Sequence[Step]) -> list[float]:
    return [step.seconds for step in steps]


def _span(steps: Sequence[Step]) -> float:
    return steps[-1].ended_s - steps[0].ended_s + steps[0].seconds
