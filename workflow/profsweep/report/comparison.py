"""A comparison as plain data, as Markdown and for the terminal."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from rich import box
from rich.table import Table

from profsweep.analysis.compare.explain import CAUSE_WORDS, Moved, main_cause
from profsweep.analysis.compare.setting import Compared
from profsweep.report.console import console, plain
from profsweep.results.notices import Notice
from profsweep.wording import listed, milliseconds, number, shortened

_VERDICT_STYLES = {"slower": "bold red", "faster": "bold green"}
_ONLY_SPEED = "It compares speed alone, and does not check that the training is the same."


@dataclass(frozen=True)
class Comparison:
    """What changed from one side to the other, for each point that both have."""

    base: str
    new: str
    fail_over_pct: float | None
    regression: bool
    """Whether any point is slower by `fail_over_pct` or more, and beyond noise, or has failed."""
    points: list[Compared]
    warnings: list[Notice]
    """About the comparison as a whole. Each point has its own too."""
    failed: dict[str, str]
    """The new side's runs that gave no result, with their causes. Those that the base fails at too are left out."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_markdown(self) -> str:
        blocks = [f"## {_escaped(self.base)} → {_escaped(self.new)}", _gate(self) and f"**{_escaped(_gate(self))}**"]
        blocks += [f"> {_escaped(line)}" for line in (*_failures(self), *self.warnings)]
        for point in self.points:
            blocks += [f"### {_escaped(point.point)}" if len(self.points) > 1 else "", _headline(point)]
            for heading, rows in _tables(point):
                lines = [[heading, "Base, ms", "New, ms", "Change, ms"], ["---", "--:", "--:", "--:"]]
                lines += [[_escaped(name), *figures] for name, *figures in rows]
                blocks.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
            blocks += [f"> {_escaped(warning)}" for warning in point.warnings]
        return "\n\n".join(filter(None, blocks)) + "\n"


def print_comparison(comparison: Comparison) -> None:
    out = console()
    out.print(plain(f"base  {comparison.base}\nnew   {comparison.new}"), soft_wrap=True)
    for point in comparison.points:
        name = f"{point.point}: " if len(comparison.points) > 1 else ""
        out.print(plain(f"\n{name}{_headline(point)}", _VERDICT_STYLES.get(point.verdict, "bold")), soft_wrap=True)
        # In a long sweep, the tables of points that did not move would bury those that did.
        for heading, rows in _tables(point) if len(comparison.points) == 1 or point.verdict in _VERDICT_STYLES else ():
            table = Table(box=box.SIMPLE_HEAD, show_edge=False)
            table.add_column(heading, overflow="fold")
            for figure in ("base ms", "new ms", "change ms"):
                table.add_column(figure, justify="right", no_wrap=True)
            for row in rows:
                table.add_row(*map(plain, row))
            out.print()
            out.print(table)
    out.print()
    notes: dict[Notice, list[str]] = {warning: [] for warning in comparison.warnings}
    for point in comparison.points:
        for warning in point.warnings:
            notes.setdefault(warning, []).append(point.point)
    for warning, names in notes.items():
        where = f"{listed(names)}: " if 0 < len(names) < len(comparison.points) else ""
        out.print(plain(f"Warning: {where}{warning}", "yellow"), soft_wrap=True)
    for line in _failures(comparison):
        out.print(plain(line, "red"), soft_wrap=True)
    if gate := _gate(comparison):
        out.print(plain(gate, "bold red" if comparison.regression else "bold"), soft_wrap=True)


def _headline(point: Compared) -> str:
    what = {"step": "Mean step time", "window": "The window", "kernels": "The measured kernels' time"}[point.measure]
    text = f"{what} went from {milliseconds(point.base_ms)} to {milliseconds(point.new_ms)}: {point.change_pct:+.1f}%"
    if point.interval_over:
        text += (
            f" ({point.confidence_pct:g}% interval {point.low_pct:+.1f}% to {point.high_pct:+.1f}%, "
            f"over {point.interval_over})"
        )
    agrees = sum(cause.change_ms for cause in point.causes) * point.change_pct > 0
    cause = main_cause(point.causes) if agrees and point.verdict != "within noise" else ""
    return f"{text}, {point.verdict}. {cause}".strip()


def _gate(comparison: Comparison) -> str:
    if comparison.fail_over_pct is None:
        return ""
    limit = f"by {comparison.fail_over_pct:g}% or more, beyond noise"
    causes = [f"{listed(comparison.failed)} gave no result"] if comparison.failed else []
    if slower := [point.point for point in comparison.points if point.regression]:
        causes.append(f"slower {limit}: {listed(slower)}" if len(comparison.points) > 1 else f"slower {limit}")
    if causes:
        return f"Gate tripped: {'; '.join(causes)}."
    if all(point.interval_over is None for point in comparison.points):
        return f"Gate not tripped: the noise is unknown. {_ONLY_SPEED}"
    differs = any(warning.id == "work_differs" for point in comparison.points for warning in point.warnings)
    return f"Gate passed: nothing is slower {limit}. {'But the work differs. ' if differs else ''}{_ONLY_SPEED}"


def _failures(comparison: Comparison) -> list[str]:
    return [f"Failed: {run}: {cause}" for run, cause in comparison.failed.items()]


def _tables(point: Compared) -> Iterator[tuple[str, list[list[str]]]]:
    def row(name: str, move: Moved) -> list[str]:
        return [
            name,
            _figure(move.base_ms),
            _figure(move.new_ms),
            f"{'+' * (move.change_ms >= 0.0005)}{_figure(move.change_ms)}",
        ]

    if len(point.causes) > 1:
        yield "Cause", [row(CAUSE_WORDS[move.name], move) for move in point.causes]
    for heading, moves in (("Phase", point.phases), ("Operator", point.operators), ("Kernel", point.kernels)):
        if moves:
            yield heading, [row(shortened(move.name.removeprefix("void "), 90), move) for move in moves]


def _figure(ms: float) -> str:
    return number(round(ms, 3) + 0.0)


def _escaped(text: str) -> str:
    """Markdown, HTML, maths and mentions in a name stay text."""
    return re.sub(r"([\\`*_\[\]<>|&~$@#!])", r"\\\1", re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text))
