"""Results folders with chosen step times, for tests of what is made from them."""

import numpy as np
import pandas as pd

from profsweep.results.files import write_record
from profsweep.results.record import RunRecord, StudyRecord
from profsweep.results.tables import write_table


def steady(step_ms, steps=10):
    """Step times with exactly this mean and a spread of 0.5%."""
    return step_ms * (1 + 0.005 * np.resize([1, -1], steps))


def run(params, step_ms, *, profiler="none", repeat=1, label="", data_ms=0.0, metrics=None, tables=None, **record):
    """One run for `write_study`. `step_ms` is a mean, or each step's time; `data_ms` of each step waits for data."""
    params = {axis: str(value) for axis, value in params.items()}
    point = record.pop("point", "_".join(f"{axis}-{value}" for axis, value in params.items()) or "default")
    point = f"{label}--{point}" if label else point
    system, first = record.pop("system", {}), record.pop("first_step", 0)
    record = {"status": "ok", "ranks": 1, **record}
    record = RunRecord(
        f"{point}_{profiler}_{repeat}", point, profiler, repeat=repeat, label=label, params=params, **record
    )
    if step_ms is None:
        return record, None, {}
    times = steady(step_ms) if np.isscalar(step_ms) else np.asarray(step_ms, dtype=float)
    steps = pd.DataFrame({"step": range(len(times)), "selected": True, "step_ms": times, "data_wait_ms": data_ms})
    steps["marker"] = [f"profsweep:step#{first + step}" for step in range(len(times))]
    figures = {
        "system": system,
        "steps": len(times),
        "step_ms": float(np.median(times)),
        "step_ms_mean": float(times.mean()),
        "window_ms": float(times.sum()),
        "samples_per_s": record.samples_per_step and 1000 * record.samples_per_step / float(times.mean()),
        "data_wait_pct": 100 * data_ms / float(times.mean()),
    }
    return record, figures | (metrics or {}), {"steps": steps, **(tables or {})}


def write_study(folder, runs, **study):
    for record, metrics, tables in runs:
        record.save(folder / "runs" / record.run)
        for name, table in tables.items():
            write_table(folder / "runs" / record.run / f"{name}.csv", pd.DataFrame(table))
        if metrics is not None:
            figures = {name: value for name, value in metrics.items() if name != "system"}
            about = {"metrics": figures, "warnings": [], "system": metrics.get("system", {})}
            write_record(folder / "runs" / record.run / "analysis.json", about)
    axes = list(dict.fromkeys(axis for record, _, _ in runs for axis in record.params))
    StudyRecord(**{"name": "study", "runs": [record.run for record, _, _ in runs], "axes": axes, **study}).save(folder)
    return folder


def finding(id, saving_pct, evidence="The evidence.", advice="The advice."):
    """A findings table of one row."""
    return [{"id": id, "saving_pct": saving_pct, "evidence": evidence, "advice": advice, "title": id, "sweep": ""}]
