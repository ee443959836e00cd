"""summary.csv and points.csv."""

import statistics
from collections.abc import Callable
from typing import Any

import pandas as pd

from profsweep.analysis.steps.markers import number_of
from profsweep.analysis.study.cautions import profiling_changes_winner
from profsweep.analysis.study.change import MIN_STEPS
from profsweep.analysis.study.follow_up import follow_up
from profsweep.analysis.study.model import Point, Run, Study
from profsweep.analysis.study.ranking import Ranking
from profsweep.analysis.study.scaling import scaling
from profsweep.results import columns
from profsweep.results.notices import notice

# A tracer's few steps may be an easy or a hard stretch.
_UNLIKE = 0.10
# A point's other figures are the means over its repeats.
_OF_REPEATS: dict[str, Callable[[list[float]], Any]] = {
    "steady": all,
    "at_least": any,
    **dict.fromkeys(("request_minutes", "request_jobs", "request_mem_gb"), max),
}


def add_study_figures(study: Study, every: list[Ranking]) -> None:
    """Give each run the figures, warnings and follow-ups that need the study."""
    plain = {point.setting: point for point in study.points if point.record.profiler == "none" and point.timed}
    upsets = profiling_changes_winner(study, every)
    for point in study.points:
        for run in point.runs:
            if point.setting in plain and len(run.steps) and run.record.profiler != "none":
                base = statistics.fmean(_like_steps(one, run) for one in plain[point.setting].timed)
                run.metrics["overhead_pct"] = 100 * (float(run.steps.mean()) / base - 1)
                longer = base / (plain[point.setting].mean("step_ms_mean") or base) - 1
                if longer > _UNLIKE:
                    run.warnings.append(notice("traced_steps_longer", longer_pct=100 * longer))
                elif longer < -_UNLIKE:
                    run.warnings.append(notice("traced_steps_shorter", shorter_pct=-100 * longer))
            run.warnings += upsets.get(run.record.run, [])
            for row in run.findings:
                row["follow_up"] = follow_up(study.record, run.record, row.get("sweep", ""))
                # Fewer steps say nothing of their own spread, so the saving may be chance.
                row["few_steps"] = len(run.steps) if 0 < len(run.steps) < MIN_STEPS else None


def _like_steps(plain: Run, traced: Run) -> float:
    """The unprofiled mean over the same steps, or the same places in their period. Failing both, over all."""
    period = plain.system.get("period") or 1
    own, wanted = ([number_of(name) for name in run.markers] for run in (plain, traced))
    if None in own or None in wanted:
        return float(plain.steps.mean())
    places = [[(number or 0) % period if period > 1 else number for number in numbers] for numbers in (own, wanted)]
    like = pd.Series(plain.steps).groupby(places[0]).mean().reindex(places[1])
    return float(like.mean() if like.notna().all() else plain.steps.mean())


def metric_names(study: Study) -> list[str]:
    """Some are there in every study, so that a script can rely on them. Others follow where a run has them."""
    always = [name for name, column in columns.of("summary").items() if column.always]
    names = dict.fromkeys([*always, *(name for run in study.runs for name in run.metrics)])
    return [name for name in names if name not in columns.of("setting") and name != "host"]


def summary_table(study: Study) -> pd.DataFrame:
    metrics = metric_names(study)
    rows = [
        {
            "run": run.record.run,
            "point": run.record.point,
            "repeat": run.record.repeat,
            "status": run.record.status,
            **_setting(study, run),
            "host": run.record.host or run.metrics.get("host") or run.system.get("host"),
            **{name: run.metrics.get(name) for name in metrics},
            **_first_finding([run]),
            "warnings": "; ".join(run.warnings),
            "error": run.record.error,
        }
        for run in study.runs
    ]
    return _table(rows)


def points_table(study: Study, every: list[Ranking]) -> pd.DataFrame:
    left_out = {name for name, column in columns.of("points").items() if column.type == "text" or not column.averaged}
    metrics = [name for name in metric_names(study) if name not in left_out]
    places = {id(point): place for ranking in every for place, point in enumerate(ranking.order, 1)}
    scaled = {id(one.point): one.efficiency_pct for ranking in every for one in scaling(study, ranking)}
    rows = []
    for point in study.points:
        good = [run for run in point.runs if run.good]
        row = {"point": point.record.point, **_setting(study, (good or point.runs)[0])}
        row |= {"repeats": len(good), "failed": sum(run.failed for run in point.runs)}
        row["place"] = places.get(id(point))
        for name in metrics:
            row[name] = point.mean(name)
            if name in _OF_REPEATS and row[name] is not None:
                row[name] = _OF_REPEATS[name](point.values(name))
            if name in ("step_ms", "samples_per_s"):
                row |= _spread(point, name)
        rows.append(row | {"scaling_efficiency_pct": scaled.get(id(point)), **_first_finding(good)})
    return _table(rows)


def findings_table(study: Study) -> pd.DataFrame:
    rows = [{"run": run.record.run, **row} for run in study.runs for row in run.findings]
    return pd.DataFrame(rows, columns=["run", *columns.of("findings")])


def _setting(study: Study, run: Run) -> dict[str, Any]:
    record = run.record
    return {
        "profiler": record.profiler,
        "label": record.label,
        **{f"param.{axis}": record.params.get(axis) for axis in study.axes},
        "ranks": record.ranks or run.metrics.get("ranks"),
        "gpu_name": run.gpu_name,
    }


def _spread(point: Point, metric: str) -> dict[str, float | None]:
    values = point.values(metric)
    spread = (statistics.stdev(values), min(values), max(values)) if len(values) > 1 else (None, None, None)
    return dict(zip((f"{metric}_std", f"{metric}_low", f"{metric}_high"), spread, strict=True))


def _first_finding(runs: list[Run]) -> dict[str, Any]:
    """The finding that most of these runs put first, and its mean saving."""
    firsts = [run.findings[0] for run in runs if run.findings]
    if not firsts:
        return {"finding": None, "finding_saving_pct": None}
    usual = statistics.mode(row["id"] for row in firsts)
    savings = [row["saving_pct"] for row in firsts if row["id"] == usual and row["saving_pct"] is not None]
    return {"finding": usual, "finding_saving_pct": statistics.fmean(savings) if savings else None}


def _table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Counts stay whole numbers beside an empty cell, and other figures lose their rounding noise."""
    table: dict[str, Any] = {}
    for name in rows[0] if rows else ():
        cells = [None if row[name] == "" else row[name] for row in rows]
        known = [cell for cell in cells if cell is not None]
        if name in ("steady", "at_least"):
            table[name] = pd.array(cells, dtype="boolean")
        elif known and all(type(cell) is int for cell in known):
            table[name] = pd.array(cells, dtype="int64" if len(known) == len(cells) else "Int64")
        elif all(isinstance(cell, int | float) for cell in known) and not columns.is_text("summary", name):
            table[name] = pd.array([None if c is None else float(f"{c:.10g}") for c in cells], dtype="float64")
        else:
            table[name] = pd.Series(["" if cell is None else cell for cell in cells], dtype=object)
    return pd.DataFrame(table)
