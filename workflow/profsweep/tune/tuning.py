"""A whole search, here or as one Slurm job, from the study to the files that it leaves."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from profsweep.engine import controller, one_allocation, progress
from profsweep.engine.slurm import Slurm
from profsweep.errors import ProfsweepError
from profsweep.postprocess.study_tables import TUNING
from profsweep.results import notices
from profsweep.results.files import write_record, write_text
from profsweep.results.redaction.learning import redactor_for
from profsweep.results.tables import write_table
from profsweep.study.settings.config import Study
from profsweep.study.settings.layers import merge
from profsweep.study.settings.scalars import as_number, as_scalars, as_text
from profsweep.study.settings.sweep import Point
from profsweep.tune import outcome
from profsweep.tune.moves import Space
from profsweep.tune.runs import NotStoredError, Runs, plan_of, tracer
from profsweep.tune.search import Search
from profsweep.tune.trials import Setting

CONFIG = "tuned.yaml"
# Beyond the budget, for a trial that hangs and for writing the report.
_SPARE_MINUTES = 4


@dataclass(frozen=True)
class Tuning(one_allocation.Job):
    study: Study
    results: Path
    budget_minutes: float
    exact: bool

    @property
    def points(self) -> list[Point]:
        """The axes of `compare_within` change the work itself, so they keep their first values."""
        first, *_ = every = self.study.sweep.points
        fixed = [axis.partition(".")[0] for axis in self.study.settings.get("compare_within", [])]
        return [point for point in every if all(point.get(axis) == first.get(axis) for axis in fixed)]

    def carry_out(self, on_slurm: bool, say: controller.Say) -> None:
        plan = plan_of(self.study, self.points, self.results)
        for warning in plan.warnings:
            say(f"Warning: {warning}")
        with controller.holding(plan, on_slurm, say):
            pass  # a trial that an earlier search left running is waited for, and counts
        if not on_slurm:
            return self._search(False, say)
        with suppress(NotStoredError):
            return self._search(True, lambda line: None, stored_only=True)
        slurm = Slurm(plan.results, plan.command_suffix)
        with controller.holding(plan, True, say):
            (plan.results / TUNING).unlink(missing_ok=True)
            wanted = one_allocation.size(plan, plan.runs, math.ceil(self.budget_minutes) + _SPARE_MINUTES, slurm, True)
            job = one_allocation.submit(plan, self, wanted, requeues=5)
        say(f"Submitted the search as job {job}: {' '.join(wanted.options)}")
        one_allocation.follow(plan, job, say)
        if not (plan.results / TUNING).exists():
            state = slurm.final_state(job) or "unknown"
            raise ProfsweepError(f"Job {job} ended before the search did ({state}). Run the same command to go on.")
        return None

    def run(self) -> None:
        with controller.holding(plan_of(self.study, self.points, self.results), False, progress.say, True):
            pass  # what a requeue has cut short is settled
        self._search(True, progress.say)

    def _search(self, on_slurm: bool, say: controller.Say, stored_only: bool = False) -> None:
        points = [{str(axis): as_text(value) for axis, value in point.items()} for point in self.points]
        runs = Runs(self.study, self.points, self.results, say, on_slurm, stored_only)
        space = Space(points, self.exact, bool(tracer(self.study)), self.study.settings.get("apply", ()))
        search = Search(runs, space, 60 * self.budget_minutes, say).carry_out()
        assert runs.plan
        with controller.holding(runs.plan, False, say, wait_for_lock=on_slurm):
            controller.list_runs(runs.plan)
            self._publish(search, runs.plan.results)
            controller.conclude(runs.plan, say)

    def _publish(self, search: Search, folder: Path) -> None:
        edits, is_confirmed = outcome.edits_table(search), bool(search.proof and search.proof.verdict == "confirmed")
        redactor = redactor_for(folder)
        write_table(folder / "tuning.csv", outcome.trials_table(search), redactor)
        write_table(folder / "tuning_edits.csv", edits, redactor)
        (folder / CONFIG).unlink(missing_ok=True)
        if is_confirmed:  # it must run, so like job.sh it is redacted only in a bundle
            write_text(folder / CONFIG, self._config(search.setting, folder))
        said = {"answer": outcome.answer(search), "edits": outcome.edit_lines(edits)}
        about = {"failed": bool(search.baseline[0].error), "minutes": round(search.spent_s / 60, 2)}
        cautions = {"cautions": notices.to_json(outcome.cautions(search))}
        write_record(folder / TUNING, redactor.data(said | cautions | about))

    def _config(self, setting: Setting, folder: Path) -> str:
        own = merge([*self.study.layers[-2:], as_scalars({"apply": setting.remedies}, "tune")])
        kept = {
            key: value for key, value in own.items() if key not in ("sweep", "include", "exclude", "compare_within")
        }
        sweep = {axis: [value] for axis, value in self.points[setting.point].items()}
        config = {**_plain(kept), "folder": os.path.relpath(self.study.folder, folder), "sweep": _plain(sweep)}
        text = yaml.safe_dump({key: value for key, value in config.items() if value != {}}, sort_keys=False, width=120)
        return f"# The winner of `profsweep tune`, as a study: profsweep run -c {CONFIG} --label tuned\n{text}"


def _plain(value: Any) -> Any:
    """Data that is written as it was typed."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    number = as_number(text := str(value))
    typed = number if number is not None and str(number) == text else {"true": True, "false": False}.get(text, text)
    return None if value.null else typed
