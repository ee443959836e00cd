"""`bundle`: one archive of a results folder, to take home."""

import getpass
import os
import shlex
import socket
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from profsweep.errors import ProfsweepError
from profsweep.results import analysed
from profsweep.results.files import replacing
from profsweep.results.layout import Results, find, latest, stored
from profsweep.results.record import StudyRecord


class Bundle(TypedDict):
    archive: Path
    withheld: dict[str, str]
    """For each run whose raw reports or log were left out, the reason."""
    copy_command: str


def bundle(
    results: str | os.PathLike[str] = ".", out: str | os.PathLike[str] | None = None, *, raw: bool = False
) -> Bundle:
    """Pack the report, tables, scripts and logs into a .tar.gz; with `raw`, the profilers' own reports too.

    What the program itself wrote is never packed, nor a raw report or log in which a credential was found.
    """
    found = find(Path(results))
    study = StudyRecord.load(found.folder)
    top = f"{found.folder.parent.name}-{found.folder.name}".lstrip("-")
    archive = Path(out or f"{top}.tar.gz").absolute()
    if archive.is_dir():
        archive /= f"{top}.tar.gz"
    if not archive.name.endswith((".tar.gz", ".tgz")):
        raise ProfsweepError(f"{archive}: the archive's name must end in .tar.gz.")

    withheld: dict[str, str] = {}
    names = ("report.html", "summary.csv", "points.csv", "selftest.csv", "tuning*.*", "tuned.yaml", study.FILE)
    files = [path for name in names for path in sorted(found.folder.glob(name))]
    for run in study.runs:
        files += _run_files(found, run, raw, withheld)
    with replacing(archive) as scratch, tarfile.open(scratch, "w:gz", compresslevel=3) as tar:
        for path in files:
            tar.add(path, f"{top}/{path.relative_to(found.folder)}", recursive=False)
    source = f"{getpass.getuser()}@{socket.getfqdn()}:{archive}"
    return Bundle(archive=archive, withheld=withheld, copy_command=f"scp {shlex.quote(source)} .")


def _run_files(results: Results, run: str, raw: bool, withheld: dict[str, str]) -> Iterator[Path]:
    for folder in dict.fromkeys([results.run(run), latest(results.run(run))]):
        if not (record := stored(folder)):
            continue
        analysis = analysed.last(folder)
        system = analysis.get("system", {})
        leaked = sorted({*record.leaked_secrets, *system.get("leaked_secrets", [])})
        reports = sorted(folder.glob("raw/**/*")) if raw else []
        if leaked:
            withheld[run] = f"its log and raw reports may hold {', '.join(leaked)}"
        elif reports and not analysis:
            # A compressed report can only be searched through its export, which is part of the analysis.
            withheld[run] = "its raw reports have not been searched for credentials, since it was not analysed"
        for path in [*sorted(folder.iterdir()), *([] if leaked or not analysis else reports)]:
            flagged = leaked and (path.name == "job.log" or path.suffix == ".h5")
            if path.is_file() and not path.is_symlink() and not path.name.startswith(".") and not flagged:
                yield path
