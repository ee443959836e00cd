"""Why a study's winner beats its rival."""

from dataclasses import dataclass, replace

from profsweep.analysis.compare.explain import CAUSE_WORDS, Explanation, Moved, Side, explain, main_cause
from profsweep.analysis.gpu.kernel_names import short_name
from profsweep.analysis.study.answer import Answer
from profsweep.analysis.study.model import Point, Study

_MOST_SAVERS = 3


@dataclass(frozen=True)
class Why:
    sentence: str
    profiler: str
    samples: float | None
    """Where the two steps differ in size, both sides' times are for this many samples."""
    explanation: Explanation
    kind: str
    """What the `savers` are: operators, kernels, phases or parts of the step."""
    savers: list[Moved]
    """Those that saved most time, the largest saving first."""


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
        if _saved_ms(explanation.causes) > 0:
            common = samples[0] if scale != 1 else None
            return Why(main_cause(explanation.causes), profiler, common, explanation, *_savers(explanation))
    return None


def _savers(explanation: Explanation) -> tuple[str, list[Moved]]:
    """Of the finest kind that accounts for half the gain. No operator does where the gain is in a wait."""
    kernels = [replace(move, name=short_name(move.name)) for move in explanation.kernels]
    for kind, moves in (("operators", explanation.operators), ("kernels", kernels), ("phases", explanation.phases)):
        if _saved_ms(moves) >= _saved_ms(explanation.causes) / 2:
            return kind, _faster(moves)
    return "parts of the step", _faster([replace(move, name=CAUSE_WORDS[move.name]) for move in explanation.causes])


def _saved_ms(moves: list[Moved]) -> float:
    return -sum(move.change_ms for move in moves)


def _faster(moves: list[Moved]) -> list[Moved]:
    return sorted((move for move in moves if move.change_ms < 0), key=lambda move: move.change_ms)[:_MOST_SAVERS]


def _by_profiler(study: Study, like: Point) -> dict[str, Point]:
    return {point.record.profiler: point for point in study.points if point.setting == like.setting and point.timed}
