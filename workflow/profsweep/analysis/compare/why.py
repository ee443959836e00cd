"""Why a study's winner beats its rival."""

from dataclasses import dataclass

from profsweep.analysis.compare.explain import Explanation, Side, explain, main_cause
from profsweep.analysis.study.answer import Answer
from profsweep.analysis.study.model import Point, Study


@dataclass(frozen=True)
class Why:
    sentence: str
    profiler: str
    samples: float | None
    """Where the two steps differ in size, both sides' times are for this many samples."""
    explanation: Explanation


def why_it_wins(study: Study, answer: Answer) -> Why | None:
    """From traced runs of the two settings under one profiler, where they show a gain too."""
    ranking, rival = answer.ranking, answer.rival
    if rival is None:
        return None
    samples = [point.samples or 1 for point in (rival, ranking.best)]
    scale = samples[0] / samples[1] if ranking.by_throughput else 1
    bases, winners = (_by_profiler(study, point) for point in (rival, ranking.best))
    for profiler in sorted(bases.keys() & winners.keys(), key=lambda name: (name == "none", name)):
        explanation = explain(Side(bases[profiler].timed), Side(winners[profiler].timed, scale=scale))
        if sum(cause.change_ms for cause in explanation.causes) < 0:
            return Why(main_cause(explanation.causes), profiler, samples[0] if scale != 1 else None, explanation)
    return None


def _by_profiler(study: Study, like: Point) -> dict[str, Point]:
    return {point.record.profiler: point for point in study.points if point.setting == like.setting and point.timed}
