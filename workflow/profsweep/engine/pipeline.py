"""All that the Snakefile needs. Parsing only reads; the study is held from `start` to `finish`.

What Snakemake was asked to do is not known while it parses, but is once it calls a rule's functions. The attributes
of `workflow` that tell are not promised: tests/engine/test_snakemake.py pins them.
"""

import atexit
import contextlib
import logging
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from profsweep import errors, workers
from profsweep.engine import environment, job
from profsweep.engine.work import FAILED, VARIABLE, Work
from profsweep.errors import ProfsweepError

if TYPE_CHECKING:
    from profsweep.engine.invocation import Invocation

# Our progress lines and table say the same, with the cause.
_REDUNDANT = ("Exiting because a job", "At least one job did not", "Error in rule", "CalledProcessError")


class Pipeline:
    """For a Snakemake that a user has started, that `profsweep run` has, or that runs one Slurm job."""

    def __init__(self, workflow: Any, checkpoints: Any) -> None:
        self._workflow, self._checkpoints = workflow, checkpoints
        self._invocation: Invocation | None = None
        with _as_exit_status():
            if VARIABLE in os.environ:
                self._work = Work.load(Path(os.environ[VARIABLE]))
                self._folder = self._work.folder
            else:
                from profsweep.engine import invocation  # jobs come here for their spec alone, and are spared it

                self._invocation = invocation.Invocation(workflow.config_settings)
                self._folder = self._invocation.folder
        if workflow.is_main_process:
            self._prepare_snakemake()
        elif self._work.orders.on_slurm:
            environment.save_slurm_variables()

    def start(self) -> Work:
        """The first use of the work holds the study and freezes its plan."""
        return self._work

    def finish(self) -> None:
        if self._invocation and self._for_real:
            with _as_exit_status():
                if self._invocation.finish(None if self._pruned else self._work):
                    raise SystemExit(1)

    def path(self, name: str) -> str:
        """A file of this invocation, as a pattern in which only `name` has wildcards."""
        return str(Path(_without_wildcards(os.path.relpath(self._folder)), name))

    def result(self, name: str) -> str:
        """A file of the results folder, as a study's own rules would name it."""
        path = self._folder.parents[2] / name
        # Snakemake puts the path behind that of its folder of backups, which `..` would lead out of.
        return _without_wildcards(str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))

    def failure_marker(self, _wildcards: Any) -> str:
        return str(self._folder / FAILED)

    def collect_command(self, _wildcards: Any) -> str:
        return job.module_command("collect", str(self._folder))

    def planned(self, _wildcards: Any) -> list[str]:
        return [self.path("planned").format()] if self._workflow.is_main_process and not self._pruned else []

    def analysed_runs(self, wildcards: Any) -> list[str]:
        # The tables' age says nothing: a sweep may have shrunk, and Snakemake sees no run that is not to be redone.
        self._workflow.dag.forcerules.add(self._workflow.get_rule("collect"))
        # So a kill in the middle of it is no reason to refuse the next invocation, as Snakemake would.
        self._workflow.dag.ignore_incomplete = True
        if self._for_real and not self._pruned:
            # What is stale is known only once the jobs of an earlier controller have ended.
            self._checkpoints.plan.get()
        runs = [self.path("analysed/{run}").format(run=run) for run in self._work.orders.analyse]
        return runs or self.planned(wildcards)

    def capture_if_stale(self, wildcards: Any) -> list[str]:
        if wildcards.run in self._work.to_capture:
            return [self.path("captured/{run}").format(run=wildcards.run)]
        return self.after_its_trace(wildcards)

    def after_its_trace(self, wildcards: Any) -> list[str]:
        """A run under `ncu` waits for the tables of the traced run."""
        traced = self._work.spec(wildcards.run).traced if self._workflow.is_main_process else ""
        if traced in self._work.orders.analyse:
            return [self.path("analysed/{run}").format(run=traced)]
        return self.planned(wildcards)

    def command(self, step: str) -> Callable[[Any], str]:
        return lambda wildcards: f"{job.command(step, self._work)} {wildcards.run}"

    def place_in_line(self, wildcards: Any) -> int:
        """Captures start in the order of the plan."""
        return -self._work.to_capture[wildcards.run]

    def capture_threads(self, _wildcards: Any) -> int:
        """A local capture takes every core, so that nothing runs beside it and disturbs its timing."""
        elsewhere = self._work.orders.on_slurm or self._work.orders.on_kubernetes
        return 1 if elsewhere else self._workflow.resource_settings.cores or 1

    def request(self, name: str) -> Callable[[Any], Any]:
        """One part of a capture's Slurm request, in the executor's terms."""

        def value(wildcards: Any) -> Any:
            wanted = self._work.spec(wildcards.run).allocation
            gres = [f"--gres={wanted.gres}"] * bool(wanted.gres)
            return {
                "tasks": wanted.nodes * wanted.tasks_per_node,
                "cpus_per_task": wanted.cpus_per_task or -1,
                "mem_mb": wanted.mem_mb or 0,
                "extra": shlex.join([f"--ntasks-per-node={wanted.tasks_per_node}", *gres, *wanted.extra]),
            }.get(name, getattr(wanted, name, None))

        return value

    @property
    def _for_real(self) -> bool:
        """Not so for a dry run, `--touch`, or a command such as `--dag`, which has no executor."""
        workflow = self._workflow
        return workflow.executor_plugin is not None and not (workflow.dryrun or workflow.touch)

    @property
    def _pruned(self) -> bool:
        """--until and --omit-from do not go with a checkpoint, so with them the study is held as the graph is built."""
        return bool(self._workflow.dag_settings.until or self._workflow.dag_settings.omit_from)

    @cached_property
    def _work(self) -> Work:
        workflow, invocation = self._workflow, self._invocation
        assert invocation
        if workflow.executor_plugin is None:
            return invocation.draft(on_slurm=False, everything=True)
        everything = workflow.dag_settings.forceall
        with _as_exit_status():
            if self._for_real:
                return invocation.start(workflow.executor_plugin.name, everything)
            # The executor has been swapped for a pretence. This is left of one that runs jobs elsewhere.
            work = invocation.draft(workflow.execution_settings.use_threads, everything)
        if workflow.dryrun:
            # Last, so that Snakemake's own listing does not bury it.
            atexit.register(print, invocation.describe(work, brief=bool(workflow.output_settings.quiet)))
        return work

    def _prepare_snakemake(self) -> None:
        if self._invocation or self._work.orders.on_slurm:
            from profsweep.engine import executor

            executor.install(lambda: self._work)
        limits = self._invocation.plan if self._invocation else self._work.orders
        self._workflow.register_resource("queue_slots", limits.max_queued)
        if not self._invocation:
            workers.end_with_parent()  # `profsweep run` holds the lock, and without it nothing may be submitted
        if not self._workflow.output_settings.verbose:
            for handler in logging.getLogger("snakemake.logging").handlers:
                if not isinstance(handler, logging.FileHandler):
                    handler.addFilter(self._is_news)

    def _is_news(self, record: logging.LogRecord) -> bool:
        if getattr(record, "event", None) in ("workflow_started", "job_error"):
            return False
        is_error = record.levelno >= logging.ERROR
        return not self._for_real or (is_error and not any(phrase in record.getMessage() for phrase in _REDUNDANT))


def _without_wildcards(path: str) -> str:
    return path.replace("{", "{{").replace("}", "}}")


@contextlib.contextmanager
def _as_exit_status() -> Iterator[None]:
    try:
        yield
    except (ProfsweepError, OSError) as error:
        print(f"profsweep: {errors.describe(error)}", file=sys.stderr)
        raise SystemExit(2) from None
