"""A run's settings as the job.json that job.sh hands to the supervisor: see probe/job.py."""

import json
import re
from typing import Any

from profsweep.probe.job import TAKE_TURNS, Capture, Job, Script, Steps, Trial
from profsweep.study.commands import shell
from profsweep.study.jobs.allocation import Allocation
from profsweep.study.jobs.launch import Layout

# These mount file systems, which nothing can behind Landlock. The sandbox's library gets into what they start.
_NEEDS_NO_FENCE = re.compile(r"\b(apptainer|singularity|shifter|enroot|uenv|squashfuse\w*)\s")
# The host's values for these would be wrong in a container, even if `env` sets them.
_OF_THE_IMAGE = ("PATH", "LD_LIBRARY_PATH")


def make(settings: dict[str, Any], profiler: str, layout: Layout, allocation: Allocation, trial: Trial) -> Job:
    resources, steps = settings["resources"], settings.get("steps", "auto")
    has_tasks, starts_own_ranks = "tasks_per_node" in resources, layout.launcher == "none"
    # A program that starts its own ranks may have any number, unless more than one GPU or task was asked for.
    has_any_number = starts_own_ranks and resources["gpus"] <= 1 and not has_tasks
    may_fill_gpus = starts_own_ranks and resources["gpus"] > layout.ranks and not has_tasks
    job = Job(
        profiler=profiler,
        kind=TAKE_TURNS if trial.kind else Job.kind,
        steps=Steps(**steps) if isinstance(steps, dict) else Steps(epoch=steps == "epoch"),
        capture=_capture(settings),
        apply={name: value for name, value in settings.get("apply", {}).items() if value is not False},
        trial=trial,
        collect=shell.readable(settings[profiler].get("collect", "")),
        track_edits=settings.get("track_edits", True),
        total=settings.get("total", {}),
        launcher=layout.launcher,
        ranks=None if has_any_number else layout.ranks,
        or_ranks=resources["gpus"] if may_fill_gpus else None,
        threads=max(1, resources["cpus"] * layout.nodes // layout.ranks) if "cpus" in resources else None,
        minutes=allocation.minutes,
        scratch=shell.readable(settings.get("scratch", "")),
        before=settings.get("before", []),
        after=settings.get("after", []),
    )
    if batch := settings.get("batch"):
        variables = [name for name in settings.get("env", {}) if name not in _OF_THE_IMAGE]
        job.script = Script(layout.ranks, batch["file"], batch["folder"], batch["starts_containers"], variables)
        job.ranks = job.threads = None  # they are whatever the script makes them
    return job


def starts_container(code: str) -> bool:
    # Not `module load apptainer`, which is how a site provides the one that profsweep starts.
    return bool(_NEEDS_NO_FENCE.search(re.sub(r"\b(module|ml) [^;&|\n]*", "", code)))


def _capture(settings: dict[str, Any]) -> Capture:
    given = settings.get("capture", {})
    code = "\n".join([*(settings.get("setup") or []), settings["command"]])
    writable = [shell.readable(path) for path in given.get("writable", [])]
    return Capture(**{"fence": not starts_container(code), **given, "writable": writable})


def sandbox_options(settings: dict[str, Any]) -> list[str] | None:
    """Those of `capture sandbox`, for the lines of job.sh. None if there is no sandbox."""
    capture = _capture(settings)
    if not capture.divert_checkpoints:
        return None
    return [f"--writable={path}" for path in capture.writable] + ([] if capture.fence else ["--no-fence"])


def template_context(settings: dict[str, Any], job: Job) -> dict[str, Any]:
    """The job fills in the variables of these paths itself, so job.sh must export those that `setup` has set."""
    paths = settings.get("scratch", "") + settings[job.profiler].get("collect", "")
    paths += "".join(settings.get("capture", {}).get("writable", []))
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in job.to_json().items()]
    return {
        "job_json": "{\n" + ",\n".join(lines) + "\n}",
        "container_variables": [name for name in settings.get("env", {}) if name not in _OF_THE_IMAGE],
        "job_variables": shell.variables_in(paths),
        "sandbox_options": sandbox_options(settings),
    }
