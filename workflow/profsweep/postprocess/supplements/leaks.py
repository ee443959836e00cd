"""Looks for credentials in the SQLite export of a run's nsys reports. An HDF5 export can hide some."""

import json
import os
import re
import sqlite3
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path

from profsweep.analysis.result import Analysis
from profsweep.capture.credentials import searchable
from profsweep.postprocess.supplements import Context
from profsweep.results.notices import notice

# Those that hold text. Leaving out the events makes the export quick.
_TABLES = ("StringIds", "META_DATA_CAPTURE", "TARGET_INFO_SYSTEM_ENV", "DIAGNOSTIC_EVENT", "NVTX_EVENTS")


def add(analysis: Analysis, files: list[Path], context: Context) -> None:
    """Sets `leaked_secrets` in the system facts."""
    if not context.capture:
        return
    try:
        account = json.loads((context.capture / "capture.json").read_bytes())
    except (OSError, ValueError):
        return
    # Reports are searched once. Later they may be gone, and so may the credentials from this shell.
    if "system" in context.earlier:
        leaked = context.earlier["system"].get("leaked_secrets", [])
    else:
        names = account.get("hidden_variables", [])
        leaked = find_leaks(context.capture, names, context.tools.nsys, context.tools.scratch)
    if leaked:
        analysis.system["leaked_secrets"] = leaked
    if unreported := set(leaked) - set(account.get("leaked_secrets", ())):
        analysis.warnings.append(notice("leak_in_nsys_report", names=sorted(unreported)))


def find_leaks(folder: Path, names: Collection[str], nsys: str, scratch: Path | None = None) -> list[str]:
    """Those of the variables `names` that a report gives away. Their values are stored nowhere of ours."""
    if not names:
        return []
    values = searchable({name: os.environ.get(name, "") for name in names})
    # One that was set in the job's own set-up is not known here, but shows as an assignment that was not blotted out.
    assigned = re.compile(rb"(?<!\w)(%b)=[^\0\s*]{8,}(?![^\0\s])" % b"|".join(re.escape(n.encode()) for n in names))
    leaked: set[str] = set()
    for report in (path for path in sorted(folder.glob("raw/*")) if path.suffix in (".nsys-rep", ".qdrep")):
        for text in _texts(report, nsys, scratch):
            leaked.update(name for name, value in values.items() if value in text)
            leaked.update(name.decode() for name in assigned.findall(text))
    return sorted(leaked)


def _texts(report: Path, nsys: str, scratch: Path | None) -> Iterator[bytes]:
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
