"""Whether the results can be written, and have room."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from profsweep.doctor.check import Check
from profsweep.study.spec import Plan

# A guess at ten steps of one rank, with its tables. Only a capture can tell the real size, so this only warns.
_TRACE_MB = 50
_LEAST_MB = 20
_OF_ONE_NODE = ("/tmp", "/var/tmp", "/dev/shm")
_ELSEWHERE = "or put the results elsewhere with `-o FOLDER`."


def nearest(folder: Path) -> Path:
    """The folder, or the one in which it would be made."""
    return next(place for place in [folder, *folder.parents] if os.path.lexists(place))


def check(plan: Plan, on_slurm: bool) -> Iterator[Check]:
    place = nearest(plan.results)
    if problem := _write_error(place):
        remedy = f"Correct its permissions, free some space or quota, {_ELSEWHERE}"
        yield Check("results", "failed", f"Cannot write in {place}: {problem}.", remedy)
        return
    free_mb = shutil.disk_usage(place).free >> 20
    likely_mb = sum(1 if run.record.profiler == "none" else _TRACE_MB * (run.record.ranks or 1) for run in plan.runs)
    room = f"{plan.results} has {free_mb:,} MB free"
    if free_mb < _LEAST_MB:
        yield Check("results", "failed", f"{room}.", f"Free some space, {_ELSEWHERE}")
    elif free_mb < likely_mb:
        detail = f"{room}, and at {_TRACE_MB} MB for each traced rank the study needs {likely_mb:,} MB."
        yield Check("results", "warning", detail, f"Free some space, record fewer steps, {_ELSEWHERE}")
    else:
        yield Check("results", "ok", f"{room}.")

    if on_slurm:
        for folder in (plan.folder, plan.results):
            if local := next((root for root in _OF_ONE_NODE if folder.is_relative_to(root)), None):
                detail = f"{folder} is under {local}, which compute nodes seldom share."
                yield Check("shared folder", "warning", detail, "Move it to a file system that all nodes mount.")
                return


def _write_error(folder: Path) -> str:
    """Only a real write meets quotas and access lists."""
    try:
        with tempfile.NamedTemporaryFile(dir=folder, prefix=".profsweep-doctor-", buffering=0) as file:
            file.write(bytes(4096))
            os.fsync(file.fileno())
    except OSError as error:
        return str(error.strerror)
    return ""
