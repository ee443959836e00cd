"""`steps: auto`: which steps stand for the whole run, and when enough have been timed. Pure functions of its steps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from profsweep.capture import growth, mean_error, steady
from profsweep.capture.steady import Loader, Step, times_of
from profsweep.probe.protocol import Notice, notice

WARM_UP_CAP_S, _COMPILING_CAP_S = 70, 600
SHORTEST_S, LONGEST_S = 10, 60
FEWEST_STEPS, MOST_STEPS = 10, 50_000
GOAL_PCT = 2
# Where a few stalls leave the mean this uncertain, the window may be twice as long.
_STALLED_PCT = 10
# A tracer's window is a few steps, so it needs less proof, and takes in a whole period only if that is short.
_TRACER_WAITS_S, _MOST_TRACED = 1, 32


class Window(NamedTuple):
    first: int
    last: int
    """Numbers of steps, both included."""
    period: int
    doubt: Notice | None = None
    """Why the program had not settled."""


def timed_window(steps: Sequence[Step], loader: Loader, now: bool = False) -> Window | None:
    """The steps that stand for the whole run. None while more are needed, unless it must be `now`."""
    now = now or len(steps) >= MOST_STEPS
    if not now and (len(steps) < FEWEST_STEPS or _span(steps) < SHORTEST_S):
        return None
    epoch = _epoch(steps, loader)
    start, period, doubt = steady.settled(steps, loader, epoch)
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
        if _needs_more(steps[start:], times_of(chosen), period):
            return None
    if not doubt and (line := growth.of_steps(_numbers(steps), times_of(steps), period)):
        if line.is_clear:
            doubt = notice("still_changing")
        elif not now and _span(steps) < LONGEST_S:
            return None
    return Window(chosen[0].number, chosen[-1].number, period, doubt)


def _needs_more(settled: Sequence[Step], times: Sequence[float], period: int) -> bool:
    """More steps would not lessen a drift, so that does not count here."""
    stalls = mean_error.of_stalls(times, period)
    patience_s = 2 * LONGEST_S if stalls.pct > _STALLED_PCT else LONGEST_S
    error = mean_error.together([mean_error.of_scatter(times, period), stalls])
    return _span(settled) < patience_s and error.pct > GOAL_PCT


def traced_window(steps: Sequence[Step], loader: Loader, now: bool = False) -> Window | None:
    """The steps for a tracer to record, as if it could start with the next. None while it is too early."""
    if not now and (len(steps) < steady.FEWEST or _span(steps) < _TRACER_WAITS_S) and len(steps) < MOST_STEPS:
        return None
    epoch = _epoch(steps, loader)
    if epoch > _MOST_TRACED:
        epoch = 0
    start, period, doubt = steady.settled(steps, loader, epoch)
    period = epoch or period
    seen_twice = len(steps) - start >= 2 * period or _span(steps) > SHORTEST_S
    if (doubt or not seen_twice) and not (now or _has_waited_enough(steps)):
        return None
    period = next(length for length in (period, steady.round_of_workers(steps, loader), 1) if length <= _MOST_TRACED)
    first = steps[-1].number + 1
    return Window(first, first + math.ceil(FEWEST_STEPS / period) * period - 1, period, doubt)


def _has_waited_enough(steps: Sequence[Step]) -> bool:
    since_compiling = [step for step in steps if step.compilations == steps[-1].compilations]
    waited = _span(since_compiling) >= WARM_UP_CAP_S or _span(steps) >= _COMPILING_CAP_S
    return (waited and len(steps) >= 2 * FEWEST_STEPS) or len(steps) >= MOST_STEPS


def _epoch(steps: Sequence[Step], loader: Loader) -> int:
    """In steps. 0 where that is unknown, or too long to be timed twice."""
    each = steady.batches_per_step(steps)
    epoch = round(loader.epoch_batches / each) if each else 0
    return epoch if epoch * fmean(times_of(steps)) <= LONGEST_S / 2 else 0


def _numbers(steps: Sequence[Step]) -> list[int]:
    return [step.number for step in steps]


def _span(steps: Sequence[Step]) -> float:
    return steps[-1].ended_s - steps[0].ended_s + steps[0].seconds
