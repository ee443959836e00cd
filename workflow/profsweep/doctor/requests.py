"""Whether Slurm would accept each kind of job. Nothing is submitted, and sacct is not needed."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from profsweep.doctor import kinds
from profsweep.doctor.check import Check, one_line
from profsweep.doctor.queues import Queues
from profsweep.engine.slurm import Slurm, SlurmError, outside_job
from profsweep.results.outcome import explain
from profsweep.study.jobs.allocation import Allocation
from profsweep.study.settings.config import Study
from profsweep.study.settings.scalars import Scalar
from profsweep.study.settings.schema import origin
from profsweep.study.spec import Plan

JOB = "job"
JOB_NAME = "profsweep-doctor"
_MOST_REQUESTS = 32
_ANSWER_S = 60


def reachable(slurm: Slurm, required: bool) -> Check:
    """Skipped on a machine that belongs to no cluster, unless Slurm is `required`."""
    absent = "There is no Slurm here, so the study is checked for a local run."
    skipped = Check("slurm", "skipped", absent, "To check its jobs too, run doctor on a login node.")
    locally = "To check the study for this machine instead, add --local."
    try:
        slurm.require()
    except SlurmError as error:
        failed = Check("slurm", "failed", str(error).partition(". ")[0] + ".", f"Use a login node. {locally}")
        return failed if required or shutil.which("sbatch") else skipped
    try:
        slurm.jobs()
        return Check("slurm", "ok", one_line(slurm.call("sbatch", "--version")))
    except SlurmError as error:
        if not required and "establish a configuration source" in str(error):  # installed, but never set up
            return skipped
        return Check("slurm", "failed", one_line(str(error)), f"Try again, and ask the admins if it lasts. {locally}")


def check(study: Study, plan: Plan, slurm: Slurm) -> Iterator[Check]:
    # Of requests that differ only in time, the longest speaks for all.
    captures, notes = kinds.choose(
        kinds.sort(plan.runs, lambda run: replace(run.allocation, minutes=1).options), _MOST_REQUESTS, JOB
    )
    wanted = [max((run.allocation for run in kind.runs), key=lambda request: request.minutes) for kind in captures]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda request: _ask(slurm, request), wanted))
    queues = Queues(slurm)
    for kind, request, (accepted, said) in zip(captures, wanted, answers, strict=True):
        partition = re.search(r"in partition (\S+)", said)
        gpus = kind.runs[0].record.resources["gpus"] * request.nodes
        if not accepted:
            remedy = _remedy(said, study) + _overrides(study)
            yield Check(JOB, "failed", _detail(request, accepted, said), remedy, runs=kind.names)
        elif obstacle := queues.obstacle(request, partition[1] if partition else "", gpus):
            detail = f"{' '.join(request.options)} would stay pending: {obstacle[0]}."
            yield Check(JOB, "failed", detail, obstacle[1], runs=kind.names)
        else:
            yield Check(JOB, "ok", _detail(request, accepted, said), runs=kind.names)
    yield from notes

    sent_away = [run for run in plan.runs if "analyse_here_mb" in run.settings.get("slurm", {})]
    traced = [run for run in sent_away if run.record.profiler != "none"]
    for kind in kinds.sort(traced, lambda run: run.analysis_allocation.options)[:4]:
        request = kind.runs[0].analysis_allocation
        accepted, said = _ask(slurm, request)
        remedy = (
            "Only a large report needs this job. Name a queue without GPUs in `slurm.cpu_jobs`, "
            "or set `slurm.analyse_here_mb: null` to analyse every report on this machine."
        )
        detail = _detail(request, accepted, said)
        yield Check(
            "analysis job", "ok" if accepted else "warning", detail, "" if accepted else remedy, runs=kind.names
        )


def _ask(slurm: Slurm, request: Allocation) -> tuple[bool, str]:
    # Slurm.call drops stderr, which is where sbatch says when the job would start.
    command = [slurm.command("sbatch"), "--test-only", f"--job-name={JOB_NAME}", "--export=ALL", *request.options]
    try:
        done = subprocess.run(
            [*command, "--wrap=true"],
            env=outside_job(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_ANSWER_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    return done.returncode == 0, done.stderr + done.stdout


def _detail(request: Allocation, accepted: bool, said: str) -> str:
    options = " ".join(request.options)
    if not accepted:
        return f"Slurm refuses {options}: {one_line(re.sub(r'(?m)^(sbatch: (error: )?|Try .sbatch.*)', '', said))}"
    start = re.search(r"to start at (\d\S+)", said)
    return f"{options} would start by {start[1]}" if start else options


def _remedy(said: str, study: Study) -> str:
    if known := explain(said):
        return known[1]
    if "unrecognized option" in said:
        return (
            f"This Slurm lacks that option. Remove it from `sbatch_args`, or check that the site is {study.site.name}."
        )
    return f"Change `resources` as Slurm's message says. `profsweep sites {study.site.name}` shows the site's part."


def _overrides(study: Study) -> str:
    """A site's defaults are those that it accepts, so a value set over one is the first suspect."""
    resources = Scalar("resources")
    site = study.site.merged.get(resources)
    own = [layer[resources] for layer in study.layers[-2:] if isinstance(layer.get(resources), dict)]
    keys = [key for part in own for key in part if isinstance(site, dict) and key in site]
    places = ", ".join(f"`resources.{key}` ({origin(key)})" for key in keys)
    return f" The site has its own default for {places}, which applies once that is removed." if keys else ""
