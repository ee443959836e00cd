"""What validations and checkpoints add to a long training."""

import math
from collections.abc import Iterator

from profsweep.analysis.job.amounts import Amount, added
from profsweep.analysis.job.pace import typical
from profsweep.analysis.job.seen import Seen
from profsweep.analysis.steps.markers import PAUSES
from profsweep.capture.course import Pause
from profsweep.capture.recurrence import Series
from profsweep.results.notices import Notice, notice

# The batches that a validation was spared may be slower or faster than those that were timed, by this share.
_SKIPPED_ERROR = 0.05
# Ending its workers takes a validation less than this.
_LONG_AFTER_S = 0.5


def over(series: Series, steps: float) -> tuple[float, Amount]:
    """How often it comes in a training of so many steps, and how long that takes in all."""

    def count(period: float) -> float:
        if series.stated:
            return math.ceil(steps / period - 1e-6) if series.stated.also_at_end else math.floor(steps / period + 1e-6)
        return 1 + math.floor((steps - series.first) / period + 1e-6) if steps >= series.first - 1e-6 else 0

    counts = [count(period) for period in (series.period, series.longest, series.shortest)]
    each, first_more_s = _each(series)
    return counts[0], added([_counted(each, *counts), Amount.of(first_more_s if counts[0] else 0)])


def in_an_epoch(series: Series, epoch: float) -> Amount:
    """On average."""
    return _counted(_each(series)[0], *(epoch / period for period in (series.period, series.longest, series.shortest)))


def length_s(every: list[Series], phase: str) -> float | None:
    """Of the occasion that takes longest."""
    return max((typical(one.seconds)[0].usual for one in every if one.phase == phase and one.occasions), default=None)


def unknowns(seen: Seen, every: list[Series], step_s: float) -> Iterator[Notice]:
    course = seen.course
    if course.trainer:
        missing = [one.phase for one in every if not one.occasions]
    else:
        missing = [phase for phase in PAUSES if all(one.phase != phase for one in every)]
    kinds = " or ".join(dict.fromkeys(missing))
    if missing and seen.went_on:
        yield notice("pause_not_seen", kinds=kinds)
    elif missing:
        yield notice("pause_not_in_window", kinds=kinds)
    if conditions := course.unmet_conditions():
        yield notice("condition_not_met", lines=list(dict.fromkeys(f"{one.file}:{one.first}" for one in conditions)))
    for one in every:
        last = [pause for occasion in one.occasions[-1:] for pause in occasion]
        if (after_s := max(map(_after_cut_s, last), default=0)) > _LONG_AFTER_S:
            yield notice("metric_may_take_longer", after_ms=1000 * after_s)
        if not one.is_known and one.period > one.shortest and one.matters(step_s):
            figures = {"phase": one.phase, "pause_ms": 1000 * max(one.seconds), "steps": round(one.shortest)}
            yield notice("period_unknown", **figures)
    if pause := course.pause_in_progress:
        yield notice("pause_unfinished", phase=pause.phase, pause_ms=1000 * pause.seconds)


def _counted(each: Amount, usual: float, low: float, high: float) -> Amount:
    return Amount(usual * each.usual, low * each.low, high * each.high, usual * each.error)


def _each(series: Series) -> tuple[Amount, float]:
    """One occasion, and what the first takes beyond that."""
    if not series.occasions:
        return Amount(), 0
    is_whole = [all(pause.is_over for pause in occasion) for occasion in series.occasions]
    seconds = [time for time, whole in zip(series.seconds, is_whole, strict=True) if whole] or series.seconds
    each, first_more_s = typical(seconds)
    # A later one reads the same few batches again, which a whole validation may not find in any cache.
    skipped_s, after_s = (
        [sum(map(measure, occasion)) for occasion in series.occasions] for measure in (_skipped_s, _spared_after_s)
    )
    high = each.high + max(skipped_s) - skipped_s[-1] + after_s[-1]
    each = Amount(each.usual, each.low, high, math.hypot(each.error, _SKIPPED_ERROR * skipped_s[-1]))
    if stated := series.stated:
        each = _counted(each, (stated.least + stated.most) / 2, stated.least, stated.most)
    return each, first_more_s


def _skipped_s(pause: Pause) -> float:
    return pause.skipped_s


def _after_cut_s(pause: Pause) -> float:
    """What a validation that was cut short took after its last batch."""
    if not (pause.is_over and pause.passes and pause.passes[-1].is_cut):
        return 0
    return max(pause.began_s + pause.seconds - pause.passes[-1].last_s - pause.passes[-1].batch_s, 0)


def _spared_after_s(pause: Pause) -> float:
    """That may take longer the more batches there were, as a metric over all outputs does."""
    after_s = _after_cut_s(pause)
    return after_s * (pause.passes[-1].length / pause.passes[-1].fetched - 1) if after_s else 0
