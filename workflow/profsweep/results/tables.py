"""CSV tables that are safe to open in a spreadsheet and read back unchanged."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from profsweep.errors import ProfsweepError
from profsweep.results import columns
from profsweep.results.files import replacing

# A spreadsheet runs a cell that starts like this; an apostrophe in front makes it text. Apostrophes that were
# already there get one more, so that reading can always take exactly one away.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_table(path: Path, table: pd.DataFrame) -> None:
    safe = _with_text_changed(table, _guard).rename(columns=lambda name: _guard(str(name)))
    with replacing(path) as scratch:
        # With CRLF as the line ending, a lone carriage return in a cell is quoted too.
        safe.to_csv(scratch, index=False, lineterminator="\r\n", encoding="utf-8", errors="backslashreplace")


def read_table(path: Path) -> pd.DataFrame:
    """Only an empty cell is missing, and names and parameters stay text: `08` and `NA` come back as typed."""
    try:
        text = {name: str for name in pd.read_csv(path, nrows=0).columns if columns.is_text(path.stem, name)}
        table = pd.read_csv(path, dtype=text, keep_default_na=False, na_values=[""], low_memory=False)
    except ValueError as error:
        raise ProfsweepError(f"{path} is not a table that profsweep wrote: {error}") from error
    return _with_text_changed(table, _unguard).rename(columns=_unguard)


def _guard(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _with_text_changed(table: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    changed = {}
    for name, column in table.items():
        if pd.api.types.is_numeric_dtype(column):
            continue
        swaps = {cell: new for cell in column.unique() if isinstance(cell, str) and (new := change(cell)) != cell}
        if swaps:
            cells = column.astype(object)
            changed[str(name)] = cells.map(swaps).where(cells.isin(swaps), cells)
    return table.assign(**changed) if changed else table
