"""The study's answer in words: the conclusion, the figures behind it, how sure it is, and what to do next."""

from dataclasses import dataclass, field

from profsweep.analysis.study.change import CONFIDENCE, Change
from profsweep.analysis.study.model import UNTIMED, Point, Study
from profsweep.analysis.study.ranking import Ranking, deciding
from profsweep.analysis.study.scaling import ENOUGH_PCT, largest_efficient, scaling
from profsweep.analysis.study.whole import soonest_of
from profsweep.wording import duration, listed, milliseconds, number


@dataclass(frozen=True)
class Answer:
    ranking: Ranking
    headline: str
    details: list[str]
    """A sentence for each figure, and for how sure it is."""
    next_step: str = ""
    winners: list[Point] = field(default_factory=list)
    """The settings that it recommends. Several tie."""
    rival: Point | None = None
    """What the fastest is held against: the sweep's first point, or where that is a winner, the best that is none."""

    @property
    def lines(self) -> list[str]:
        return [line for line in (self.headline, *self.details, self.next_step) if line]


def answers(study: Study, every: list[Ranking]) -> list[Answer]:
    return [_answer(study, ranking) for ranking in deciding(every)]


def without_answer(study: Study) -> str:
    """What stands in the place of an answer where nothing is ranked."""
    good = [run for run in study.runs if run.good]
    if not good:
        return "No run has a result."
    if all(run.record.trial for run in good):
        return "These runs are trials of `profsweep tune` or `profsweep verify`, so they are not ranked."
    if all(run.record.profiler in UNTIMED for run in good):
        return "These runs measure kernels, and do not time steps."
    timed = [run for run in good if len(run.steps)]
    if len(timed) > 1:
        return "There is no winner: no two of these traces show the same work under the same profiler."
    if timed:
        return f"Only {timed[0].record.run} has steps, so there is no winner."
    return "No run has steps, so nothing is ranked."


def _answer(study: Study, ranking: Ranking) -> Answer:
    if len(ranking.points) == 1:
        return _of_one(study, ranking)
    if ranking.is_over_sizes or len({point.runs[0].workers for point in ranking.tied}) > 1:
        return _of_sizes(study, ranking)
    if ranking.change(ranking.order[1], ranking.best).over is None:
        return _of_few_steps(study, ranking)
    return _of_tie(study, ranking) if len(ranking.tied) > 1 else _of_winner(study, ranking)


def _of_one(study: Study, ranking: Ranking) -> Answer:
    point, name = ranking.best, ranking.best.name(study.axes)
    headline = f"{'The program' if name == 'default' else name} runs at {_speed(ranking)}."
    details = []
    if (error := point.mean("mean_error_pct")) is not None:
        details.append(f"The mean step is known to ± {max(error, 0.1):.1f}% (95% interval).")
    return Answer(ranking, headline, details + _whole_job(point), winners=[point])


def _of_winner(study: Study, ranking: Ranking) -> Answer:
    best, second = ranking.order[:2]
    name, rival = best.name(study.free), _rival(ranking, [best])
    details = [f"It runs at {_speed(ranking)}.", *_lead_over(study, ranking, rival, "It")]
    if rival is not second:
        margin = _gain_pct(ranking, ranking.change(second, best).pct)
        details.append(f"It leads the next best, {second.name(study.free)}, by {margin:.1f}%, beyond noise.")
    headline = _within_scope(ranking, f"{name} is fastest.")
    return Answer(ranking, headline, details + _whole_job(best), _use(study, ranking, name), [best], rival)


def _of_few_steps(study: Study, ranking: Ranking) -> Answer:
    best, rival = ranking.best, _rival(ranking, [ranking.best])
    headline = _within_scope(ranking, f"{best.name(study.free)} seems fastest.")
    details = [f"It runs at {_speed(ranking)}.", *_lead_over(study, ranking, rival, "It")]
    return Answer(ranking, headline, details, "Record more steps to be sure.", [best], rival)


def _of_tie(study: Study, ranking: Ranking) -> Answer:
    """What the tied settings have in common may still be the fastest."""
    best, second = ranking.order[:2]
    tied, shared = ranking.tied, _deciding_axes(study, ranking)
    names = [point.name([axis for axis in study.free if axis not in shared]) for point in tied]
    if shared:
        common = ", ".join(f"{axis}={best.record.params[axis]}" for axis in shared)
        conclusion = f"{common} is fastest."
    else:
        conclusion = f"{'no' if ranking.scope else 'No'} single setting is fastest."

    unit = "samples/s" if ranking.by_throughput else "ms a step"
    first, last = (number(ranking.figure(point)) for point in (best, tied[-1]))
    if len(tied) == 2:
        details = [f"{names[0]} and {names[1]} tie, at {first} and {last} {unit}."]
    else:
        details = [f"{len(tied)} settings tie, at {first} to {last} {unit}: {listed(names, '; ')}."]
    gap = _interval(ranking, ranking.change(second, best, ranking.confidence), ranking.confidence)
    details.append(f"The gap between {'them' if len(tied) == 2 else 'the first two'} is within noise: {gap}.")

    rival = _rival(ranking, tied) if len(tied) < len(ranking.points) else None
    if rival:
        details += _lead_over(study, ranking, rival, best.name(study.free))
    if study.record.from_traces:
        next_step = "To tell them apart, trace more steps."
    else:
        choice = f"{best.name(study.free)}, or one that ties with it"
        next_step = f"{_use(study, ranking, choice)} To tell them apart, raise `repeats`."
    return Answer(ranking, _within_scope(ranking, conclusion), details + _whole_job(best), next_step, tied, rival)


def _deciding_axes(study: Study, ranking: Ranking) -> list[str]:
    """Those on which the tied settings agree, if the best of them beats every setting with other values there."""

    def values(point: Point, axes: list[str]) -> list[str | None]:
        return [point.record.params.get(axis) for axis in axes]

    def varies(axis: str, points: list[Point]) -> bool:
        return len({point.record.params.get(axis) for point in points}) > 1

    own = [axis for axis in study.free if axis in ranking.best.record.params]
    axes = [axis for axis in own if varies(axis, ranking.points) and not varies(axis, ranking.tied)]
    others = [point for point in ranking.points if values(point, axes) != values(ranking.best, axes)]
    return axes if all(ranking.beats(ranking.best, other) for other in others) else []


def _of_sizes(study: Study, ranking: Ranking) -> Answer:
    """A larger job that is no faster has not tied with a smaller one: it wastes what it adds."""
    opening = f"For {ranking.scope}, the" if ranking.scope else "The"
    if not ranking.by_throughput:
        steps = (f"{milliseconds(ranking.cost(point))} with {point.name(study.free)}" for point in ranking.points)
        details = [
            f"A step takes {listed(steps, '; ', most=6)}.",
            "Without the samples in a step, that does not say how they scale.",
        ]
        return Answer(ranking, f"{opening} jobs differ in size.", details, "Set `samples_per_step` to compare them.")
    if efficient := largest_efficient(study, ranking) if ranking.is_over_sizes else None:
        chosen, what = efficient.point, f"largest size with {ENOUGH_PCT}% efficiency"
        smallest, *larger = scaling(study, ranking)
        each = (f"{one.efficiency_pct:.0f}% with {one.point.name(study.free)}" for one in larger)
        reason = f"Against {smallest.point.name(study.free)}, the efficiency is {listed(each, '; ', most=6)}."
    else:
        chosen = min(ranking.tied, key=lambda point: point.runs[0].workers or 0)
        what, reason = "smallest job of those that are fastest", "No larger job has more throughput beyond noise."
    name = chosen.name(study.free)
    details = [f"It runs at {number(ranking.figure(chosen))} samples/s.", reason]
    return Answer(ranking, f"{opening} {what} is {name}.", details, f"Use {name}.", [chosen])


def _rival(ranking: Ranking, winners: list[Point]) -> Point:
    losers = ranking.order[len(winners) :]
    return next((point for point in losers if point is ranking.points[0]), losers[0])


def _within_scope(ranking: Ranking, sentence: str) -> str:
    return f"For {ranking.scope}, {sentence}" if ranking.scope else sentence


def _speed(ranking: Ranking) -> str:
    step = f"{milliseconds(ranking.best.mean('step_ms_mean') or ranking.cost(ranking.best))} a step on average"
    return f"{number(ranking.figure(ranking.best))} samples/s, or {step}" if ranking.by_throughput else step


def _lead_over(study: Study, ranking: Ranking, rival: Point, subject: str) -> list[str]:
    """How far the fastest is ahead, and how sure that is."""
    others = ranking.order[1:]
    # Against any but the next best, the lead is the largest of several, and so likelier to be luck (Bonferroni).
    confidence = ranking.confidence if rival is others[0] else 1 - (1 - CONFIDENCE) / len(others)
    lead = ranking.change(rival, ranking.best, confidence)
    gain = _gain_pct(ranking, lead.pct)
    if not ranking.by_throughput:
        amount = f"takes {gain:.1f}% less time than"
    else:
        amount = f"is {1 + gain / 100:.1f} times as fast as" if gain >= 100 else f"is {gain:.1f}% faster than"
    if lead.over is None:
        certainty = "There are too few steps to tell that from noise."
    else:
        verdict = "beyond" if lead.beyond_noise else "within"
        certainty = f"That lead is {verdict} noise: {_interval(ranking, lead, confidence)}."
    return [f"{subject} {amount} {rival.name(study.free)}.", certainty]


def _interval(ranking: Ranking, lead: Change, confidence: float) -> str:
    assert lead.low_pct is not None and lead.high_pct is not None
    low, high = _gain_pct(ranking, lead.high_pct), _gain_pct(ranking, lead.low_pct)
    in_times = ranking.by_throughput and _gain_pct(ranking, lead.pct) >= 100
    span = f"{1 + low / 100:.2f} to {1 + high / 100:.2f} times" if in_times else f"{low:.1f}% to {high:.1f}%"
    return f"{span} ({confidence:.0%} interval, over {lead.over})"


def _gain_pct(ranking: Ranking, cost_pct: float) -> float:
    """A change in cost as the gain in throughput, or as the fall in step time."""
    return 100 * (100 / (100 + cost_pct) - 1) if ranking.by_throughput else 0 - cost_pct


def _use(study: Study, ranking: Ranking, choice: str) -> str:
    if study.record.from_traces:
        return "To see where the time differs, give two of the traces to `profsweep compare`."
    if (soonest := soonest_of(ranking)) is not ranking.best:
        return f"Use {soonest.name(study.free)} all the same, since its whole epoch is shorter."
    return f"Use {choice}." if ranking.by_throughput else f"If a step does the same work in each, use {choice}."


def _whole_job(point: Point) -> list[str]:
    """An unprofiled run's epoch is in the answer for the whole training."""
    start, epoch, hours = (point.mean(name) for name in ("startup_s", "epoch_s", "epoch_gpu_hours"))
    sentences = [f"The first step comes after {number(start)} s."] if start else []
    bound = "at least " if any(point.values("at_least")) else ""
    if epoch and point.record.profiler != "none":
        sentences.append(f"At this pace an epoch takes {bound}{duration(epoch)}.")
    if hours:
        sentences.append(f"An epoch costs {bound}{number(hours)} GPU-hours.")
    return sentences
