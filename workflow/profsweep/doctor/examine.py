"""Every check of a study, in the order in which a job would meet them."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from profsweep.doctor import folders, kinds, kubernetes, node, requests, trial
from profsweep.doctor.check import HERE, Check, merged
from profsweep.engine.slurm import Slurm
from profsweep.study.settings import sites, yamlfile
from profsweep.study.settings.config import Study
from profsweep.study.spec import Plan, device_hours
from profsweep.wording import count

_MOST_TRIALS = 12


def examine(
    study: Study, plan: Plan, for_slurm: bool | None, wait_minutes: float | None, say: Callable[[str], None]
) -> list[Check]:
    """`for_slurm` None means wherever there is Slurm. With `wait_minutes`, the trials are repeated on a node."""
    slurm = Slurm(plan.results, plan.command_suffix)
    checks = [*_site(study), *_plan(plan)]
    if plan.on_kubernetes:
        return [*checks, *folders.check(plan, on_slurm=False), *kubernetes.check(plan)]
    checks += [] if for_slurm is False else [requests.reachable(slurm, required=bool(for_slurm))]
    on_slurm = for_slurm is not False and checks[-1].status != "skipped"
    answers = on_slurm and checks[-1].status == "ok"
    checks += folders.check(plan, on_slurm)
    if on_slurm:
        checks += requests.check(study, plan, slurm) if answers else []
    elif large := tuple(run.name for run in plan.runs if run.allocation.nodes > 1):
        remedy = "Run the study with --slurm, or set `resources.nodes: 1`."
        checks.append(Check("nodes", "failed", "A local run has only one node.", remedy, runs=large))

    stopped = [check for check in checks if check.status == "failed"]
    refused = {name for check in stopped for name in check.runs or plan.study.runs}
    with _work_folder(plan) as work:
        checks += _try_here(plan, work, on_slurm)
        if wait_minutes is not None:
            if accepted := [run for run in plan.runs if run.name not in refused]:
                checks += node.check(accepted, slurm, work, wait_minutes, say)
            else:
                checks.append(Check(node.NODE_JOB, "skipped", "No job could be sent.", "Mend what failed above."))
    checks = merged(checks)
    return [_beside_nodes(check, checks) for check in checks]


def _site(study: Study) -> Iterator[Check]:
    site = study.site
    detail = f"{site.name}, from {yamlfile.shown(site.files[-1])}"
    if site.about.get("confirmed") is False:
        remedy = "Run `profsweep doctor --on-node`, then one short run, before a large study."
        yield Check("site", "warning", f"{detail}, is not yet confirmed on site.", remedy)
    elif site.name == sites.FALLBACK:
        yield Check("site", "ok", f"{site.name}: the default partition, and no modules but the study's.")
    else:
        yield Check("site", "ok", f"{detail}.")


def _plan(plan: Plan) -> Iterator[Check]:
    kind, hours = device_hours(plan.runs)
    yield Check("config", "ok", f"{count(len(plan.runs), 'run')}, at most {hours:,.1f} {kind}-hours.")
    for warning in plan.warnings:
        yield Check("config", "warning", warning.problem, warning.remedy or "Correct that key, or remove it.")


@contextmanager
def _work_folder(plan: Plan) -> Iterator[Path]:
    """Beside the results, so that a job proves that it can write there."""
    try:
        work = tempfile.mkdtemp(prefix=".profsweep-doctor-", dir=folders.nearest(plan.results))
    except OSError:
        work = tempfile.mkdtemp(prefix="profsweep-doctor-")
    try:
        yield Path(work)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _try_here(plan: Plan, work: Path, on_slurm: bool) -> list[Check]:
    chosen, notes = kinds.choose(kinds.sort(plan.runs, trial.traits), _MOST_TRIALS, trial.SET_UP)
    trials = [trial.Trial(kind, work / str(number), on_slurm) for number, kind in enumerate(chosen)]
    for each in trials:
        each.write()
    trial.run_here(trials)
    return [check for each in trials for check in each.answers(HERE)] + notes


def _beside_nodes(check: Check, checks: list[Check]) -> Check:
    """A module or a container may exist on the compute nodes alone, and that is where it counts."""
    there = [other for other in checks if other.where != HERE and other.check == check.check and other.status == "ok"]
    if check.status != "failed" or not there or not set(check.runs) <= {name for other in there for name in other.runs}:
        return check
    return replace(check, status="warning", remedy="It passed on a compute node, so only a local run would fail.")
