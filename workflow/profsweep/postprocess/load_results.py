"""Reads a results folder, or one run of it, into memory."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from profsweep.analysis.study.model import Run, Study
from profsweep.errors import ProfsweepError
from profsweep.results import analysed, notices
from profsweep.results.layout import latest, standing
from profsweep.results.record import GOOD, RunRecord, StudyRecord
from profsweep.results.rows import read_rows
from profsweep.results.tables import read_table


def load_study(results: Path) -> Study:
    if not (results / StudyRecord.FILE).is_file():
        raise ProfsweepError(f"{results} is not a results folder: it has no {StudyRecord.FILE}.")
    record = StudyRecord.load(results)
    return Study(record, [_load_listed(results / "runs" / name) for name in record.runs])


def load_run(folder: Path) -> Run:
    @cache
    def table(name: str) -> pd.DataFrame:
        path = folder / f"{name}.csv"
        return read_table(path) if path.is_file() else pd.DataFrame()

    record = standing(folder) or RunRecord(folder.name, folder.name, profiler="")
    run = Run(record, folder if record.status in GOOD else latest(folder), warnings=list(record.warnings), table=table)
    # An IPU compile that ran out of memory has failed, and yet has tables.
    folder = run.folder
    if not (run.good or record.status == "out_of_memory") or not (folder / analysed.FILE).is_file():
        return run
    analysis = analysed.read(folder)
    run.metrics, run.system = analysis["metrics"], analysis.get("system", {})
    run.warnings = list(dict.fromkeys([*run.warnings, *analysis.get("warnings", [])]))
    run.caveats = notices.from_json(analysis.get("caveats", []))
    with _reading(folder / "steps.csv") as rows:
        rows = [row for row in rows if row["selected"] == "True"]
        times = np.array([float(row["step_ms"]) for row in rows])
        if run.metrics.get("step_ms") and len(times) != run.metrics["steps"]:
            raise ValueError
        run.set_steps(times, [row.get("marker", "") for row in rows])
    with _reading(folder / "findings.csv") as rows:
        run.findings = [row | {"saving_pct": float(row["saving_pct"]) if row["saving_pct"] else None} for row in rows]
    return run


@contextmanager
def _reading(path: Path) -> Iterator[list[dict[str, str]]]:
    """The damage of a table without a checksum shows only in use."""
    try:
        yield read_rows(path).records()
    except (KeyError, ValueError, TypeError) as error:
        raise analysed.damaged(path) from error


def _load_listed(folder: Path) -> Run:
    """One run that cannot be read is a failed row, and does not cost the study its tables."""
    try:
        return load_run(folder)
    except ProfsweepError as error:
        record = None
        with suppress(ProfsweepError):
            record = standing(folder)
        record = record or RunRecord(folder.name, folder.name, profiler="")
        return Run(replace(record, status="failed", error=str(error)), folder)
