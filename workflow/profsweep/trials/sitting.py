"""All the comparisons of one command, carried out here or as one Slurm job."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from profsweep.engine import controller, one_allocation, progress
from profsweep.engine.slurm import Slurm
from profsweep.errors import ProfsweepError
from profsweep.results.redaction.learning import redactor_for
from profsweep.study.settings.config import Study
from profsweep.study.settings.sweep import Point
from profsweep.study.spec import Plan
from profsweep.trials.runs import Runs, plan_of

_MOST_MINUTES = 7 * 24 * 60
# Beyond the budget, for a turn that hangs and for writing the report.
_SPARE_MINUTES = 8


@dataclass(frozen=True)
class Sitting(one_allocation.Job):
    study: Study
    results: Path
    budget_minutes: float

    COMMAND: ClassVar[str]
    ANSWER: ClassVar[str]
    """The file that it leaves in the results folder once it is over."""

    def __post_init__(self) -> None:
        if not 0 < self.budget_minutes <= _MOST_MINUTES:
            raise ProfsweepError(
                f"--budget is {self.budget_minutes:g}, but must be minutes: more than 0, and at most {_MOST_MINUTES:,}."
            )

    @property
    def points(self) -> list[Point]:
        raise NotImplementedError

    def sit(self, runs: Runs, on_slurm: bool, say: controller.Say) -> None:
        """Makes the runs, and writes the answer."""
        raise NotImplementedError

    def recall(self, runs: Runs, on_slurm: bool, say: controller.Say) -> bool:
        """Writes the answer if that needs no new run."""
        return False

    def carry_out(self, on_slurm: bool, say: controller.Say) -> None:
        plan = plan_of(self.study, self.points, self.results)
        if plan.on_kubernetes:
            raise ProfsweepError(f"`{self.COMMAND}` runs here or on Slurm, and site {plan.study.site} is Kubernetes.")
        for warning in plan.warnings:
            say(f"Warning: {warning}")
        with controller.holding(plan, on_slurm, say):
            runs = self._runs()
            if self.recall(runs, on_slurm, say):
                return self._conclude(runs, say)
            (self.results / self.ANSWER).unlink(missing_ok=True)
            if not on_slurm:
                return self._sit(False, say)
            slurm = Slurm(plan.results, plan.command_suffix)
            wanted = one_allocation.size(plan, plan.runs, self._minutes, slurm, True)
            job = one_allocation.submit(plan, self, wanted, requeues=5)
        say(f"Submitted it as job {job}: {' '.join(wanted.options)}")
        return self._await(plan, job, say)

    def run(self) -> None:
        """In the Slurm job. What a requeue has cut short is settled first."""
        with controller.holding(plan_of(self.study, self.points, self.results), False, progress.say, True):
            self._sit(True, progress.say)

    @property
    def _minutes(self) -> int:
        return math.ceil(self.budget_minutes) + _SPARE_MINUTES

    def _runs(self) -> Runs:
        return Runs(self.study, self.points, self.results, self.COMMAND, self._minutes)

    def _sit(self, on_slurm: bool, say: controller.Say) -> None:
        runs = self._runs()
        with runs.living():
            # A line may quote the program's error, or a value of the sweep.
            self.sit(runs, on_slurm, lambda line: say(redactor_for(self.results).text(line)))
        self._conclude(runs, say)

    def _conclude(self, runs: Runs, say: controller.Say) -> None:
        controller.list_runs(runs.listed())
        controller.conclude(runs.listed(), say)

    def _await(self, plan: Plan, job: str, say: controller.Say) -> None:
        one_allocation.follow(plan, job, say)
        if not (self.results / self.ANSWER).exists():
            state = Slurm(plan.results, plan.command_suffix).final_state(job) or "unknown"
            raise ProfsweepError(f"Job {job} ended before `{self.COMMAND}` did ({state}). Run the same command again.")
