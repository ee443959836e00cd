"""The study's answer in words: the best setting, by how much, how sure, and what to beware of."""

from dataclasses import dataclass

from profsweep.analysis.compare.change import CONFIDENCE, Change
from profsweep.analysis.study.model import Point, Study
from profsweep.analysis.study.ranking import Ranking, deciding
from profsweep.wording import listed, milliseconds, number


@dataclass(frozen=True)
class Answer:
    ranking: Ranking
    headline: str
    certainty: str
    rival: Point | None
    """What the winner is held against: the sweep's first point, or the runner-up where the first point wins."""


def answers(study: Study, every: list[Ranking]) -> list[Answer]:
    return [_answer(study, ranking) for ranking in deciding(every)]


def cautions(study: Study, every: list[Ranking]) -> list[str]:
    """What limits the answer, the gravest first."""
    contests = [ranking for ranking in deciding(every) if len(ranking.points) > 1]
    ranked = [point for ranking in contests for point in ranking.points]
    notes = [text for texts in profiling_changes_winner(study, every).values() for text in texts]
    if len(models := dict.fromkeys(run.gpu_name for run in study.runs if run.good and run.gpu_name)) > 1:
        notes.append(f"The runs used different GPU models ({listed(models)}), so a difference may be the hardware's.")
    if warming := [run.record.run for run in study.runs if any(row["id"] == "warm_up" for row in run.findings)]:
        notes.append(f"Warm-up had not finished in {listed(warming)}: raise steps.skip.")
    notes += _left_out(study, every)
    if any(not ranking.by_throughput for ranking in contests):
        notes.append(
            "Without samples_per_step the ranking is by step time, which ranks equal work only: "
            "a smaller batch has a shorter step without being faster."
        )
    if any(len(point.timed) == 1 for point in ranked):
        subject = "Each setting" if all(len(point.timed) == 1 for point in ranked) else "At least one setting"
        remedy = "" if study.record.from_traces else " Set repeats: 3 to measure it."
        notes.append(f"{subject} ran once, so noise between jobs is unmeasured.{remedy}")
    if profiled := dict.fromkeys(ranking.profiler for ranking in contests if ranking.profiler != "none"):
        notes.append(f"The ranking is of runs under {listed(profiled)}, whose overhead is in their times.")
    return notes


def profiling_changes_winner(study: Study, every: list[Ranking]) -> dict[str, list[str]]:
    """Warnings by run name, for the first run of each point that wins only when it is profiled."""
    warnings: dict[str, list[str]] = {}
    plain = {ranking.scope: ranking for ranking in every if ranking.profiler == "none"}
    for ranking in every:
        if ranking.profiler == "none" or (truth := plain.get(ranking.scope)) is None:
            continue
        both = {point.setting for point in ranking.points} & {point.setting for point in truth.points}
        if len(both) < 2:
            continue
        seen, real = (next(point for point in one.order if point.setting in both) for one in (ranking, truth))
        if seen.setting == real.setting:
            continue
        unprofiled = next(point for point in truth.points if point.setting == seen.setting)
        doubt = "" if truth.change(real, unprofiled).beyond_noise else " The two are within noise unprofiled."
        warnings.setdefault(seen.timed[0].record.run, []).append(
            f"Profiling changes which point is fastest{f' for {ranking.scope}' if ranking.scope else ''}: "
            f"{seen.name(study.free)} under {ranking.profiler}, but {real.name(study.free)} without a profiler.{doubt}"
        )
    return warnings


def _left_out(study: Study, every: list[Ranking]) -> list[str]:
    ranked = {point.setting for ranking in deciding(every) for point in ranking.points}
    missing = {point.setting: point.name(study.axes) for point in study.points if point.setting not in ranked}
    if not missing or not ranked:
        return []
    return [f"Not ranked, for lack of step times under the same profiler: {listed(missing.values(), '; ')}."]


def _answer(study: Study, ranking: Ranking) -> Answer:
    best, *others = ranking.order
    name = best.name(study.free)
    step = milliseconds(best.mean("step_ms_mean") or ranking.cost(best))
    speed = f"{number(1000 / ranking.cost(best))} samples/s" if ranking.by_throughput else f"{step} a step on average"
    if not others:
        subject = best.name(study.axes)
        subject = "The program" if subject == "default" else subject
        return Answer(ranking, f"{subject} runs at {speed}.", "", None)

    rival = others[0] if best is ranking.points[0] else ranking.points[0]
    lead = ranking.change(rival, best)
    opening = f"For {ranking.scope}, the fastest is {name}" if ranking.scope else f"{name} is fastest"
    if lead.over and not lead.beyond_noise:
        opening = f"No clear winner{f' for {ranking.scope}' if ranking.scope else ''}. {name} leads"
    headline = f"{opening}: {speed}, {_gain(ranking, lead)} {rival.name(study.free)}."
    certainty = _certainty(ranking, lead)
    if rival is not others[0] and lead.beyond_noise:
        margin = ranking.change(others[0], best)
        verdict = "beyond noise too" if margin.beyond_noise else "which is within noise"
        certainty += (
            f" It leads the next best, {others[0].name(study.free)}, by {_lead(ranking, margin.pct):.1f}%, {verdict}."
        )
    return Answer(ranking, headline, certainty, rival)


def _lead(ranking: Ranking, cost_pct: float) -> float:
    """A change in cost as the gain in throughput, or as the fall in step time."""
    return 100 * (100 / (100 + cost_pct) - 1) if ranking.by_throughput else 0 - cost_pct


def _gain(ranking: Ranking, lead: Change) -> str:
    gain = _lead(ranking, lead.pct)
    if not ranking.by_throughput:
        return f"{gain:.1f}% shorter than"
    return f"{1 + gain / 100:.1f} times as many as" if gain >= 100 else f"{gain:.1f}% more than"


def _certainty(ranking: Ranking, lead: Change) -> str:
    if lead.low_pct is None or lead.high_pct is None:
        return "There are too few steps to tell that from noise."
    low, high = _lead(ranking, lead.high_pct), _lead(ranking, lead.low_pct)
    times = ranking.by_throughput and _lead(ranking, lead.pct) >= 100
    span = f"{1 + low / 100:.2f} to {1 + high / 100:.2f} times" if times else f"{low:.1f}% to {high:.1f}%"
    verdict = "That is beyond noise" if lead.beyond_noise else "That is within noise, so it may be a tie"
    return f"{verdict} ({CONFIDENCE:.0%} interval {span}, over {lead.over})."
