"""`bundle`: one archive of a results folder, to take home."""

import getpass
import os
import shlex
import socket
import tarfile
import tempfile
from pathlib import Path
from typing import TypedDict

from profsweep.errors import ProfsweepError
from profsweep.postprocess.shareable import Shareable
from profsweep.results.files import replacing
from profsweep.results.layout import find
from profsweep.results.record import StudyRecord


class Bundle(TypedDict):
    archive: Path
    withheld: dict[str, str]
    """For each run whose raw reports or log were left out, the reason."""
    redacted: list[str]
    """The files whose copies in the archive have `***` in place of a credential."""
    copy_command: str


def bundle(
    results: str | os.PathLike[str] = ".", out: str | os.PathLike[str] | None = None, *, raw: bool = False
) -> Bundle:
    """Pack the report, tables, scripts and logs into a .tar.gz; with `raw`, the profilers' own reports too.

    Credentials are redacted in the archive's copies. A file that may hold one and cannot be redacted is left out, and
    so is all that the program itself wrote.
    """
    found = find(Path(results))
    study = StudyRecord.load(found.folder)
    top = f"{found.folder.parent.name}-{found.folder.name}".lstrip("-")
    archive = Path(out or f"{top}.tar.gz").absolute()
    if archive.is_dir():
        archive /= f"{top}.tar.gz"
    if not archive.name.endswith((".tar.gz", ".tgz")):
        raise ProfsweepError(f"{archive}: the archive's name must end in .tar.gz.")

    with replacing(archive) as scratch, tempfile.TemporaryDirectory(prefix=".bundle-", dir=archive.parent) as copies:
        shareable = Shareable(found, Path(copies))
        shareable.gather(study, raw)
        with tarfile.open(scratch, "w:gz", compresslevel=3) as tar:
            for name, path in shareable.files.items():
                tar.add(path, f"{top}/{name}", recursive=False)
    source = f"{getpass.getuser()}@{socket.getfqdn()}:{archive}"
    return Bundle(
        archive=archive,
        withheld={run: "; ".join(reasons) for run, reasons in shareable.withheld.items()},
        redacted=shareable.redacted,
        copy_command=f"scp {shlex.quote(source)} .",
    )
