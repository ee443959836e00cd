"""Where the time of a study's only setting goes, by phase, module and line."""

import pandas as pd

from profsweep.analysis.steps.markers import PAUSES
from profsweep.analysis.study.model import Run, Study
from profsweep.wording import milliseconds

_MOST, _LEAST = 4, 0.01
# A module with more of its parent's time than this says nothing that its own parts do not.
_NEARLY_ALL = 0.8


def telling_run(study: Study) -> Run | None:
    """A GPU's trace says most. Without one, the run that no profiler slowed is the truest."""
    asked = [run for run in study.runs if not run.record.trial]
    runs = [run for run in asked if run.good and run.metrics.get("steps")]
    if len({(run.record.point, run.record.label) for run in asked}) != 1 or not runs:
        return None
    return max(runs, key=lambda run: (run.on_gpu, run.record.profiler == "none"))


def sentences(run: Run) -> list[str]:
    parts = {"Phases": _phases(run), "Modules": _modules(run.table("modules")), "Lines": _lines(run)}
    return [f"{title + ':':9}{', '.join(own)}" for title, own in parts.items() if own]


def _phases(run: Run) -> list[str]:
    table = run.table("phases")
    if table.empty:
        return []
    table, steps = table[~table["phase"].isin(PAUSES)], run.metrics["steps"]
    times = dict(zip(table["phase"], table["gpu_ms"].fillna(table["host_ms"]) / steps, strict=True))
    if run.on_gpu:
        whole = run.table("op_types")["gpu_ms"].sum() / run.table("devices")["rank"].nunique() / steps
        times["the rest"] = round(whole - sum(times.values()), 3)
        return [f"{phase} {milliseconds(time)} of GPU work" for phase, time in times.items() if time > 0]
    times["the rest"] = run.metrics["step_ms_mean"] - sum(times.values())
    return [f"{phase} {milliseconds(time)}" for phase, time in times.items() if time > 0]


def _modules(table: pd.DataFrame) -> list[str]:
    if table.empty:
        return []
    table = table.assign(time=table["gpu_ms"].fillna(table["forward_ms"] + table["backward_ms"].fillna(0)))
    latest, parents = {-1: -1}, []
    for row, depth in enumerate(table["depth"]):
        latest[depth] = row
        parents.append(latest[depth - 1])
    table["parent"] = parents
    shown = table[(table["parent"] == -1) & (table["time"] > 0)]
    while len(shown) and shown["time"].max() > _NEARLY_ALL * shown["time"].sum():
        if (inner := table[(table["parent"] == shown["time"].idxmax()) & (table["time"] > 0)]).empty:
            break
        shown = pd.concat([shown.drop(shown["time"].idxmax()), inner])
    rows = shown.nlargest(_MOST, "time")[["module", "class", "time"]].to_numpy()
    # The parts of a Sequential have only numbers.
    return [f"{f'{kind} {name}:' if str(name).isdecimal() else name} {milliseconds(time)}" for name, kind, time in rows]


def _lines(run: Run) -> list[str]:
    if (table := run.table("lines")).empty:
        return []
    steps = run.metrics["steps"] * run.table("devices")["rank"].nunique()
    table = table.assign(time=(table["gpu_idle_ms"].fillna(table["host_ms"]) + table["gpu_ms"].fillna(0)) / steps)
    rows = (
        table[table["time"] > _LEAST * run.metrics["step_ms_mean"]].dropna(subset="line").head(_MOST).to_dict("records")
    )
    return [f"{row['file']}:{row['line']:.0f} in {row['function']} {milliseconds(row['time'])}" for row in rows]
