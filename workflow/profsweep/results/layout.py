"""Where things are in a results folder."""

from dataclasses import dataclass, replace
from pathlib import Path

from profsweep import __version__
from profsweep.errors import ProfsweepError
from profsweep.results.record import RunRecord, StudyRecord

LATEST_ATTEMPT = "latest-attempt"
"""Inside a run's folder: a newer try that is pending or has failed, while the folder keeps the last good capture."""


@dataclass(frozen=True)
class Results:
    folder: Path

    def run(self, name: str) -> Path:
        return self.folder / "runs" / name

    @property
    def state(self) -> Path:
        """The controller's own files."""
        return self.folder / ".profsweep"

    @property
    def runtime(self) -> Path:
        """A copy of the code that runs inside jobs, so that the training environment needs nothing of ours."""
        # Each release has its own, so that the job.sh of an earlier capture still runs by hand.
        return self.state / "runtime" / __version__ / "profsweep"

    @property
    def attempts(self) -> Path:
        """A folder for each capture that is under way."""
        return self.state / "attempts"

    @property
    def work(self) -> Path:
        """A folder for each invocation."""
        return self.state / "work"

    @property
    def trash(self) -> Path:
        return self.state / "trash"

    @property
    def before(self) -> Path:
        """A results folder of the runs as they were before the program's last edit."""
        return self.folder / "before"

    def previous(self, name: str) -> Path:
        """A run's replaced capture, until the new one has been analysed."""
        return self.state / "previous" / name


def find(place: Path) -> Results:
    """The results folder that `place` is, or that the study in `place` has."""
    for folder in (place, place / "results"):
        if (folder / StudyRecord.FILE).is_file():
            return Results(folder.resolve())
    raise ProfsweepError(f"There are no results in {place.absolute()}. Name a results folder, or run the study first.")


def stored(folder: Path) -> RunRecord | None:
    return RunRecord.load(folder) if (folder / RunRecord.FILE).exists() else None


def latest(folder: Path) -> Path:
    """The part of a run's folder that tells how the run stands now."""
    return folder / LATEST_ATTEMPT if (folder / LATEST_ATTEMPT / RunRecord.FILE).exists() else folder


def standing(folder: Path) -> RunRecord | None:
    """How a run stands now. A capture that could not be analysed counts as failed."""
    record = stored(latest(folder))
    return replace(record, status="failed", error=record.analysis_error) if record and record.analysis_error else record
