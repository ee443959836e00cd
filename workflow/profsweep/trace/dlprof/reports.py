"""DLProf's CSV reports. Each is known by its columns, which are read by name, since versions differ in them."""

import csv
import itertools
import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from profsweep.errors import ProfsweepError
from profsweep.results.notices import Notice, notice
from profsweep.trace.naming import RANK_IN_NAME

_OP = {"Op ID": "id", "Op Name": "name", "Direction": "direction", "Op Type": "type"}
_TIMES = {
    "Total GPU Time (ns)": "gpu_ns",
    "Total CPU Time (ns)": "cpu_ns",
    "Total CPU Overhead (ns)": "cpu_overhead_ns",
    "Total GPU Idle (ns)": "gpu_idle_ns",
}
# For each report: the columns that it must have, and those that are read where it has them, with our names.
_LAYOUTS: dict[str, tuple[dict[str, str], dict[str, str]]] = {
    "iteration": (
        {"Iteration": "iteration", "Kernel Name": "kernel", "GPU Start Time (ns)": "start_ns"}
        | {"GPU Duration (ns)": "gpu_ns"},
        _OP
        | {"Device ID": "device", "API Call Start (ns)": "call_start_ns", "API Call Time (ns)": "call_ns"}
        | {"Long Kernel Name": "long_kernel"}
        | {f"{part} {axis}": f"{part.lower()}_{axis.lower()}" for part in ("Grid", "Block") for axis in "XYZ"},
    ),
    "kernel": (
        {"Kernel Name": "kernel", "Total GPU Time (ns)": "gpu_ns"},
        _OP
        | {"Uses TC": "using_tc", "Total API Time (ns)": "api_ns"}
        | {f"{which} GPU Time (ns)": f"{which.lower()}_ns" for which in ("Avg", "Min", "Max")},
    ),
    "tensor_core": (
        {"Op Name": "name", "TC GPU Time (ns)": "tensor_core_ns"},
        _OP | {"Uses TC": "using_tc", "Total GPU Time (ns)": "gpu_ns"},
    ),
    "detailed": (
        {"Op Name": "name", "No. Calls": "calls"},
        _OP | {"TC Eligible": "eligible", "Using TC": "using_tc"} | _TIMES | {"Data Type": "dtype"},
    ),
    "op_type": ({"Op Type": "type", "# Calls": "calls"}, {"# Ops": "ops"} | _TIMES),
    "group_op": (
        {"Name": "name", "Num Calls Aggregated": "calls"},
        {"Num TC Eligible Ops": "eligible_ops", "Num Ops Using TC": "ops_using_tc"} | _TIMES,
    ),
    "expert_systems": ({"Problem": "problem", "Recommendation": "recommendation"}, {}),
}
KINDS = ("summary", *_LAYOUTS)
_TEXT = ("id", "name", "direction", "type", "kernel", "long_kernel", "dtype", "problem", "recommendation")
_SWITCHES = ("eligible", "using_tc")
_SUMMARY_TITLES = ("system config", "summary report")


@dataclass
class Summary:
    """The summary's rows, by their first cell. The last two blocks have a figure under each of several headings."""

    rows: dict[str, str] = field(default_factory=dict)

    def text(self, key: str) -> str:
        return self.rows.get(_plain(key), "")

    def number(self, key: str) -> float:
        try:
            value = float(self.text(key))
        except ValueError:
            return math.nan
        return value if 0 <= value < math.inf else math.nan


@dataclass
class Reports:
    """Those of one call of DLProf."""

    rank: int
    files: dict[str, Path] = field(default_factory=dict)
    summary: Summary = field(default_factory=Summary)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """By kind. The iteration report, which can be very large, is read only when it is needed."""


def kind_of(path: Path) -> str:
    """Empty for a file that is no report."""
    return _find_header(path)[0]


def read_reports(paths: Iterable[Path], warnings: list[Notice]) -> list[Reports]:
    """A report that cannot be read costs only its own figures, and leaves a warning."""
    calls: dict[tuple[Path, str], Reports] = {}
    for path in paths:
        try:
            kind = kind_of(path)
            if not kind:
                raise ProfsweepError(f"{path} is empty or damaged: it lacks the columns of a report of DLProf.")
            # The files of one call differ only in their ending. One that was renamed is taken to belong with the rest.
            ending = re.search(rf"[_.-]?{kind}$", path.stem)
            prefix = path.stem[: ending.start()] if ending else "dlprof"
            if kind in calls.get((path.parent, prefix), Reports(0)).files:
                prefix = path.name
            summary = read_summary(path) if kind == "summary" else None
            tables = {} if kind in ("summary", "iteration") else {kind: read_table(path, warnings)}
        except ProfsweepError as error:
            warnings.append(notice("dlprof_file_unread", error=error))
            continue
        if not _ends_its_line(path):
            warnings.append(notice("dlprof_report_cut_short", file=path.name))
        reports = calls.setdefault((path.parent, prefix), Reports(-1))
        reports.files[kind], reports.summary = path, summary or reports.summary
        reports.tables |= tables

    named = {key: int(found[1]) for key in calls if (found := RANK_IN_NAME.search(f"{key[1]} {key[0].name}"))}
    free = (rank for rank in itertools.count() if rank not in named.values())
    taken: set[int] = set()
    for key, reports in calls.items():
        reports.rank = named[key] if key in named and named[key] not in taken else next(free)
        taken.add(reports.rank)
    return sorted(calls.values(), key=lambda reports: reports.rank)


def read_summary(path: Path) -> Summary:
    summary = Summary()
    headings: list[str] = []
    try:
        with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
            for row in csv.reader(file):
                key, cells = _plain(row[0]) if row else "", [cell.strip() for cell in row[1:]]
                if not any(cells):
                    headings = []
                elif not key:
                    headings = [_plain(cell) for cell in cells]
                elif headings:
                    summary.rows |= {f"{key}/{heading}": cell for heading, cell in zip(headings, cells, strict=False)}
                else:
                    # The names of several GPUs are joined by commas without quotes.
                    summary.rows[key] = ", ".join(filter(None, cells))
    except csv.Error as error:
        raise ProfsweepError(f"{path} is damaged: {error}.") from error
    if math.isnan(summary.number("Wall Clock Time (ns)")):
        raise ProfsweepError(f"{path} is cut short or damaged: it gives no wall clock time.")
    return summary


def read_table(path: Path, warnings: list[Notice]) -> pd.DataFrame:
    """Every column of the layout is there: text is empty and a figure NaN where the file has none."""
    kind, skipped, header = _find_header(path)
    required, optional = _LAYOUTS[kind]
    ours = {_plain(theirs): name for theirs, name in (optional | required).items()}
    present = {ours[_plain(cell)]: place for place, cell in enumerate(header) if _plain(cell) in ours}
    try:
        given = pd.read_csv(
            path,
            skiprows=skipped,
            usecols=list(present.values()),
            dtype={header[place]: "category" for name, place in present.items() if name in (*_TEXT, *_SWITCHES)},
            index_col=False,
            keep_default_na=False,
            na_values=[""],
            encoding="utf-8-sig",
            encoding_errors="replace",
        ).set_axis(sorted(present, key=present.__getitem__), axis="columns")
    except ValueError as error:
        raise ProfsweepError(f"{path} is cut short or damaged: {str(error).strip()}.") from error

    table = given.reindex(columns=list(dict.fromkeys([*optional.values(), *required.values()])))
    for name, column in table.items():
        if name in _TEXT:
            table[name] = column.astype(object).where(column.notna(), "")
        elif name in _SWITCHES:
            table[name] = column.astype(object).map({"yes": True, "no": False}).astype("boolean")
        else:
            numbers = pd.to_numeric(column, errors="coerce").astype(float)
            table[name] = numbers.where(numbers.between(0, 2**62))
    whole = table[list(required.values())].notna().all(axis="columns")
    if not whole.all():
        warnings.append(notice("dlprof_damaged_rows", rows=(~whole).sum(), file=path.name))
    return table[whole].reset_index(drop=True)


def _find_header(path: Path) -> tuple[str, int, list[str]]:
    """The kind of report, the lines before its header, and the header."""
    try:
        with path.open("rb") as file:
            lines = file.read(4096).decode("utf-8-sig", "replace").splitlines()[:3]
    except OSError as error:
        raise ProfsweepError(f"{path} cannot be read: {error.strerror or error}.") from error
    for number, line in enumerate(lines):
        header = next(csv.reader([line]), [])
        cells = {_plain(cell) for cell in header} - {""}
        if number == 0 and len(cells) == 1 and cells <= set(_SUMMARY_TITLES):
            return "summary", 0, header
        for kind, (required, _) in _LAYOUTS.items():
            if cells >= set(map(_plain, required)):
                return kind, number, header
    return "", 0, []


def _ends_its_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() in (b"\n", b"\r")


def _plain(label: str) -> str:
    """`Avg. GPU Time` has its dot in one report and not in another."""
    return " ".join(label.lower().replace(".", "").split())
