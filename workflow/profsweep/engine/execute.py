"""Carries out a plan from Python, by starting Snakemake on the same Snakefile that users run."""

import os
import signal
import subprocess
import sys
from collections.abc import Collection, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from profsweep import paths
from profsweep.engine import controller, progress
from profsweep.engine.work import VARIABLE, Work
from profsweep.study.spec import Plan

if TYPE_CHECKING:
    from profsweep.postprocess.study_tables import Collected


def execute(
    plan: Plan,
    on_slurm: bool,
    say: controller.Say,
    rerun: Sequence[str] = (),
    leave: Collection[str] = (),
    wait_for_lock: bool = False,
) -> "Collected":
    with controller.holding(plan, on_slurm, say, wait_for_lock):
        work = controller.draft(plan, on_slurm, rerun, leave)
        controller.freeze(plan, work)
        try:
            with progress.following(plan, work, say):
                if work.orders.analyse and (status := _snakemake(work)) not in (0, 1):
                    say(f"Snakemake ended with status {status}. Run the study again to go on with the pending runs.")
        except KeyboardInterrupt:
            controller.conclude(plan, say, work, interrupted=True)
            say(f"The jobs are cancelled. What had finished is in {plan.results}. Run the study again to go on.")
            raise
        return controller.conclude(plan, say, work)


def _snakemake(work: Work) -> int:
    profile = paths.PROFILES / ("slurm" if work.orders.on_slurm else "local")
    command = [sys.executable, "-m", "profsweep.engine.start_snakemake"]
    command += ["--snakefile", str(paths.SNAKEFILE), "--profile", str(profile)]
    command += ["--omit-from", "collect"]  # the caller does that, since it returns the tables
    env = {name: value for name, value in os.environ.items() if name != "SNAKEMAKE_PROFILE"}
    env[VARIABLE] = str(work.folder)
    with subprocess.Popen(
        command, cwd=work.folder, env=env, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        assert process.stderr
        try:
            import_module("profsweep.postprocess.study_tables")  # needed at the end, and free while Snakemake starts
            for line in process.stderr:
                if not line.startswith((b"Using profile", b"Assuming unrestricted")):
                    sys.stderr.write(line.decode(errors="replace"))
        except KeyboardInterrupt:
            # A terminal interrupts the whole group, a notebook only us. Either way Snakemake cancels its jobs.
            try:
                process.communicate(timeout=2)
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGINT)
                process.communicate()
            raise
    return process.returncode
