"""Searches the profilers' own reports for credentials. They cannot be redacted, only left out."""

import gzip
import shutil
import sqlite3
import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from profsweep.results.redaction.redactor import Redactor

NSYS_SUFFIXES = (".nsys-rep", ".qdrep")
# Those that hold text. Leaving out the events makes the export quick.
_TABLES = ("StringIds", "META_DATA_CAPTURE", "TARGET_INFO_SYSTEM_ENV", "DIAGNOSTIC_EVENT", "NVTX_EVENTS")
_BLOCK_BYTES = 8 << 20
# Blocks overlap, so that a credential and its name are together in one of them.
_OVERLAP_BYTES = 8 << 10


def may_hold_credential(report: Path, redactor: Redactor) -> bool:
    try:
        return any(redactor.finds(text.decode(errors="replace").replace("\0", "\n")) for text in _texts(report))
    except (EOFError, zlib.error, gzip.BadGzipFile):
        return True


def _texts(report: Path) -> Iterator[bytes]:
    if report.suffix in NSYS_SUFFIXES and (nsys := shutil.which("nsys")):
        yield from nsys_texts(report, nsys)
    with report.open("rb") as file:
        is_packed = file.read(2) == b"\x1f\x8b"
    with gzip.open(report) if is_packed else report.open("rb") as content:
        end = b""
        while block := content.read(_BLOCK_BYTES):
            yield end + block
            end = block[-_OVERLAP_BYTES:]


def nsys_texts(report: Path, nsys: str, scratch: Path | None = None) -> Iterator[bytes]:
    """From its SQLite export, since an HDF5 export can hide some. None if it cannot be exported."""
    with tempfile.TemporaryDirectory(prefix=".nsys-scan-", dir=scratch) as folder:
        export = Path(folder, "export.sqlite")
        for choice in ([f"--tables={','.join(_TABLES)}"], []):  # older versions export all or nothing
            command = [nsys, "export", "--type=sqlite", f"--output={export}", *choice, str(report)]
            if subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0:
                break
        else:
            return  # reading the trace has failed too, and says why
        with closing(sqlite3.connect(export)) as database:
            database.text_factory = bytes
            for table in _TABLES:
                columns = database.execute(f"PRAGMA table_info({table})").fetchall()
                for column in (column[1].decode() for column in columns if column[2] == b"TEXT"):
                    rows = database.execute(f'SELECT DISTINCT "{column}" FROM {table} WHERE "{column}" NOT NULL')
                    while batch := rows.fetchmany(10_000):
                        yield b"\0".join(text for (text,) in batch)
