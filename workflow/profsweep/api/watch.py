"""`watch`: the user's real job, with the probe keeping an account of it."""

import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from profsweep.engine import watching
from profsweep.errors import ProfsweepError
from profsweep.probe.job import Steps, schema_of


@dataclass(frozen=True)
class Watched:
    returncode: int
    """The command's, as `subprocess` gives it."""
    folder: Path | None
    """For `status` and `analyze`. None if it could not be written, so that the job ran unwatched."""


def watch(command: str | Sequence[str], out: str | os.PathLike[str] | None = None, *, marker: str = "") -> Watched:
    """Run `command` as it is, and record in `out` where its time goes. It may be `sbatch`, which returns at once.

    `out` is a new folder in watched/ unless given. Give the same one to a job that resumes an earlier one.
    `marker` is the `module:function` that makes one step, for a program whose steps are not found by themselves.
    """
    launch = prepare(shlex.split(command) if isinstance(command, str) else command, out, marker)
    status = watching.submit(launch) if launch.submits else subprocess.call(launch.command, env=launch.variables)
    return Watched(status, launch.out)


def prepare(command: Sequence[str], out: str | os.PathLike[str] | None, marker: str) -> watching.Launch:
    if not command:
        raise ProfsweepError("Give the command to watch, as in `profsweep watch -- sbatch job.sbatch`.")
    if marker and not re.match(schema_of(Steps)["marker"]["pattern"], marker):
        raise ProfsweepError(f"The marker must be module:function, such as train:train_step, not {marker!r}.")
    return watching.prepare(list(map(os.fspath, command)), Path(out) if out else None, marker)
