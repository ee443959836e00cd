"""A study's results for the terminal: the answer, the whole training, the runs, what to fix first, and what failed."""

import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

import pandas as pd
from rich import box
from rich.table import Column, Table

from profsweep.analysis.findings.precedence import urgency
from profsweep.analysis.study.whole import Whole
from profsweep.report import proposal
from profsweep.report.console import console, plain, say
from profsweep.results import columns
from profsweep.results.layout import LATEST_ATTEMPT
from profsweep.results.notices import Notice, notice
from profsweep.wording import count, listed, number, percent

_STATUS_STYLES = {"ok": "green", "partial": "yellow", "pending": "dim"}
_MOST_NOTES = 8
_HEAVY_PCT = 10


class Results(Protocol):
    @property
    def folder(self) -> Path: ...
    @property
    def summary(self) -> pd.DataFrame: ...
    @property
    def first_fixes(self) -> list[dict[str, Any]]: ...
    @property
    def answer(self) -> list[str]: ...
    @property
    def whole(self) -> list[Whole]: ...
    @property
    def cautions(self) -> list[Notice]: ...
    @property
    def points(self) -> pd.DataFrame: ...
    @property
    def edits(self) -> list[str]: ...
    @property
    def breakdown(self) -> list[str]: ...
    @property
    def warnings(self) -> list[dict[str, str]]: ...


def print_study(results: Results) -> None:
    out = console()
    runs = results.summary.to_dict("records")
    # A sweep asks which setting is fastest, and a study of one setting how long it will take.
    is_sweep = len({(run["point"], run["label"]) for run in runs}) > 1
    if is_sweep:
        _print_answers(results.answer)
    for whole in results.whole:
        _print_whole(whole)
    if not is_sweep:
        _print_answers(results.answer)
    if runs:
        out.print(_table(_rows(results.summary, results.points), out.width))
    for caution in results.cautions:
        say(f"Note: {caution}", "yellow")
    _section(f"Before and after (the earlier result is in {results.folder / 'before'})", "bold", results.edits)
    _section("Where a step's time goes", "bold", results.breakdown)
    _section("Fix first", "bold", _first_fixes(results.first_fixes))
    said = [*results.cautions, *(caveat for whole in results.whole for caveat in whole.caveats)]
    warned = ((warning["run"], warning["text"]) for warning in results.warnings if warning["text"] not in said)
    _section("Warnings", "bold yellow", _by_text(warned), _MOST_NOTES)
    failed = (
        (run["run"], f"{run['status']}: {run['error']}".removeprefix("failed: "))
        for run in runs
        if run["status"] not in _STATUS_STYLES
    )
    logs = f" (logs are in {results.folder / 'runs'}/<run>/job.log)" * any(results.folder.glob("runs/**/job.log"))
    if any(results.folder.glob(f"runs/*/{LATEST_ATTEMPT}")):
        logs = f"{logs[:-1]}; a run that was redone keeps its earlier capture, and has the log in {LATEST_ATTEMPT}/)"
    _section(f"Failed{logs}", "bold red", _by_text(failed))
    say(f"\nReport: {results.folder / 'report.html'}\nTables: {results.folder / 'summary.csv'}")


def print_scaling(scaling: pd.DataFrame, answer: list[str], whole: Whole | None, cautions: list[Notice]) -> None:
    measured = scaling[scaling["efficiency_pct"].notna()]
    _print_answers(["\n".join(answer)])
    if len(measured):
        headings, *rows = proposal.cells(measured, "Ranks")
        table = Table(*(Column(heading, justify="right") for heading in headings), box=box.SIMPLE_HEAD, pad_edge=False)
        for row, is_recommended in zip(rows, measured["recommended"], strict=True):
            table.add_row(*row, style="bold" if is_recommended else None)
        console().print(table)
    for caution in cautions:
        say(f"Note: {caution}", "yellow")
    if whole:
        _print_whole(whole)


def _print_answers(answers: list[str]) -> None:
    for answer in answers:
        conclusion, *sentences = answer.split("\n")
        say(f"\n{conclusion}", "bold")
        for sentence in sentences:
            say(sentence)


def _print_whole(whole: Whole) -> None:
    say("")
    for line in whole.lines:
        say(line, "" if line in whole.details else "bold")
    for caveat in whole.caveats:
        say(f"Note: {caveat.rstrip('.')}.", "yellow")


def _rows(summary: pd.DataFrame, points: pd.DataFrame) -> pd.DataFrame:
    """Repeats share a row, whose figures are those of the answer."""
    keys = ["point", "label", "profiler"]
    named = summary.groupby(keys, sort=False, dropna=False).agg(
        run=("run", lambda runs: runs.iloc[0] + f" x{len(runs)}" * (len(runs) > 1)),
        status=("status", lambda statuses: "/".join(statuses.unique())),
    )
    return named.reset_index().merge(points, on=keys)


def _table(summary: pd.DataFrame, width: int) -> Table:
    texts = {"run": list(summary["run"]), "status": list(summary["status"])}
    shown = {name: column for name, column in columns.of("summary").items() if column.terminal and name in summary}
    figures = {
        column.terminal[1]: [_cell(column, value) for value in summary[name]]
        for name, column in sorted(shown.items(), key=lambda item: item[1].terminal)
        if summary[name].notna().any()
    }
    if cells := figures.get(columns.every()["tensor_core_pct"].terminal[1]):
        for row, unknown in enumerate(summary.get("tensor_core_unknown_pct", ())):
            if cells[row] and unknown >= 1:
                cells[row] += f" ({unknown:.0f} unknown)"
    finding = {"first finding": list(summary["finding"])} if summary["finding"].any() else {}

    def needed() -> int:
        every = texts | figures | finding
        return sum(max(map(len, [*heading.split(), *cells])) + 2 for heading, cells in every.items())

    while needed() > width and len(figures) > 3:
        figures.popitem()
    if needed() > width:
        finding = {}
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading, cells in (texts | figures | finding).items():
        least = None if heading == "run" else max(map(len, [*heading.split(), *cells]))
        justify: Any = "right" if heading in figures else "left"
        table.add_column(
            heading.replace(" ", "\n", 1) if heading in figures else heading,
            justify=justify,
            overflow="fold",
            min_width=least,
        )
    for run, status, *cells in zip(*(texts | figures | finding).values(), strict=True):
        table.add_row(plain(run), plain(status, _STATUS_STYLES.get(status, "red")), *map(plain, cells))
    return table


def _cell(column: columns.Column, value: float) -> str:
    if pd.isna(value):
        return ""
    if own_format := column.terminal[2:]:
        return format(value, own_format[0])
    if column.unit == "%":
        return percent(value)
    return f"{value:.0f}" if column.type == "integer" else number(value)


def _first_fixes(fixes: list[dict[str, Any]]) -> list[str]:
    """Each kind once, with the evidence of the setting that has the most to gain."""
    kinds: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for fix in sorted(fixes, key=urgency):
        kinds.setdefault((fix["id"], fix.get("title", "")), []).append(fix)
    lines = []
    for (name, title), (worst, *others) in kinds.items():
        also = listed((f"{other['run']}{_saving(other)}" for other in others), "; ", _MOST_NOTES)
        overhead = worst["overhead_pct"] or 0
        said = [
            f"{worst['run']}: {title or name}{_saving(worst)}",
            worst["evidence"],
            notice("heavy_overhead", overhead_pct=overhead) if overhead >= _HEAVY_PCT else "",
            worst.get("lines") and f"At {worst['lines']}",
            worst["advice"],
            worst["follow_up"] and f"To test it:\n{textwrap.indent(worst['follow_up'], ' ' * 6)}",
            also and f"Also first in {also}.",
        ]
        lines.append("\n    ".join(filter(None, said)))
    return lines


def _saving(fix: dict[str, Any]) -> str:
    if fix["saving_pct"] is None:
        return ""
    doubt = f" (from only {count(fix['few_steps'], 'step')})" if fix["few_steps"] else ""
    return f", saves up to {percent(fix['saving_pct'])}%{doubt}"


def _by_text(notes: Iterable[tuple[str, str]]) -> list[str]:
    runs: dict[str, list[str]] = {}
    for run, text in notes:
        runs.setdefault(text, []).append(run)
    return [f"{listed(names)}: {text}" for text, names in runs.items()]


def _section(title: str, style: str, lines: list[str], most: int | None = None) -> None:
    if not lines:
        return
    say(f"\n{title}", style)
    for line in lines[:most]:
        say(f"  {line}")
    if most is not None and len(lines) > most:
        say(f"  and {len(lines) - most} more, in summary.csv")
