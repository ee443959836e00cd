"""How long the steps of a long training take: with rare stalls, epochs' starts, cached data, and any growth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, median, stdev

from profsweep.analysis.job.amounts import Amount, added
from profsweep.analysis.job.seen import Seen
from profsweep.analysis.tables import DECIMALS
from profsweep.capture import growth, mean_error, steady
from profsweep.capture.epochs import Caching, Paces
from profsweep.capture.steady import Step, times_of
from profsweep.results.notices import Notice, notice

# The probe may add this much to a step, or this share to one that has several passes or sleeps in between.
_PROBES_COST_S, _PROBES_SHARE = 0.00025, 0.02
# With fewer than three steps, or one sighting of anything else, its error is taken to be this share.
GUESSED_ERROR = 0.1
# Stalls that leave the mean less sure than this make the answer a lower bound.
_STALLED_PCT = 5
# Below this much a step, what the ranks read from storage is not their data.
_LEAST_READ_MB = 0.01


@dataclass
class Pace:
    step: Amount
    """Once the data is as cached as it will be."""
    sample: Sequence[Step]
    """The steps that it was taken from."""
    cold: Amount | None = None
    """A step of the first epoch, where that has its own pace, as when its samples are read for the first time."""
    cold_epochs: int = 1
    cached_mb: float = 0
    """The page cache that `step` needs on each node."""
    turn: Amount = field(default_factory=Amount)
    """What each epoch after the first adds at its start."""
    line: growth.Line | None = None
    grows_anew: bool = False
    """The steps grow within each epoch, and not from one to the next."""
    unknowns: list[Notice] = field(default_factory=list)
    """Why the time may be longer."""
    remarks: list[Notice] = field(default_factory=list)

    def of_steps(self, count: float, epoch: float) -> Amount:
        cold = min(count, self.cold_epochs * epoch) if self.cold else 0
        parts = [self.step.times(count - cold), (self.cold or Amount()).times(cold)]
        if self.line:
            span = min(count, epoch) if self.grows_anew else count
            beyond = count * (span / 2 - fmean(step.number for step in self.sample))
            more = self.line.slope * beyond
            parts.append(Amount(more, min(more, 0), more, abs(self.line.slope_error * beyond)))
        return added(parts)


def of(seen: Seen, room_mb: float | None, nodes: int) -> Pace:
    """`room_mb` is the job's memory on a node that is left for the page cache, if it is known."""
    epochs, period = seen.epochs, seen.window.period
    window = epochs.of_window() or seen.course.between(seen.window.first, seen.window.last + 1) or seen.course.steps
    if caching := epochs.caching():
        pace = _with_caching(seen, caching, room_mb, nodes)
    elif line := _growth(seen):
        pace = _with_growth(seen, window, line)
    elif (paces := epochs.paces(period)) and paces.differ(period):
        pace = _with_two_paces(paces, period)
    else:
        pace = _level(seen, window)
    return replace(pace, turn=_turn(seen, pace))


def probes_cost_s(step_s: float) -> float:
    return min(max(_PROBES_COST_S, _PROBES_SHARE * step_s), step_s / 2)


def typical(seconds: Sequence[float]) -> tuple[Amount, float]:
    """A usual occasion of something that recurs, and what the first took beyond that, as by compiling."""
    first, later = seconds[0], seconds[1:]
    usual = later if later and first > 1.25 * fmean(later) > 0 else seconds
    mean = fmean(usual)
    error = 3 * stdev(usual) / len(usual) ** 0.5 if len(usual) > 1 else GUESSED_ERROR * abs(mean)
    return Amount(mean, mean, mean, error), first - mean if usual is later else 0


def _mean_of(times: Sequence[float], period: int = 0) -> Amount:
    mean = round(1000 * fmean(times), DECIMALS) / 1000  # as in the tables
    error = mean_error.spread(times, period).pct / 100 if len(times) > 2 else GUESSED_ERROR
    return Amount(mean, mean - probes_cost_s(mean), mean, error * mean)


def _level(seen: Seen, window: list[Step]) -> Pace:
    period, later = seen.window.period, seen.epochs.after_window()
    if period > seen.epochs.round:
        # Epochs that were cut short do not have the steps of a pattern in their true proportions.
        longest = max(times_of(window))
        later = [step for step in later if step.seconds > 2 * longest]
    sample = [*window, *later]
    times = times_of(sample)
    period = period if period <= seen.epochs.round or len(sample) % period == 0 else 0
    pace = Pace(_mean_of(times, period), sample)
    if len(times) > 2 and mean_error.of_stalls(times, period).pct > _STALLED_PCT:
        stalls = [times[place] for place in steady.longest_stalls(times)]
        pace.unknowns.append(
            notice("rare_stalls", stalls=len(stalls), stall_ms=1000 * max(stalls), covered_ms=1000 * sum(times))
        )
    return pace


def _with_two_paces(paces: Paces, period: int) -> Pace:
    first, later = (_mean_of(times_of(steps), period) for steps in paces)
    # Some of the difference may be the node's own drift.
    error = math.hypot(later.error, (first.usual - later.usual) / 2)
    remark = notice("later_epochs_differ", first_ms=1000 * first.usual, later_ms=1000 * later.usual)
    return Pace(replace(later, error=error), paces.later, first, remarks=[remark])


def _growth(seen: Seen) -> growth.Line | None:
    steps = seen.course.between(1, seen.window.last + 1)
    line = growth.of_steps([step.number for step in steps], times_of(steps), seen.window.period or 1)
    return line if line and line.is_clear else None


def _with_growth(seen: Seen, window: list[Step], line: growth.Line) -> Pace:
    middle = fmean(step.number for step in window)
    level = [max(step.seconds - line.slope * (step.number - middle), 1e-7) for step in window]
    turns = [number for number, epoch in enumerate(seen.course.epochs) if epoch.step > seen.window.last]
    later = [step.seconds for number in turns for step in seen.epochs.plain(number)]
    grows_anew = bool(later) and median(later) < line.at(seen.window.last) - line.rise / 2
    figures = {"first_ms": 1000 * line.start, "growth_ms": 1e6 * line.slope}
    unknown = notice("steps_grow_in_each_epoch", **figures) if grows_anew else notice("steps_grow", **figures)
    return Pace(_mean_of(level), window, line=line, grows_anew=grows_anew, unknowns=[unknown])


def _with_caching(seen: Seen, caching: Caching, room_mb: float | None, nodes: int) -> Pace:
    cold, again = (_mean_of(times_of(steps)) for steps in (caching.cold, caching.warm or caching.replayed))
    best = min(again.low, *(_mean_of(times_of(steps)).low for steps in (caching.warm, caching.replayed) if steps))
    figures = {"cold_ms": 1000 * cold.usual, "again_ms": 1000 * again.usual}
    pace = Pace(replace(again, low=best), caching.warm or caching.replayed, cold)

    read_mb = seen.hosts.read_mb(seen.span_of(caching.cold)) / len(caching.cold)
    if read_mb > _LEAST_READ_MB:
        # Each node reads other samples in each epoch, until it has seen them all.
        pace.cached_mb, pace.cold_epochs = read_mb * seen.epochs.length, nodes
        figures |= {"data_gb": pace.cached_mb / 1024}
        if room_mb is not None and pace.cached_mb > room_mb and not caching.is_proved:
            return Pace(cold, caching.cold, remarks=[notice("data_too_large_to_cache", **figures)])
        if room_mb is not None or caching.is_proved:
            return replace(pace, remarks=[notice("data_stays_in_page_cache", **figures)])
    if caching.is_proved:
        return replace(pace, remarks=[notice("later_epochs_faster", **figures)])
    return replace(pace, step=replace(pace.step, high=cold.high), unknowns=[notice("data_may_not_stay", **figures)])


def _turn(seen: Seen, pace: Pace) -> Amount:
    course, openings = seen.course, seen.epochs.openings()
    if pace.cold:  # in any other epoch, an unknown part of the samples was cached
        timed = {step.number for step in pace.sample}
        openings = {n: steps for n, steps in openings.items() if timed & {one.number for one in seen.epochs.plain(n)}}
    if not openings:
        return Amount.of(seen.feed.restart_s, GUESSED_ERROR)

    def usual_s(number: int, step: Step) -> float:
        if pace.line is None:
            return pace.step.usual
        return pace.line.at(step.number - course.epochs[number].step if pace.grows_anew else step.number)

    extras = [sum(step.seconds - usual_s(number, step) for step in steps) for number, steps in openings.items()]
    turn, _ = typical(extras)
    if len(extras) > 1 and turn.usual < fmean(extras):  # that may also be what only every so many epochs do
        turn = replace(turn, high=fmean(extras))
    return turn
