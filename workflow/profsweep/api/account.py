"""`status` and `analyze` for the folder of a watched job."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from profsweep.analysis.watched.account import Account
from profsweep.analysis.watched.story import put_together
from profsweep.engine import accounting
from profsweep.errors import ProfsweepError
from profsweep.postprocess.predictions import find_prediction
from profsweep.report.watched_page import write_watched_page
from profsweep.results import watched
from profsweep.results.notices import Notice
from profsweep.results.redaction.learning import redactor_for
from profsweep.results.tables import redact_table, write_table
from profsweep.trace.watched import read_watched
from profsweep.wording import listed

_STATUS = ["slurm_job", "elapsed_s", "steps", "steps_left", "step_ms", "step_before_ms", "left_s"]


@dataclass(frozen=True, eq=False)
class Accounted:
    """A watched job. The tables are those of the same names in `folder`."""

    folder: Path
    answer: list[str]
    warnings: list[Notice]
    hours: pd.DataFrame = field(repr=False)
    events: pd.DataFrame = field(repr=False)
    starts: pd.DataFrame = field(repr=False)
    course: pd.DataFrame = field(repr=False)
    findings: pd.DataFrame = field(repr=False)
    prediction: pd.DataFrame | None = field(repr=False)
    """Each `figure` that a study has `predicted`, with what `happened`. None if no study has measured the program."""

    @property
    def report(self) -> Path:
        return self.folder / "report.html"


def status_of(folder: Path, job: str = "") -> pd.DataFrame:
    standing = _account(folder, job).standing
    said = {"answer": standing.sentences, "warnings": list(standing.warnings)}
    return pd.DataFrame([{"state": standing.state, **dict.fromkeys(_STATUS), **standing.figures, **said}])


def analyse(folder: Path, out: Path, job: str = "") -> Accounted:
    watched.refuse_if_taken(out)
    account = _account(folder, job)
    if not account.story.attempts:
        raise ProfsweepError(
            " ".join([f"{folder} has nothing to analyse.", *account.standing.sentences, *account.standing.warnings])
        )
    watched.mark(out, watched.started_in(folder))
    redactor = redactor_for()
    tables = {name: redact_table(table, redactor) for name, table in account.tables.items()}
    for name, table in tables.items():
        write_table(out / f"{name}.csv", table, redactor)
    warnings = [*account.standing.warnings, *(account.prediction.doubts if account.prediction else ())]
    write_watched_page(out / "report.html", folder.resolve().name, account, warnings, redactor)
    return Accounted(out, account.standing.sentences, warnings, prediction=account.beside_prediction, **tables)


def _account(folder: Path, job: str) -> Account:
    near = [watched.started_in(folder), folder.resolve().parent]
    records, kept = read_watched(folder), watched.kept_runs(folder)
    tasks = {process.header.slurm_job: process.header.array_task for process in records.processes}
    submitted = [path.name for path in (folder / watched.SUBMITTED).glob("*")]
    jobs = set(filter(str.isdigit, [*tasks, *submitted]))
    if job and job not in (names := sorted(tasks.get(one) or one for one in jobs)):
        raise ProfsweepError(f"{folder} has no Slurm job {job}. It has: {listed(names, most=20) or 'none'}.")
    runs = accounting.runs_of(jobs, kept)
    if (over := [run for run in runs if run.ended_unix]) != kept:
        with suppress(OSError):  # it may be somebody else's folder
            watched.keep_runs(folder, over)
    story = put_together(records, runs, time.time(), job)
    prediction = find_prediction(story.trainings[0].leader.record, near) if story.trainings else None
    return Account(story, prediction, time.time())
