"""Turns a report of Nsight Systems into tables, with the user's own nsys."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from profsweep.errors import ProfsweepError
from profsweep.trace.readers import Tools

_OTHER_FORMS = (".qdrep", ".qdstrm")
_CAUSES = {
    "Report was created in Nsight Systems version": "it is from a newer version. Use the nsys that captured it",
    "magic number mismatch": "it is truncated. Copy or capture it again",
    "No space left": "the disk is full",
}


@contextmanager
def exported(report: Path, tools: Tools) -> Iterator[Path]:
    """An HDF5 export, or SQLite from an nsys that cannot write HDF5. It holds the environment, so it is not kept."""
    nsys = shutil.which(tools.nsys)
    if nsys is None:
        raise ProfsweepError(
            f"{report} is an Nsight Systems report, and reading it needs {tools.nsys}, which was not found. "
            "Put nsys on PATH, or run `nsys export --type sqlite` where it is installed and give that file."
        )
    with tempfile.TemporaryDirectory(prefix=".nsys-export-", dir=tools.scratch) as folder:
        # nsys goes by the suffix, and converts an old report into a new file beside it.
        link = Path(folder, "report").with_suffix(report.suffix if report.suffix in _OTHER_FORMS else ".nsys-rep")
        link.symlink_to(report.resolve())
        if link.suffix == ".qdstrm":
            link = _imported(link, report, Path(nsys))
        for kind, name in (("hdf", "export.h5"), ("sqlite", "export.sqlite")):
            said = _run(folder, Path(nsys), "export", f"--type={kind}", f"--output={name}", link.name)
            if said is None and Path(folder, name).is_file():
                yield Path(folder, name)
                return
            if cause := next((cause for sign, cause in _CAUSES.items() if sign in (said or "")), None):
                raise ProfsweepError(f"nsys cannot export {report}: {cause}.")
        raise ProfsweepError(f"nsys cannot export {report}, which may be truncated or damaged: {said or 'no output'}")


def _imported(link: Path, stream: Path, nsys: Path) -> Path:
    """A .qdstrm is what nsys leaves where it could not make the report at the end of a capture."""
    importer = next(_importers(nsys.absolute()), None) or shutil.which("QdstrmImporter")
    made = link.with_suffix(".nsys-rep")
    said = _run(link.parent, Path(importer), "-i", link.name, "-o", made.name) if importer else None
    if made.is_file():
        return made
    raise ProfsweepError(
        f"{stream} is an unfinished Nsight Systems capture. Convert it with a QdstrmImporter of the version that "
        f"captured it: {f'the one here says: {said}' if importer else 'there is none beside nsys.'}"
    )


def _importers(nsys: Path) -> Iterator[Path]:
    """Debian keeps it beside one of the links that lead to nsys."""
    if nsys.is_symlink():
        yield from _importers(nsys.parent.resolve() / nsys.readlink())
    yield from nsys.parent.resolve().parent.glob("*/QdstrmImporter")


def _run(folder: str | Path, program: Path, *arguments: str) -> str | None:
    """None if it succeeds, else what it said, on one line."""
    done = subprocess.run(
        [program.absolute(), *arguments], cwd=folder, input="", capture_output=True, text=True, errors="replace"
    )
    said = " ".join(re.sub(r"\[=*\d+% *\]|Processing \d+ events:", "", f"{done.stderr} {done.stdout}").split())
    return (said[:400] or f"exit status {done.returncode}") if done.returncode else None
