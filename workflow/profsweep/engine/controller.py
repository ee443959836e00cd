"""One invocation of a study, around Snakemake: lock, reconcile, freeze the plan, and in the end collect."""

import os
import shutil
import subprocess
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from profsweep.engine import attempts, collect, edits, locks, staleness
from profsweep.engine.kubernetes import ledger, preflight
from profsweep.engine.slurm import Slurm, SlurmError
from profsweep.engine.work import Orders, Work
from profsweep.errors import ProfsweepError
from profsweep.report import dry_run
from profsweep.results import fingerprint, runtime
from profsweep.results.files import write_text
from profsweep.results.layout import LATEST_ATTEMPT, Results, latest, stored
from profsweep.results.publish import discard
from profsweep.results.record import GOOD, StudyRecord
from profsweep.study.spec import Plan, RunSpec

if TYPE_CHECKING:
    from profsweep.postprocess.study_tables import Collected

Say = Callable[[str], None]
USED_SLURM = "used-slurm"
"""A file that exists while the study may have jobs in the queue. It holds the site's suffix for Slurm's commands."""


@contextmanager
def holding(plan: Plan, on_slurm: bool, say: Say, wait_for_lock: bool = False) -> Iterator[None]:
    """Own the results folder, with nothing of an earlier invocation still running or left lying."""
    results, slurm = Results(plan.results), Slurm(plan.results, plan.command_suffix)
    if on_slurm:
        preflight.refuse_slurm(plan)
        slurm.require()
    _refuse_foreign(results.folder)
    with locks.controlling(results, wait_for_lock):
        reconcile(plan, say)
        yield


def reconcile(plan: Plan, say: Say, state: str = "") -> None:
    """Wait for the study's jobs, and publish what those that died have left."""
    results, slurm = Results(plan.results), Slurm(plan.results, plan.command_suffix)
    if (results.state / USED_SLURM).exists() and slurm.available:
        _wait_for_slurm(slurm, say)
        if "SLURM_JOB_ID" not in os.environ:
            (results.state / USED_SLURM).unlink()
    with locks.nobody_working(results, lambda: say("Waiting for a job that is still running on this machine.")):
        ledger.delete_leftovers(results, say)
        shutil.rmtree(results.trash, ignore_errors=True)
        for attempt in attempts.unfinished(results):
            attempts.settle(results, attempt, slurm, state)
        # Without its spec, a job that starts after all does nothing.
        shutil.rmtree(results.work, ignore_errors=True)


def expect_slurm_jobs(plan: Plan) -> None:
    write_text(Results(plan.results).state / USED_SLURM, plan.command_suffix)


def new_folder(plan: Plan) -> Path:
    return Results(plan.results).work / uuid.uuid4().hex[:8]


def draft(
    plan: Plan, on_slurm: bool, rerun: Sequence[str] = (), leave: Collection[str] = (), folder: Path | None = None
) -> Work:
    """What there is to do. Writes nothing."""
    needs = staleness.needs(plan, on_slurm, rerun)
    specs = {spec.name: spec for spec in plan.runs if needs[spec.name] != "nothing" and spec.name not in leave}
    capture = [name for name in specs if needs[name] == "capture"]
    specs |= {spec.name: spec for spec in staleness.outdated_beside(plan)}
    orders = Orders(
        str(plan.folder),
        plan.study.runs,
        capture,
        list(specs),
        on_slurm,
        plan.max_queued,
        plan.command_suffix,
        plan.on_kubernetes,
    )
    specs = {spec.name: spec for spec in plan.runs if spec.name in {own.traced for own in specs.values()}} | specs
    return Work(folder or new_folder(plan), orders, specs)


def describe(plan: Plan, work: Work, brief: bool = False) -> str:
    """For a dry run."""
    capture = work.orders.capture
    return (
        f"{dry_run.describe(plan, capture, work.orders.analyse, brief)}\n{edits.announcement(plan, capture)}".rstrip()
    )


def freeze(plan: Plan, work: Work) -> None:
    """Write down the plan, so that editing the config changes nothing that is under way."""
    results = Results(plan.results)
    preflight.check(work.specs[name] for name in work.orders.capture)
    list_runs(plan)
    for spec in plan.runs:
        folder = results.run(spec.name)
        last = stored(latest(folder))
        retry = last and last.status not in GOOD and fingerprint.asks_the_same(last, latest(folder), spec.request)
        if spec.name in work.to_capture and not retry:
            attempts.announce(results, spec)
        elif not retry:
            discard(results, folder / LATEST_ATTEMPT)
            _adopt(folder, spec)
    if work.orders.on_slurm and work.orders.analyse:
        expect_slurm_jobs(plan)
    if work.orders.capture:
        runtime.install(results)
        git = _git_state(plan.folder)
        work.specs.update(
            {name: replace(spec, record=replace(spec.record, git=git)) for name, spec in work.specs.items()}
        )
    work.save()


def conclude(plan: Plan, say: Say, work: Work | None = None, interrupted: bool = False) -> "Collected":
    """`work` is what should have been done by now."""
    reconcile(plan, say, "CANCELLED" if interrupted else "")
    if work:
        collect.fail_the_unanalysed(work)
    return collect.gather(Results(plan.results), plan.folder, plan.study.runs)


def _adopt(folder: Path, spec: RunSpec) -> None:
    """Store the fingerprint of a capture of an older format, now that the study shows what it was made with."""
    kept = stored(folder)
    if kept and (adopted := fingerprint.adopted(kept, folder, spec.request)) and adopted != kept.fingerprint:
        replace(kept, fingerprint=adopted).save(folder)


def _refuse_foreign(folder: Path) -> None:
    """Nothing is touched in a folder of a newer format, or one that holds other work."""
    if (folder / StudyRecord.FILE).exists():
        other = "the analysis of existing traces" if StudyRecord.load(folder).from_traces else ""
    else:
        taken = [name for name in ("summary.csv", "points.csv", "report.html", "runs") if (folder / name).exists()]
        other = f"a {taken[0]} that is not from profsweep" if taken and not any(folder.glob("runs/*/run.json")) else ""
    if other:
        raise ProfsweepError(f"{folder} holds {other}. Choose another folder with `-o DIR` or `--config out=DIR`.")


def _wait_for_slurm(slurm: Slurm, say: Say) -> None:
    own, failures, pause, told = os.environ.get("SLURM_JOB_ID"), 0, 0.5, False
    while True:
        try:
            live = [job for job in slurm.jobs() if job.live and job.id != own]
        except SlurmError as error:
            if (failures := failures + 1) == 4:
                raise SlurmError(f"Cannot tell whether this study has jobs in the queue. {error}") from error
        else:
            if not live:
                return
            failures = 0
            if whole := next((job for job in live if job.name == slurm.allocation_name), None):
                raise ProfsweepError(
                    f"Slurm job {whole.id} holds this study in one allocation. Wait for it, or `scancel {whole.id}`."
                )
            if not told and any(job.state != "COMPLETING" for job in live):
                ids = " ".join(job.id for job in live)
                say(f"Waiting for this study's earlier Slurm jobs, to keep their work (`scancel {ids}` ends them).")
                told = True
        time.sleep(pause)
        pause = min(pause * 1.3, 15)


def list_runs(plan: Plan) -> None:
    """In study.json: the plan's, after those that were made under another label."""
    kept = staleness.under_other_labels(plan)
    axes = dict.fromkeys([*plan.study.axes, *(axis for record in kept for axis in record.params)])
    replace(plan.study, runs=[record.run for record in kept] + plan.study.runs, axes=list(axes)).save(plan.results)


def _git_state(folder: Path) -> dict[str, Any]:
    query = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    try:
        lines = subprocess.run(query, cwd=folder, capture_output=True, timeout=20, check=True).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return {}
    header = dict(line[2:].decode(errors="replace").split(" ", 1) for line in lines if line.startswith(b"# "))
    return {"commit": header["branch.oid"], "branch": header["branch.head"], "dirty": len(lines) > len(header)}
