"""The folder of a watched job, and what it keeps of Slurm's word."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path

from profsweep.errors import ProfsweepError
from profsweep.probe.watching.protocol import MARK_FILE, RECORDS
from profsweep.results.files import read_record, write_record

SUBMITTED, SLURM_FILE = "submitted", "slurm.json"
ANALYSED = ("hours.csv", "events.csv", "starts.csv", "course.csv", "findings.csv", "report.html")
"""What `analyze` writes."""
NOT_WATCHED = "`job` chooses among the jobs in a folder of `profsweep watch`, and this is no such folder."


@dataclass(frozen=True)
class SlurmRun:
    """One time that Slurm has started a job, or is yet to."""

    job: str
    state: str
    began_unix: float | None = None
    ended_unix: float | None = None
    limit_s: float | None = None
    memory_mb: float | None = None
    """For each node."""
    reason: str = ""
    """Why it waits."""


def is_watched(folder: Path) -> bool:
    return (folder / MARK_FILE).is_file()


def refuse_if_taken(folder: Path) -> None:
    """Each rank of a job may be asking, and marking the folder, at the same moment."""
    if folder.exists() and not folder.is_dir():
        raise ProfsweepError(f"{folder} is a file. The output is a folder: choose another name.")
    taken = [name for name in (RECORDS, SUBMITTED, SLURM_FILE, *ANALYSED) if os.path.lexists(folder / name)]
    if os.path.lexists(folder / MARK_FILE):
        started_in(folder)
    elif taken:
        raise ProfsweepError(f"{folder} already has a {taken[0]} that is not a watched job's. Choose another folder.")


def mark(folder: Path, started_from: Path) -> None:
    if not is_watched(folder):
        write_record(folder / MARK_FILE, {"started_in": str(started_from)})


def started_in(folder: Path) -> Path:
    """Where `watch` was first run."""
    return Path(read_record(folder / MARK_FILE).get("started_in", folder))


def kept_runs(folder: Path) -> list[SlurmRun]:
    path = folder / SLURM_FILE
    return [SlurmRun(**run) for run in read_record(path)["runs"]] if path.is_file() else []


def keep_runs(folder: Path, runs: list[SlurmRun]) -> None:
    write_record(folder / SLURM_FILE, {"runs": list(map(asdict, runs))})
