"""Sends a whole study into one Slurm allocation with submitit, which requeues it until the study is done."""

import math
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from profsweep.engine import controller, edits, progress
from profsweep.engine.execute import execute
from profsweep.engine.slurm import Slurm, SlurmError, as_minutes, job_variables
from profsweep.errors import ProfsweepError
from profsweep.postprocess.study_tables import Collected
from profsweep.results.layout import Results, standing
from profsweep.results.outcome import explain
from profsweep.results.record import GOOD
from profsweep.study.jobs.allocation import Allocation, request
from profsweep.study.jobs.launch import Layout
from profsweep.study.spec import Plan, RunSpec

_WARNING_S = 30
"""How long before the time limit the job is told to requeue. Slurm may tell it up to a minute earlier still."""
_MINUTES_BETWEEN_RUNS = 1


class Job:
    """It carries its settings as they were at submission, so the config may be edited while it waits."""

    def run(self) -> None:
        raise NotImplementedError

    def __call__(self) -> None:
        # A capture that knew the job's end would cut itself short, and so would all after it, before the requeue.
        os.environ.pop("SLURM_JOB_END_TIME", None)
        self.run()

    def checkpoint(self) -> submitit.helpers.DelayedSubmission:
        """The results folder already says what is left to do."""
        return submitit.helpers.DelayedSubmission(self)


@dataclass(frozen=True)
class _Study(Job):
    plan: Plan

    def run(self) -> None:
        results, job = Results(self.plan.results), os.environ["SLURM_JOB_ID"]
        records = filter(None, (standing(results.run(spec.name)) for spec in self.plan.runs))
        # What failed of itself before a requeue would only fail again.
        failed = {r.run for r in records if r.slurm_job == job and r.status not in GOOD and not r.interrupted}
        if execute(self.plan, False, progress.say, leave=failed, wait_for_lock=True).failed:
            raise SystemExit(1)


class _Submitter(submitit.SlurmExecutor):
    sbatch = "sbatch"

    def _make_submission_command(self, submission_file_path: Path) -> list[str]:
        return ["env", *(f"-u{name}" for name in job_variables()), self.sbatch, str(submission_file_path)]


def carry_out(plan: Plan, say: controller.Say, rerun: Sequence[str], minutes: int | None, wait: bool) -> Collected:
    if (submitted := _submit(plan, say, rerun, minutes)) is None:
        return execute(plan, True, say)  # analysis alone needs no allocation
    job_id, pending = submitted
    if not wait:
        return pending
    follow(plan, job_id, say)
    if (state := Slurm(plan.results, plan.command_suffix).final_state(job_id)) not in ("", "COMPLETED", "FAILED"):
        say(f"Job {job_id} ended as {state}. Run the study again to go on with the pending runs.")
    with controller.holding(plan, True, say):
        return controller.conclude(plan, say)


def _submit(plan: Plan, say: controller.Say, rerun: Sequence[str], minutes: int | None) -> tuple[str, Collected] | None:
    slurm = Slurm(plan.results, plan.command_suffix)
    with controller.holding(plan, True, say):
        work = controller.draft(plan, True, rerun)
        if not work.orders.capture:
            return None
        if minutes and minutes > plan.max_minutes > 0:
            raise ProfsweepError(
                f"--minutes is {minutes}, but site {plan.study.site} allows at most {plan.max_minutes}."
            )
        runs = [work.spec(name) for name in work.orders.capture]
        wanted = size(
            plan,
            runs,
            minutes or sum(run.allocation.minutes + _MINUTES_BETWEEN_RUNS for run in runs),
            slurm,
            not minutes,
        )
        if changes := edits.announcement(plan, work.orders.capture):
            say(changes)
        controller.freeze(plan, work)
        pending = replace(controller.conclude(plan, say), failed=False)
        job = submit(plan, _Study(plan), wanted, requeues=len(plan.runs) + 3)
    say(f"Submitted {len(work.orders.capture)} captures as job {job}: {' '.join(wanted.options)}")
    return job, pending


def submit(plan: Plan, job: Job, wanted: Allocation, requeues: int) -> str:
    slurm = Slurm(plan.results, plan.command_suffix)
    controller.expect_slurm_jobs(plan)
    submitter = _Submitter(_folder(plan) / "%j", max_num_timeout=requeues)
    submitter.sbatch = slurm.command("sbatch")
    submitter.update_parameters(**_parameters(wanted), job_name=slurm.allocation_name)
    try:
        return str(submitter.submit(job).job_id)
    except FailedJobError as error:
        cause = explain(str(error))
        raise SlurmError(f"Slurm refused the allocation: {cause[1] if cause else error}") from error


def follow(plan: Plan, job_id: str, say: controller.Say) -> None:
    """Relay the job's progress until it has ended."""
    say("The job needs nothing from here, so you may interrupt this or log out. `profsweep status` shows its progress.")
    slurm, log = Slurm(plan.results, plan.command_suffix), _folder(plan) / job_id / f"{job_id}_0_log.out"
    shown, live, pause = 0, True, 1.0
    while live:
        time.sleep(pause)
        with suppress(SlurmError):
            live = any(job.id == job_id and job.live for job in slurm.jobs())
        lines = log.read_text(errors="replace").split("\n")[:-1] if log.exists() else []
        for line in lines[shown:]:
            if not line.startswith("submitit ") or "Requeued" in line:
                say(line)
        pause = 1.0 if len(lines) > shown else min(pause * 1.2, 15)
        shown = max(shown, len(lines))


def size(plan: Plan, runs: list[RunSpec], minutes: int, slurm: Slurm, or_less: bool) -> Allocation:
    """Room for the largest run, for so long. With `or_less`, for no longer than the site allows."""
    largest = max(runs, key=lambda run: (run.record.resources["gpus"], run.allocation.nodes))
    for key in ("account", "partition", "qos", "constraint", "gpu_type"):
        if len({run.record.resources.get(key) for run in runs}) > 1:
            raise ProfsweepError(f"The runs differ in `resources.{key}`, so they cannot share one allocation.")
    resources = dict(largest.record.resources)
    for key in ("ipus", "cpus", "mem_gb", "exclusive"):
        if amounts := [run.record.resources[key] for run in runs if key in run.record.resources]:
            resources[key] = max(amounts)
    tasks = max(run.allocation.tasks_per_node for run in runs)
    if "cpus" in resources:
        resources["cpus"] = math.ceil(resources["cpus"] / tasks) * tasks
    resources |= {key: getattr(largest.allocation, key) for key in ("account", "partition", "qos", "constraint")}
    limits = [plan.max_minutes, _longest(slurm, resources["partition"])] if or_less else []
    resources["minutes"] = min(filter(None, [minutes, *limits]))

    styles = dict(largest.settings.get("slurm", {}))
    if styles.get("gpu_request") != "gres":
        styles["gpu_request"] = "gpus-per-node"  # runs divide the GPUs among their tasks in different ways
    nodes = max(run.allocation.nodes for run in runs)
    return request(resources, styles, Layout("none", nodes, tasks, 1))


def _longest(slurm: Slurm, partition: str | None) -> int | None:
    """The partition's time limit in minutes, if it has one."""
    with suppress(SlurmError):
        for name, limit in (
            line.split() for line in slurm.call("sinfo", "-h", "-o", "%P %l").splitlines() if " " in line
        ):
            if name.rstrip("*") == partition if partition else name.endswith("*"):
                return as_minutes(limit)
    return None


def _parameters(wanted: Allocation) -> dict[str, Any]:
    long = [option[2:].partition("=") for option in wanted.options if option.startswith("--")]
    cpus = [f"--cpus-per-task={wanted.cpus_per_task * wanted.tasks_per_node}"] if wanted.cpus_per_task else []
    return {
        "time": wanted.minutes,
        "additional_parameters": {name: value or True for name, _, value in long} | {"requeue": True, "export": "ALL"},
        "setup": [
            *(f"#SBATCH {option}" for option in wanted.options if not option.startswith("--")),
            # Beside these srun warns that a step with the CPUs of several tasks "may never run", and ignores --whole.
            "unset SLURM_CPUS_PER_TASK SLURM_TRES_PER_TASK",
        ],
        "wckey": None,
        "signal_delay_s": _WARNING_S,
        "stderr_to_stdout": True,
        # One controller, as a job step so that the warning reaches it, which leaves the whole allocation to its runs.
        "srun_args": [
            "--nodes=1",
            "--ntasks=1",
            "--ntasks-per-node=1",
            "--relative=0",
            "--overlap",
            "--cpu-bind=none",
            *cpus,
        ],
    }


def _folder(plan: Plan) -> Path:
    return Results(plan.results).state / "allocations"
