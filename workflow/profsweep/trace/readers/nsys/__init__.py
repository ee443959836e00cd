"""Nsight Systems: reports through `nsys export`, and SQLite and HDF5 exports as they are."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import apsw

from profsweep.errors import ProfsweepError
from profsweep.trace import store
from profsweep.trace.model import Trace
from profsweep.trace.readers import Tools
from profsweep.trace.readers.nsys.events import KERNELS, Events
from profsweep.trace.readers.nsys.export import exported
from profsweep.trace.readers.nsys.tables import Hdf5Tables, SqliteTables, Tables

FORMAT = "an Nsight Systems report or export"
SUFFIXES = (".nsys-rep", ".qdrep", ".qdstrm", ".sqlite")
# The earlier of these is quicker to read, or needs no nsys.
FORMS = (".h5", ".hdf5", ".sqlite", ".sqlite3", ".nsys-rep", ".qdrep", ".qdstrm")

_REPORT, _SQLITE = b"NVIDIA Tegra Profiler Report", b"SQLite format 3\0"
_KNOWN_TABLES = {"StringIds", "NVTX_EVENTS", KERNELS, "META_DATA_EXPORT", "EXPORT_META_DATA"}


def recognises(path: Path, alone: bool) -> bool:
    if _is_report(path):
        return True
    if not _head(path).startswith((_SQLITE, store.HDF5)) or store.is_store(path):
        return False
    if alone:
        return True
    try:
        with closing(_open(path)) as tables:
            return bool(tables.names() & _KNOWN_TABLES)
    except (OSError, apsw.Error):
        return path.name.endswith(SUFFIXES)


def read(path: Path, tools: Tools) -> Iterator[Trace]:
    if _is_report(path):
        with exported(path, tools) as export:
            traces = _read_export(export, path)
    else:
        traces = _read_export(path, path)
    while traces:
        yield traces.pop(0)


def _is_report(path: Path) -> bool:
    return _head(path).startswith(_REPORT) or path.suffix == ".qdstrm"


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(32)


def _open(path: Path) -> Tables:
    return SqliteTables(path) if _head(path).startswith(_SQLITE) else Hdf5Tables(path)


def _read_export(export: Path, source: Path) -> list[Trace]:
    try:
        with closing(_open(export)) as tables:
            if not tables.names() & _KNOWN_TABLES:
                raise ProfsweepError(f"{source} is a database, but not an export of Nsight Systems.")
            return Events(tables).read()
    except (apsw.Error, OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        # h5py raises any of the last four for a broken file, and so does a row with a field missing or mistyped.
        said = str(error).partition("\n")[0]
        raise ProfsweepError(f"{source} is truncated or damaged ({said}). Copy or export it again.") from error
