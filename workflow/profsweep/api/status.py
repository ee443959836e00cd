"""`status`: how each run stands, at any moment and without disturbing a controller."""

import os
from contextlib import suppress
from pathlib import Path

import pandas as pd

from profsweep.engine import attempts, locks
from profsweep.engine.controller import USED_SLURM
from profsweep.engine.job import ANALYSIS_UNFINISHED
from profsweep.engine.slurm import Job, Slurm, SlurmError
from profsweep.errors import ProfsweepError
from profsweep.results.layout import Results, find, latest, standing, stored
from profsweep.results.record import GOOD, StudyRecord
from profsweep.results.watched import NOT_WATCHED, is_watched

_COLUMNS = ["run", "state", "slurm_job", "host", "cause", "log"]


def status(results: str | os.PathLike[str] = ".", *, job: str = "") -> pd.DataFrame:
    """A row per run of a results folder, or of the study that holds one.

    `state` is the run's status, or while it is under way `queued`, `running`, `captured` (not yet analysed) or
    `interrupted` (its job is gone, and the next invocation will settle it).

    The folder of a watched job gives one row, with its progress and speed, and the sentences in `answer` and
    `warnings`. `job` chooses one Slurm job of those that it holds.
    """
    if is_watched(Path(results)):
        from profsweep.api.account import status_of

        return status_of(Path(results), job)
    if job:
        raise ProfsweepError(NOT_WATCHED)
    found = find(Path(results))
    jobs, busy = _live_jobs(found), locks.is_busy(found)
    rows = [_row(found, name, jobs, busy) for name in StudyRecord.load(found.folder).runs]
    return pd.DataFrame([dict.fromkeys(_COLUMNS, "") | row for row in rows], columns=_COLUMNS)


def _live_jobs(results: Results) -> list[Job]:
    with suppress(OSError, SlurmError):
        slurm = Slurm(results.folder, (results.state / USED_SLURM).read_text())
        return [job for job in slurm.jobs() if job.live]
    return []


def _row(results: Results, name: str, jobs: list[Job], busy: bool) -> dict[str, str]:
    own = next((job for job in jobs if job.comment == f"rule_capture_wildcards_{name}"), None)
    whole = next((job for job in jobs if job.name.endswith("-all")), None)
    # An attempt may be published while we look.
    with suppress(OSError):
        for attempt in attempts.unfinished(results, name):
            if (record := stored(attempt)) and record.started:
                alive = busy or any(job.id == record.slurm_job for job in jobs)
                cause = "" if alive else "Its job has ended. Run the study again to go on."
                state = "running" if alive else "interrupted"
                row = {"slurm_job": record.slurm_job, "host": record.host, "log": str(attempt / "job.log")}
                return {"run": name, "state": state, "cause": cause, **row}
    try:
        record = standing(results.run(name))
    except ProfsweepError as error:
        return {"run": name, "state": "failed", "cause": str(error)}
    job = own or (whole if not record or record.status not in GOOD else None)
    if job and (not record or record.status == "pending" or record.slurm_job != job.id):
        waiting = f"Slurm's reason: {job.reason}" if job.state == "PENDING" and job.reason != "None" else ""
        return {"run": name, "state": "queued", "slurm_job": job.id, "cause": waiting}
    if not record:
        return {"run": name, "state": "pending"}
    folder = latest(results.run(name))
    waiting_for_analysis = record.status in GOOD and record.is_capture and not record.analysis_key
    if waiting_for_analysis or (busy and record.analysis_error == ANALYSIS_UNFINISHED):
        return {"run": name, "state": "captured", "slurm_job": record.slurm_job, "host": record.host}
    return {
        "run": name,
        "state": record.status,
        "slurm_job": record.slurm_job,
        "host": record.host,
        "cause": record.error,
        "log": str(folder / "job.log") if (folder / "job.log").exists() else "",
    }
