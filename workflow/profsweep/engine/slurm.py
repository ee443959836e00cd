"""Asks Slurm about a study's jobs. squeue is enough; sacct only fills in what squeue has forgotten."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from profsweep.errors import ProfsweepError

_ENDED = frozenset(
    {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}
)
# The exceptions say how to reach and use the cluster, whatever the job.
_OF_A_JOB = re.compile(r"SLURM_(?!(CONF|CONF_SERVER|CLUSTERS|JWT|MPI_TYPE)$)")


class SlurmError(ProfsweepError):
    pass


@dataclass(frozen=True)
class Job:
    id: str
    name: str
    state: str
    reason: str
    comment: str

    @property
    def live(self) -> bool:
        return self.state not in _ENDED


@dataclass(frozen=True)
class Slurm:
    """All jobs of one results folder share a name, so they can be found whatever became of their controller."""

    results: Path
    suffix: str = ""

    @property
    def job_name(self) -> str:
        study = re.sub(r"[^A-Za-z0-9]+", "-", self.results.parent.name)[:24]
        return f"profsweep-{study}-{hashlib.sha256(os.fsencode(self.results)).hexdigest()[:8]}"

    @property
    def allocation_name(self) -> str:
        """The name of the job that holds a whole study."""
        return f"{self.job_name}-all"

    @property
    def available(self) -> bool:
        return shutil.which(self.command("squeue")) is not None

    def command(self, name: str) -> str:
        return name + self.suffix

    def require(self) -> None:
        for name in map(self.command, ("sbatch", "squeue")):
            if not shutil.which(name):
                raise SlurmError(f"Slurm's `{name}` is not on PATH. Use a login node, or run the study locally.")

    def jobs(self) -> list[Job]:
        """Those in the queue, and those that ended in the last few minutes."""
        names = f"--name={self.job_name},{self.allocation_name}"
        listing = self.call("squeue", "--noheader", "--all", "--states=all", names, "--format=%i|%j|%T|%r|%k")
        return [Job(*line.split("|", 4)) for line in listing.splitlines() if line.count("|") >= 4]

    def final_state(self, job_id: str) -> str:
        """Empty where Slurm no longer knows."""
        for query in (["squeue", "--states=all", "--format=%T"], ["sacct", "-XP", "--format=State"]):
            try:
                if words := self.call(*query, "--noheader", f"--jobs={job_id}").split():
                    return words[0] if words[0] in _ENDED else ""
            except SlurmError:
                continue
        return ""

    def cancel(self) -> None:
        self.call("scancel", f"--name={self.job_name}")

    def call(self, name: str, *arguments: str, variables: Mapping[str, str] | None = None) -> str:
        # Variables such as SQUEUE_PARTITION are a user's viewing habits, and would hide our jobs.
        env = {k: v for k, v in outside_job().items() if not k.startswith(("SQUEUE_", "SCANCEL_", "SACCT_"))}
        env |= variables or {}
        try:
            done = subprocess.run(
                [self.command(name), *arguments], env=env, capture_output=True, text=True, timeout=120
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise SlurmError(f"`{self.command(name)}` did not answer: {error}") from error
        if done.returncode:
            raise SlurmError(f"`{self.command(name)}` failed: {done.stderr.strip()}")
        return done.stdout


def job_variables() -> list[str]:
    """Those of the job that we run in, if any. A job submitted from it would inherit them, and its srun obey them."""
    return list(filter(_OF_A_JOB.match, os.environ)) if "SLURM_JOB_ID" in os.environ else []


def outside_job() -> dict[str, str]:
    """The environment for sbatch."""
    dropped = job_variables()
    return {name: value for name, value in os.environ.items() if name not in dropped}


def as_minutes(text: str) -> int | None:
    """A time limit as Slurm prints it; None for `infinite`."""
    if not (found := re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", text)):
        return None
    days, hours, minutes = (int(part or 0) for part in found.groups())
    return (days * 24 + hours) * 60 + minutes
