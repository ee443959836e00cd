"""What Slurm knows of each time that it started some jobs: from sacct, or without accounting, from squeue."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from profsweep.engine.slurm import Slurm, SlurmError, as_minutes
from profsweep.results.watched import SlurmRun

_AS_UNIX = {"SLURM_TIME_FORMAT": "%s"}
_OF_SACCT = "JobIDRaw,State,Start,End,Timelimit,AllocTRES,Reason"
_OF_SQUEUE = ",".join(
    f"{name}:200|" for name in ("JobID", "State", "StartTime", "EndTime", "TimeLimit", "tres-alloc", "Reason")
)
_NOT_OVER = ("PENDING", "RUNNING")
# A job in one of these still holds its nodes.
_AS_RUNNING = ("CONFIGURING", "COMPLETING", "SUSPENDED", "STOPPED", "SIGNALING", "RESIZING")


def runs_of(jobs: Iterable[str], kept: list[SlurmRun]) -> list[SlurmRun]:
    """`kept` is what Slurm has said before. Of that, a run that was over stays when Slurm has forgotten it."""
    jobs, slurm = sorted(jobs), Slurm(Path())
    runs = {(run.job, run.began_unix): run for run in kept if run.ended_unix}
    questions = (
        ["squeue", "--noheader", "--all", "--states=all", f"--Format={_OF_SQUEUE}"],
        ["sacct", "--noheader", "--parsable2", "--duplicates", f"--format={_OF_SACCT}"],
    )
    for question in questions if jobs else ():
        with suppress(SlurmError):  # this may be a laptop, or a cluster without accounting
            for run in _parsed(slurm.call(*question, f"--jobs={','.join(jobs)}", variables=_AS_UNIX)):
                key = run.job, run.began_unix
                if run.job in jobs and not (run.state in _NOT_OVER and key in runs):  # sacct lags behind squeue
                    runs[key] = run
    started = {run.job for run in runs.values() if run.state == "RUNNING"}
    return [run for run in runs.values() if run.state != "PENDING" or run.job not in started]


def _parsed(listing: str) -> list[SlurmRun]:
    runs: list[SlurmRun] = []
    for cells in ([cell.strip() for cell in line.split("|")] for line in listing.splitlines()):
        if len(cells) < 7 or not cells[1]:
            continue
        job, (state, *_), began, ended, limit, resources, reason = cells[0], cells[1].split(), *cells[2:7]
        state = "RUNNING" if state in _AS_RUNNING else state
        if "." in job:  # a step. Where the kernel kills a rank, only its step says why the job failed
            if state == "OUT_OF_MEMORY" and runs and runs[-1].state in ("FAILED", "COMPLETED", "CANCELLED"):
                runs[-1] = replace(runs[-1], state=state)
            continue
        minutes = as_minutes(limit)
        runs.append(
            SlurmRun(
                job,
                state,
                float(began) if began.isdigit() and state != "PENDING" else None,
                float(ended) if ended.isdigit() and state not in _NOT_OVER else None,
                minutes and 60 * minutes,
                _memory_of_a_node_mb(resources),
                reason if state == "PENDING" and reason != "None" else "",
            )
        )
    return runs


def _memory_of_a_node_mb(resources: str) -> float | None:
    memory, nodes = re.search(r"\bmem=([\d.]+)([KMGT])", resources), re.search(r"\bnode=(\d+)", resources)
    return float(memory[1]) * 1024.0 ** ("KMGT".index(memory[2]) - 1) / int(nodes[1]) if memory and nodes else None
