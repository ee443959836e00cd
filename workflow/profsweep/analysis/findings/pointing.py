"""How a finding points at the user's code, flags and configs."""

from collections.abc import Iterable

import pandas as pd

from profsweep.analysis.findings.finding import MOST_LINES, named
from profsweep.analysis.result import Analysis
from profsweep.analysis.source.source_lines import Line
from profsweep.probe import libraries
from profsweep.trace.readers.probe import Origin, Spot


def line_of(spot: Spot) -> Line:
    return Line(libraries.shown(spot.file), spot.line, spot.function)


def at(spots: Iterable[Spot]) -> str:
    """For `Finding.lines`."""
    return named(list(dict.fromkeys(line_of(spot) for spot in spots if spot.file))[:MOST_LINES])


def place(spot: Spot) -> str:
    return f"{libraries.shown(spot.file)}:{spot.line}"


def setting(origin: Origin | None, otherwise: str) -> str:
    """What the user must change."""
    if origin is None:
        return otherwise
    return f"{origin.name} in {origin.file}:{origin.line}" if origin.file else f"the program's option {origin.name}"


def add_named_lines(analysis: Analysis) -> None:
    """The table of lines gains the text of those that a finding names, and at which the steps spend no time."""
    if "lines" not in analysis.tables:
        return
    table, named_lines = analysis.tables["lines"], f"{', '.join(analysis.tables['findings']['lines'])}, "
    known = set(map(Line._make, table[list(Line._fields)].dropna().to_numpy()))
    texts = {line_of(spot): spot.text for record in analysis.records.values() for spot in record.spots()}
    rows = [
        {**line._asdict(), "text": text}
        for line, text in texts.items()
        if line not in known and f"{named([line])}, " in named_lines
    ]
    if rows:
        analysis.tables["lines"] = pd.concat([table, pd.DataFrame(rows).astype({"line": "Int64"})], ignore_index=True)
