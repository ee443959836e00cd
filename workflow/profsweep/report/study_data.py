"""What the page holds of the study as a whole."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from profsweep.analysis.compare.explain import CAUSE_WORDS
from profsweep.analysis.compare.why import why_it_wins
from profsweep.analysis.study.answer import Answer, without_answer
from profsweep.analysis.study.breakdown import telling_run
from profsweep.analysis.study.fixes import fixes
from profsweep.analysis.study.model import Point, Study
from profsweep.analysis.study.scaling import growth, scaling
from profsweep.analysis.study.whole import Whole
from profsweep.results import columns
from profsweep.results.notices import Notice

# Explaining a winner reads the tables of all its runs and its rival's.
MOST_EXPLAINED = 12


def study_data(
    study: Study,
    answers: list[Answer],
    wholes: list[Whole],
    cautions: list[Notice],
    summary: pd.DataFrame,
    points: pd.DataFrame,
) -> dict[str, Any]:
    decided = [answer.ranking for answer in answers]
    return {
        "name": study.record.name,
        "command": study.record.command,
        "site": study.record.site,
        "axes": study.axes,
        "within": study.within,
        "sizes": len({run.workers for run in study.runs if run.good and run.workers}),
        "isSweep": len(study.settings) > 1,
        "severalTraces": study.several_traces,
        "fromTraces": study.record.from_traces,
        "withoutAnswer": "" if answers else without_answer(study),
        "firstFixes": [run.findings[0] | {"run": run.record.run} for run in study.runs if run.findings],
        "wholes": [vars(whole) for whole in wholes],
        "cautions": cautions,
        "causeWords": CAUSE_WORDS,
        "answers": [_answer(study, answer, index < MOST_EXPLAINED) for index, answer in enumerate(answers)],
        "onlyRun": (run := telling_run(study)) and run.record.run,
        "summary": _table(summary),
        "points": _table(points.loc[[not point.record.trial for point in study.points]]),
        "scaling": [
            {"series": one.series, "workers": one.workers, "speedup": one.speedup, "efficiency_pct": one.efficiency_pct}
            for ranking in decided
            for one in scaling(study, ranking)
        ],
        "growth": [
            {
                "axis": one.axis,
                "value": one.value,
                "series": one.series,
                "step_ms_mean": one.point.mean("step_ms_mean"),
                "time_ratio": one.time_ratio,
                "peak_memory_mb": one.point.mean("peak_memory_mb"),
                "memory_ratio": one.memory_ratio,
            }
            for one in growth(study, decided)
        ],
    }


def tuning_data(said: dict[str, Any], trials: pd.DataFrame, edits: pd.DataFrame) -> dict[str, Any]:
    return said | {
        "editLines": said["edits"],
        "trials": _table(trials) | {"own": columns.own_words("tuning")},
        "edits": _table(edits) | {"own": columns.own_words("tuning_edits")},
    }


def _answer(study: Study, answer: Answer, explained: bool) -> dict[str, Any]:
    ranking = answer.ranking
    why = why_it_wins(study, answer) if explained else None

    def entry(point: Point) -> dict[str, Any]:
        means = [float(run.steps.mean()) for run in point.timed]
        samples = point.samples or 1
        return {
            "name": point.name(study.free),
            "run": point.timed[0].record.run,
            "value": ranking.figure(point),
            "wins": any(point is winner for winner in answer.winners),
            "repeats": [1000 * samples / mean for mean in means] if ranking.by_throughput else means,
        }

    return {
        "headline": answer.headline,
        "details": answer.details,
        "nextStep": answer.next_step,
        "scope": ranking.scope,
        "profiler": ranking.profiler,
        "metric": "samples_per_s" if ranking.by_throughput else "step_ms_mean",
        "order": [entry(point) for point in ranking.order],
        "rival": answer.rival and answer.rival.name(study.free),
        "explained": explained,
        "why": why and asdict(why),
        "findings": fixes(study.settings[ranking.best.setting]),
    }


def _table(table: pd.DataFrame) -> dict[str, Any]:
    return {"columns": list(table.columns), "data": table.to_numpy(dtype=object).tolist()}
