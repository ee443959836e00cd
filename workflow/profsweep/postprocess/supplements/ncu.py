"""Nsight Compute's reports and tables."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from profsweep.analysis import measured
from profsweep.analysis.result import Analysis
from profsweep.capture.profilers.ncu import TRACED
from profsweep.errors import ProfsweepError
from profsweep.postprocess.supplements import Context
from profsweep.results.files import read_record
from profsweep.results.record import RunRecord
from profsweep.trace import ncu


def claims(path: Path) -> bool:
    return ncu.is_ncus(path)


def elsewhere(folder: Path) -> list[Path]:
    """The reports of the run that took its kernels from this very capture."""
    with suppress(OSError, ProfsweepError):
        record = RunRecord.load(folder)
        beside = folder.with_name(record.run.replace(f"{record.point}_{record.profiler}", f"{record.point}_ncu", 1))
        traced = read_record(beside / TRACED)
        if (traced["run"], traced["started"]) == (record.run, record.started):
            return list(beside.glob("raw/*.ncu-rep"))
    return []


def add(analysis: Analysis, files: list[Path], context: Context) -> None:
    parts = []
    # A table that lies beside its report would count each launch twice.
    reports = [file for file in files if file.suffix == ".ncu-rep"]
    for file in reports or files:
        try:
            parts.append(ncu.read_launches(file))
        except ProfsweepError as error:
            if not analysis.tables:
                raise
            analysis.warnings.append(f"the kernels' counters are left out: {error}".rstrip("."))
    if reports and len(reports) < len(files):
        analysis.warnings.append("Nsight Compute's tables are left out, and taken for exports of its reports")
    if parts:
        launches = pd.concat(parts, ignore_index=True)
        if not analysis.tables:
            analysis.become(measured.alone(launches))
            analysis.system["sources"] = [file.name for file in reports or files]
        measured.add(analysis, launches)
