"""Nsight Compute's reports and tables."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from profsweep.analysis.result import Analysis
from profsweep.analysis.supplements import ncu_counters
from profsweep.capture.profilers.ncu import TRACED
from profsweep.errors import ProfsweepError
from profsweep.postprocess.supplements import Context
from profsweep.results.files import read_record
from profsweep.results.notices import Notice, notice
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
            return [file for file in beside.glob("raw/*") if file.suffix in ncu.REPORT_SUFFIXES]
    return []


def prepare(files: list[Path], context: Context) -> None:
    if (launches := _launches(files, [], [])) is not None:
        context.measured = ncu_counters.tensor_core_use(launches)


def add(analysis: Analysis, files: list[Path], context: Context) -> None:
    errors: list[ProfsweepError] = []
    warnings: list[Notice] = []
    launches = _launches(files, errors, warnings)
    if errors and not analysis.tables:
        raise errors[0]
    if launches is not None:
        if not analysis.tables:
            analysis.become(ncu_counters.alone(launches))
            analysis.system["sources"] = [file.name for file in files]
        ncu_counters.add(analysis, launches)
    analysis.warnings += [*warnings, *(notice("counters_left_out", error=error) for error in errors)]


def _launches(files: list[Path], errors: list[ProfsweepError], warnings: list[Notice]) -> pd.DataFrame | None:
    """A table that repeats the launches of a fuller file is an export of the same report. So is a compressed copy."""
    read: dict[Path, pd.DataFrame] = {}
    kept: dict[Path, pd.DataFrame] = {}
    for file in files:
        try:
            read[file] = ncu.read_launches(file)
        except ProfsweepError as error:
            errors.append(error)
    for file in sorted(read, key=lambda file: (not ncu.is_report(file), -read[file].count().sum())):
        # Two reports with nearly the same times may be two captures. Tables round their figures.
        is_same = pd.DataFrame.equals if ncu.is_report(file) else _alike
        if same := next((one for one in kept if is_same(read[one], read[file])), None):
            warnings.append(notice("counters_exported_twice", file=file.name, same=same.name))
        else:
            kept[file] = read[file]
    return pd.concat(kept.values(), ignore_index=True) if kept else None


def _alike(one: pd.DataFrame, other: pd.DataFrame) -> bool:
    return len(one) == len(other) and bool(np.allclose(one["ns"], other["ns"], rtol=0.01))
