"""Starts and ends the runs of a comparison. Each is an ordinary capture of the study, but two are alive at once."""

import math
import os
import shutil
import signal
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from profsweep.capture.control import SIGNAL
from profsweep.capture.processes import die_with_parent
from profsweep.capture.sandbox import layer
from profsweep.engine import attempts, controller, environment, job, locks
from profsweep.engine.work import Work
from profsweep.errors import ProfsweepError
from profsweep.probe.job import Trial
from profsweep.results.files import read_record
from profsweep.results.layout import Results, latest, stored
from profsweep.results.publish import discard
from profsweep.results.record import GOOD, RunRecord
from profsweep.study.jobs.job_file import sandbox_options
from profsweep.study.plan import make
from profsweep.study.settings.config import Study
from profsweep.study.settings.layers import merge
from profsweep.study.settings.scalars import as_scalars
from profsweep.study.settings.sweep import Point, Sweep
from profsweep.study.spec import Plan, RunSpec
from profsweep.trials.edition import Edition

# No user can type it, so their own runs stay listed beside the trials.
_LABEL = "(tune)"
_COMPILE_CACHES = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
# For a job to end once it is asked to.
_ENDING_S = 60


def plan_of(
    study: Study, points: list[Point], results: Path, label: str = "", *more: Any, trial: Trial | None = None
) -> Plan:
    """One run of each point, with `more` settings. Unless those name a profiler, it is only timed."""
    added = [as_scalars(settings, "tune") for settings in more]
    fixed = {"repeats": 1, "profilers": next((one["profilers"] for one in more if "profilers" in one), ["none"])}
    layers = [*study.layers[:-1], merge([study.layers[-1], *added])]
    plan = make(
        replace(study, layers=layers, settings=study.settings | fixed, sweep=Sweep(points, [])), results, label, trial
    )
    return replace(plan, label=_LABEL)


@dataclass(eq=False)
class Run:
    spec: RunSpec
    work: Work
    attempt: Path
    process: subprocess.Popen[bytes]

    @property
    def folder(self) -> Path:
        """Once it has ended."""
        return latest(self.work.results.run(self.spec.name))


class Runs:
    def __init__(self, study: Study, points: list[Point], results: Path, prefix: str, minutes: float) -> None:
        """`prefix` begins their names. None lives for longer than `minutes`."""
        self._study, self._points, self._results = study, points, Results(results)
        self._prefix, self._minutes = prefix, minutes
        self.whole_plan = plan_of(study, points, results)
        self.names: list[str] = []
        self._live: list[Run] = []
        self._caches = self._results.state / "compiled"

    @contextmanager
    def living(self) -> Iterator[None]:
        """The caller holds the results folder. Every run has ended when the block does."""
        shutil.rmtree(self._caches, ignore_errors=True)
        try:
            yield
        finally:
            for run in self._live:
                run.process.terminate()
            for run in self._live[:]:
                self._publish(run)
            shutil.rmtree(self._caches, ignore_errors=True)

    def listed(self, plan: Plan | None = None) -> Plan:
        """A plan whose study has all of these runs."""
        plan = plan or self.whole_plan
        records = filter(None, (stored(self._results.run(name)) for name in self.names))
        axes = dict.fromkeys([*plan.study.axes, *(axis for record in records for axis in record.params)])
        return replace(plan, study=replace(plan.study, runs=self.names[:], axes=list(axes)))

    def plan_of_baseline(self) -> Plan:
        return self._plan("baseline", Edition(), Trial(), {})

    def start(self, name: str, edition: Edition, trial: Trial, params: dict[str, str], cache: str = "all") -> Run:
        """Runs with the same `cache` share what they compile, and the first finds it empty."""
        plan = self._plan(name, edition, trial, params)
        self.names.append(plan.runs[0].name)
        plan = self.listed(plan)
        (spec,), work = plan.runs, controller.draft(plan, False, ["*"])
        discard(self._results, self._results.run(spec.name))  # that of an earlier search
        controller.freeze(plan, work)
        attempt = attempts.begin(self._results, spec := work.spec(spec.name), os.environ.get("SLURM_JOB_ID", ""))
        try:
            edition.lay_over(plan.folder, attempt, sandbox_options(spec.settings) or [])
        except ProfsweepError:
            layer.remove(attempt)
            for folder in (attempt, self._results.run(self.names.pop())):
                discard(self._results, folder)
            controller.list_runs(self.listed())
            raise
        variables = environment.for_script(work.orders, spec, work.slurm)
        variables |= {variable: str(self._caches / cache / variable) for variable in _COMPILE_CACHES}
        with locks.working(self._results) as lock:
            process = job.start_script(attempt, variables, lock, partial(die_with_parent, signal.SIGTERM))
        self._live.append(Run(spec, work, attempt, process))
        return self._live[-1]

    def finish(self, run: Run, patience_s: float = _ENDING_S) -> RunRecord:
        """Waits for it to end, and publishes it with its tables."""
        is_late = False
        try:
            run.process.wait(patience_s)
        except subprocess.TimeoutExpired:
            is_late = True
            run.process.terminate()
        record = self._publish(run)
        account = run.folder / "capture.json"
        if not is_late and account.exists() and read_record(account).get("stopped_by") == SIGNAL:
            raise ProfsweepError(f"{run.spec.name} was ended from outside. Run the same command again.")
        if record.status in GOOD:
            job.analyse(run.work, run.spec, None)
        return record

    def _publish(self, run: Run) -> RunRecord:
        self._live.remove(run)
        return attempts.finish(self._results, run.attempt, attempts.judged(run.attempt, run.process.wait()))

    def _plan(self, name: str, edition: Edition, trial: Trial, params: dict[str, str]) -> Plan:
        earlier = Counter(known.partition("--")[0].rpartition("-")[0] for known in self.names)
        label = f"{self._prefix}-{name}"[:36]
        study = edition.study or self._study
        seed = {} if "PYTHONHASHSEED" in study.settings.get("env", {}) else {"PYTHONHASHSEED": 0}
        more: list[Any] = [edition.settings, {"env": seed}]
        if trial.kind:  # it waits for much of its life
            more.append({"resources": {"minutes": min(math.ceil(self._minutes), self.whole_plan.max_minutes or 10**6)}})
        points = study.sweep.points[:1] if edition.study else [self._points[edition.point]]
        plan = plan_of(study, points, self._results.folder, f"{label}-{earlier[label] + 1}", *more, trial=trial)
        (spec,) = plan.runs
        record = replace(spec.record, trial=True, params=spec.record.params | params)
        return replace(plan, runs=[replace(spec, record=record)])
