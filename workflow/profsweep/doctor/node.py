"""Repeats the trials in a short job, one for each kind of node."""

import re
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from profsweep.doctor import kinds, trial
from profsweep.doctor.check import Check, Verdict, one_line
from profsweep.doctor.requests import JOB_NAME
from profsweep.doctor.trial import Trial
from profsweep.engine.slurm import Slurm, SlurmError
from profsweep.results.outcome import explain
from profsweep.study.spec import RunSpec

NODE_JOB = "node job"
_MOST_JOBS = 4
_MOST_TRIALS = 4
_MINUTES = 5
_FILE_SYSTEM_LAG_S = 10


@dataclass
class _Job:
    place: kinds.Kind
    folder: Path
    trials: list[Trial]
    id: str = ""
    waiting_for: str = ""
    """Slurm's reason, while it is pending."""


def check(
    runs: list[RunSpec], slurm: Slurm, work: Path, wait_minutes: float, say: Callable[[str], None]
) -> list[Check]:
    places, checks = kinds.choose(kinds.sort(runs, _place), _MOST_JOBS, NODE_JOB)
    jobs: list[_Job] = []
    try:
        for number, place in enumerate(places):
            chosen, notes = kinds.choose(kinds.sort(place.runs, trial.traits), _MOST_TRIALS, NODE_JOB)
            folder = work / f"node-{number}"
            trials = [Trial(kind, folder / str(index), True, place.smallest) for index, kind in enumerate(chosen)]
            job = _Job(place, folder, trials)
            checks += notes
            try:
                job.id = _submit(job, slurm)
                jobs.append(job)
                say(f"Waiting for job {job.id}.")
            except SlurmError as error:
                known = explain(str(error))
                remedy = known[1] if known else "Change `resources` as Slurm's message says."
                checks.append(Check(NODE_JOB, "failed", one_line(str(error)), remedy, runs=place.names))
        _wait(jobs, slurm, time.monotonic() + 60 * wait_minutes)
    finally:
        for job in jobs:
            if not (job.folder / "ended").exists():
                with suppress(SlurmError):
                    slurm.call("scancel", job.id)
    return checks + [found for job in jobs for found in _answers(job, slurm, wait_minutes)]


def _place(run: RunSpec) -> list[str]:
    request, resources = run.allocation, run.record.resources
    devices = [key for key in ("gpus", "ipus") if resources.get(key)]
    return [f"-p {request.partition}", f"-C {request.constraint}", f"type {resources.get('gpu_type')}", *devices]


def _submit(job: _Job, slurm: Slurm) -> str:
    here = shlex.quote(str(job.folder))
    lines = ["#!/bin/bash", f'echo "${{SLURMD_NODENAME:-$HOSTNAME}}" >{here}/host']
    for each in job.trials:
        each.write()
        lines += [each.start_line(), f": >{shlex.quote(str(each.folder))}/ended"]
    (job.folder / "job.sh").write_text("\n".join([*lines, f": >{here}/ended\n"]))
    run = job.place.smallest
    request = replace(run.allocation, minutes=min(run.allocation.minutes, _MINUTES))
    log = str(job.folder / "slurm.log").replace("%", "%%")
    ours = ["--parsable", f"--job-name={JOB_NAME}", "--export=ALL", "--no-requeue", f"--output={log}"]
    said = slurm.call("sbatch", *ours, *request.options, str(job.folder / "job.sh"))
    # A site's wrapper may print more than the number.
    if not (numbers := re.findall(r"(?m)^(?:Submitted batch job )?(\d+)(?:;\S+| on cluster \S+)?$", said)):
        raise SlurmError(f"sbatch did not name a job: {said}")
    return str(numbers[-1])


def _wait(jobs: list[_Job], slurm: Slurm, deadline: float) -> None:
    """A job that has started is waited for until its own time limit."""
    live, pause = list(jobs), 0.2
    gone_at: dict[str, float] = {}
    while live and time.monotonic() < deadline + 60 * (_MINUTES + 1):
        time.sleep(pause)
        pause = min(pause * 1.2, 10)
        for job in list(live):
            state = _look(job, slurm)
            if state == "gone":
                gone_at.setdefault(job.id, time.monotonic())
            lost = time.monotonic() > gone_at.get(job.id, float("inf")) + _FILE_SYSTEM_LAG_S
            if (job.folder / "ended").exists() or lost or (state == "PENDING" and time.monotonic() > deadline):
                live.remove(job)


def _look(job: _Job, slurm: Slurm) -> str:
    try:
        # By name, since squeue fails for a number that it has forgotten just as it does when Slurm is away.
        listing = slurm.call("squeue", "--noheader", "--all", f"--name={JOB_NAME}", "--format=%i|%T|%r")
    except SlurmError:
        return ""
    rows = (line.split("|", 2) for line in listing.splitlines())
    _, state, reason = next((row for row in rows if row[0] == job.id), ["", "gone", ""])
    job.waiting_for = reason if state == "PENDING" else ""
    return state


def _answers(job: _Job, slurm: Slurm, wait_minutes: float) -> Iterator[Check]:
    def check(status: Verdict, detail: str, remedy: str = "", where: str = "node") -> Check:
        return Check(NODE_JOB, status, detail, remedy, where, job.place.names)

    if not (job.folder / "host").exists():
        if job.waiting_for:
            detail = f"Job {job.id} did not start in {wait_minutes:g} minutes ({job.waiting_for}), and was cancelled."
            yield check("failed", detail, "Allow longer with --wait-minutes, or use a debug queue with --set.")
        else:
            detail = f"Job {job.id} ended ({slurm.final_state(job.id) or 'unknown'}) without writing in {job.folder}."
            yield check("failed", detail, "Keep the results on a file system that the compute nodes can write to.")
        return
    host = (job.folder / "host").read_text().strip() or "node"
    if (job.folder / "ended").exists():
        yield check("ok", f"Job {job.id} ran, and could write beside the results.", where=host)
    else:
        detail = f"Job {job.id} was ended ({slurm.final_state(job.id) or 'unknown'}) before it had checked everything."
        yield check("failed", detail, "See below which check did not answer, and try again.", host)
    for each in job.trials:
        if (each.folder / "job.log").exists() or not each.script.exists():
            yield from each.answers(host)
