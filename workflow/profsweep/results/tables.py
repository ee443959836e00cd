"""CSV tables that are safe to pass on and to open in a spreadsheet. Only credentials do not read back unchanged."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

import pandas as pd

from profsweep.errors import ProfsweepError
from profsweep.results import columns
from profsweep.results.files import replacing
from profsweep.results.redaction.learning import redactor_for
from profsweep.results.redaction.redactor import Redactor

# A spreadsheet runs a cell that starts like this; an apostrophe in front makes it text. Apostrophes that were
# already there get one more, so that reading can always take exactly one away.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_table(path: Path, table: pd.DataFrame, redactor: Redactor | None = None) -> None:
    """Without `redactor`, the credentials are those of the run or the study in whose folder `path` is."""
    if len(table):
        table = redact_table(table, redactor or redactor_for(path.parent))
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


def redact_table(table: pd.DataFrame, redactor: Redactor) -> pd.DataFrame:
    return _with_swaps(table, lambda name, texts: _redactions(name, texts, redactor))


def redact_rows(table: str, names: list[str], rows: list[list[str]], redactor: Redactor) -> list[list[str]]:
    """The same for cells that are all text. The columns that `table` is known to have figures in are not searched."""
    for place, name in enumerate(names):
        if name in columns.of(table) and not columns.is_text(table, name):
            continue
        if swaps := _redactions(name, {row[place] for row in rows if len(row) > place}, redactor):
            rows = [[swaps.get(cell, cell) if at == place else cell for at, cell in enumerate(row)] for row in rows]
    return rows


def _redactions(column: str, texts: Collection[str], redactor: Redactor) -> dict[str, str]:
    swaps = redactor.changes(texts)
    if column.startswith("param."):
        axis = column.removeprefix("param.")
        swaps |= {text: new for text in texts if (new := redactor.named(axis, text)) != text}
    return swaps


def _guard(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _with_text_changed(table: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    return _with_swaps(table, lambda _, texts: {text: new for text in texts if (new := change(text)) != text})


def _with_swaps(table: pd.DataFrame, swaps_for: Callable[[str, list[str]], dict[str, str]]) -> pd.DataFrame:
    """`swaps_for` gets each column's name and its distinct texts."""
    changed = {}
    for name, column in table.items():
        if pd.api.types.is_numeric_dtype(column):
            continue
        if swaps := swaps_for(str(name), [cell for cell in column.unique() if isinstance(cell, str)]):
            cells = column.astype(object)
            changed[str(name)] = cells.map(swaps).where(cells.isin(swaps), cells)
    return table.assign(**changed) if changed else table
