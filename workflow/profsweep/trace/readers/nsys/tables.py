"""The tables of an Nsight Systems export, read the same way from SQLite and HDF5."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

import apsw
import h5py
import numpy as np

from profsweep.trace.model import Array
from profsweep.workers import in_threads

CHUNK_ROWS = 1 << 16
SEPARATOR = "\x1f"
Chunk = dict[str, Any]


class Tables(Protocol):
    """An absent table has no rows. An absent column, or a NULL, is 0 or empty text: HDF5 cannot tell them apart."""

    def names(self) -> set[str]: ...

    def columns(self, table: str) -> list[str]: ...

    def rows(self, table: str) -> list[dict[str, Any]]:
        """All of a small table."""

    def chunks(self, table: str, columns: Sequence[str], text: str = "") -> Iterator[Chunk]:
        """Integer columns as arrays, and the column `text` as one string parted by SEPARATOR.

        A column may be a product, such as `gridX*gridY`. SQLite gives that sooner than it gives the factors.
        """

    def strings(self, ids: Sequence[int]) -> dict[int, str]:
        """Only these entries of StringIds, which also holds the program's environment and output."""

    def close(self) -> None: ...


def _text(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _factors(column: str) -> list[str]:
    return column.split("*")


def _lenient(column: str) -> str:
    """SQL that gives text as bytes, since a program's names need not be UTF-8."""
    return f"iif(typeof({column}) = 'text', CAST({column} AS BLOB), {column})"


class SqliteTables:
    """APSW brings its own build of SQLite, which reads these tables twice as fast as that of a Linux distribution."""

    def __init__(self, path: Path) -> None:
        # `immutable` keeps SQLite from locking the file or writing a journal beside it.
        self._uri = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
        self._database = self._connect()
        self._names = {name for (name,) in self._query("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def _connect(self) -> apsw.Connection:
        return apsw.Connection(self._uri, apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI | apsw.SQLITE_OPEN_NOMUTEX)

    def _query(self, sql: str, *values: int) -> list[Any]:
        return [tuple(map(_text, row)) for row in self._database.execute(sql, values)]

    def columns(self, table: str) -> list[str]:
        return [row[1] for row in self._query(f"PRAGMA table_info({table})")]

    def names(self) -> set[str]:
        return self._names

    def rows(self, table: str) -> list[dict[str, Any]]:
        if table not in self._names:
            return []
        columns = self.columns(table)
        selected = ", ".join(_lenient(f"[{column}]") for column in columns)
        return [dict(zip(columns, row, strict=True)) for row in self._query(f"SELECT {selected} FROM {table}")]

    def chunks(self, table: str, columns: Sequence[str], text: str = "") -> Iterator[Chunk]:
        if table not in self._names:
            return
        known = self.columns(table)
        present = [column for column in columns if set(_factors(column)) <= set(known)]
        # SQLite joins each column into one string without holding Python's lock, and NumPy parses that. It is
        # several times faster than making a Python object of each value.
        values = ("*".join(f"[{factor}]" for factor in _factors(column)) for column in present)
        selected = ["count(*)", *(f"group_concat(ifnull({value}, 0))" for value in values)]
        if text:
            cell = f"replace(ifnull([{text}], ''), char(31), ' ')" if text in known else "''"
            selected.append(f"CAST(group_concat({cell}, char(31)) AS BLOB)")
        sql = f"SELECT {', '.join(selected)} FROM {table} WHERE rowid BETWEEN ? AND ?"

        def fetch(row_ids: tuple[int, int]) -> Chunk:
            with closing(self._connect()) as own:  # threads cannot share one
                rows, *cells = own.execute(sql, row_ids).get
            chunk: Chunk = {text: _text(cells.pop() or "")} if text else {}
            chunk |= {
                column: np.fromstring(cell, np.int64, sep=",") for column, cell in zip(present, cells, strict=True)
            }
            if any(len(chunk[column]) != rows for column in present):
                raise ValueError(f"{table} holds something other than integers")
            return {column: np.zeros(rows, np.int64) for column in columns if column not in present} | chunk

        yield from in_threads(fetch, self._stretches(table))

    def _stretches(self, table: str) -> Iterator[tuple[int, int]]:
        """The first and the last row id of each chunk."""
        last = -(2**63)
        while (first := self._query(f"SELECT min(rowid) FROM {table} WHERE rowid > ?", last)[0][0]) is not None:
            last = min(first + CHUNK_ROWS - 1, 2**63 - 1)
            yield first, last

    def strings(self, ids: Sequence[int]) -> dict[int, str]:
        if "StringIds" not in self._names:
            return {}
        return dict(
            self._query(f"SELECT id, {_lenient('value')} FROM StringIds WHERE id IN ({','.join(map(str, ids))})")
        )

    def close(self) -> None:
        self._database.close()


class Hdf5Tables:
    def __init__(self, path: Path) -> None:
        self._file = h5py.File(path, "r", locking=False)

    def names(self) -> set[str]:
        return set(self._file)

    def columns(self, table: str) -> list[str]:
        return list(self._file[table].dtype.names or ()) if table in self._file else []

    def rows(self, table: str) -> list[dict[str, Any]]:
        if table not in self._file:
            return []
        records = self._file[table][:]
        return [dict(zip(records.dtype.names, map(_text, row), strict=True)) for row in records.tolist()]

    def chunks(self, table: str, columns: Sequence[str], text: str = "") -> Iterator[Chunk]:
        if table not in self._file:
            return
        dataset = self._file[table]
        stored = {text, *(factor for column in columns for factor in _factors(column))}
        present = [name for name in self.columns(table) if name in stored]
        for first in range(0, len(dataset), CHUNK_ROWS):
            records = dataset.fields(present)[first : first + CHUNK_ROWS]
            values = {
                name: records[name].astype(np.int64) if name in present else np.zeros(len(records), np.int64)
                for name in stored - {text}
            }
            chunk: Chunk = {column: math.prod(values[factor] for factor in _factors(column)) for column in columns}
            if text:
                cells = records[text].tolist() if text in present else [b""] * len(records)
                chunk[text] = _text(b"\x1f".join(cell.replace(b"\x1f", b" ") for cell in cells))
            yield chunk

    def strings(self, ids: Sequence[int]) -> dict[int, str]:
        if "StringIds" not in self._file:
            return {}
        records = self._file["StringIds"][:]
        wanted: Array = records[np.isin(records["id"], ids)]
        return {int(key): _text(value) for key, value in zip(wanted["id"], wanted["value"], strict=True)}

    def close(self) -> None:
        self._file.close()
