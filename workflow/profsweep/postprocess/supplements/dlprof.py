"""DLProf's own files, whose figures stand beside those of its trace, or in their place."""

import re
import sqlite3
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from profsweep.analysis.dlprof import alone, beside
from profsweep.analysis.options import Options
from profsweep.analysis.result import Analysis
from profsweep.errors import ProfsweepError
from profsweep.postprocess.supplements import Context
from profsweep.results import tables
from profsweep.results.notices import Notice, notice
from profsweep.trace.dlprof.reports import KINDS, Reports, kind_of, read_reports, read_table

_REPORT = re.compile(rf"dlprof.*_({'|'.join(KINDS)})\.(csv|json)")
_DATABASE = re.compile(r".*_dldb(_\d+)?\.sqlite")
_KEPT = "dlprof_figures.csv"


def claims(path: Path) -> bool:
    if _REPORT.fullmatch(path.name) or _is_database(path):
        return True
    with suppress(ProfsweepError):
        # Under another ending, and beside the reports themselves, it is someone's copy of one.
        return bool(kind_of(path)) and (path.suffix.lower() == ".csv" or not any(path.parent.glob("dlprof*.csv")))
    return False


def elsewhere(folder: Path) -> list[Path]:
    """The reports go with a run's raw/, but the table that was made of them still holds."""
    return list(folder.glob(_KEPT))


def prepare(files: list[Path], context: Context) -> None:
    if key_node := context.options.key_node:
        context.options = replace(context.options, key_node=_by_name(key_node, _reports(files, [])))


def add(analysis: Analysis, files: list[Path], context: Context) -> None:
    warnings: list[Notice] = []
    reports = _reports(files, warnings)
    if not reports and (kept := [file for file in files if file.name == _KEPT]):
        analysis.metrics |= beside.metrics(tables.read_table(kept[0]))
        if files == kept:
            return
    if context.unread:
        # The reports do not stand in where a choice was made that only the trace can follow.
        if not reports or context.options != Options(context.options.window):
            return
        warnings.append(notice("dlprof_file_unread", error=context.unread))
        context.unread = None
    if not analysis.traced:
        if not reports:
            raise ProfsweepError(f"{warnings[0]}." if warnings else next(filter(None, map(_unreadable, files))))
        analysis.become(_without_trace(reports, context.options, context.samples_per_step, warnings))
    if reports:
        beside.add(analysis, reports)
    analysis.system["profiler"] = "dlprof"
    analysis.warnings += warnings


def _reports(files: list[Path], warnings: list[Notice]) -> list[Reports]:
    return read_reports([file for file in files if file.name != _KEPT and not _unreadable(file)], warnings)


def _unreadable(path: Path) -> str:
    """Why one of DLProf's files gives nothing, if it is of a kind that never does."""
    if _is_database(path):
        return f"{path} is DLProf Viewer's database. Give the folder with nsys_profile.sqlite or DLProf's CSV reports."
    if path.suffix == ".json":
        return f"{path} is a JSON report of DLProf. Give nsys_profile.sqlite, or reports made with --formats=csv."
    return ""


def _is_database(path: Path) -> bool:
    if _DATABASE.fullmatch(path.name):
        return True
    if path.suffix != ".sqlite":
        return False
    uri = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as database:
        return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = 'view_performance_summary'").fetchone())
    return False


def _without_trace(
    reports: list[Reports], options: Options, samples_per_step: float | None, warnings: list[Notice]
) -> Analysis:
    launches = []
    for one in reports:
        try:
            if "iteration" in one.files and len(table := read_table(one.files["iteration"], warnings)):
                launches.append((one, table))
        except ProfsweepError as error:
            if len(one.files) == len(reports) == 1:
                raise
            warnings.append(notice("dlprof_file_unread", error=error))
    if len(launches) == len(reports):
        analysis = alone.from_launches(launches, options, samples_per_step)
    elif any(one.summary.rows or any(map(len, one.tables.values())) for one in reports):
        analysis = alone.from_totals(reports, options, samples_per_step)
    else:
        raise ProfsweepError(f"{next(iter(reports[0].files.values()))} has no rows, and no summary lies beside it.")
    analysis.system["sources"] = [file.name for one in reports for file in one.files.values()]
    analysis.system["read_from"] = "DLProf's launches" if len(launches) == len(reports) else "DLProf's totals"
    return analysis


def _by_name(key_node: str, reports: list[Reports]) -> str:
    """DLProf's reports and Viewer also call an operator by an id, such as CONV2D_1, that no trace holds."""
    operators = beside.operators(reports[:1])
    if operators.empty:
        return key_node
    names = operators["name"][operators["id"] == key_node]
    return str(names.iloc[0]) if len(names) == 1 and (operators["name"] == names.iloc[0]).sum() == 1 else key_node
