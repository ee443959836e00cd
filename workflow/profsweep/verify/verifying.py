"""One comparison of the working tree with a revision, from the study to the file that it leaves."""

import time
from dataclasses import dataclass
from pathlib import Path

from profsweep.engine import controller
from profsweep.probe.job import Trial
from profsweep.results import notices
from profsweep.results.files import write_record
from profsweep.results.notices import Notice, notice
from profsweep.results.redaction.learning import redactor_for
from profsweep.study.settings.sweep import Point
from profsweep.trials import remarks
from profsweep.trials.comparison import Comparison
from profsweep.trials.edition import Edition
from profsweep.trials.runs import Runs
from profsweep.trials.second_runs import SecondRuns
from profsweep.trials.side import Side
from profsweep.trials.sitting import Sitting
from profsweep.trials.training.judging import Sameness
from profsweep.verify import verdict

VERDICT = "verdict.json"


@dataclass(frozen=True)
class Verifying(Sitting):
    against: str
    before: Edition
    """The revision."""

    COMMAND, ANSWER = "verify", VERDICT

    @property
    def points(self) -> list[Point]:
        return self.study.sweep.points[:1]

    def sit(self, runs: Runs, on_slurm: bool, say: controller.Say) -> None:
        began = time.monotonic()
        deadline = began + 60 * self.budget_minutes

        def start(name: str, edition: Edition, until: float = deadline, kind: str = "same") -> Side:
            say(f"{time.strftime('%H:%M:%S')} Starting {self.against if edition is before else 'the working tree'}.")
            # Neither side finds what the other has compiled.
            run = runs.start(name, edition, Trial(kind), {}, cache="before" if edition is before else "after")
            return Side(runs, run, until)

        before, after = self.before, Edition()
        second_runs = SecondRuns(lambda name, until, kind: start(name, before, until, kind))
        comparison = Comparison(
            lambda: start("before", before),
            lambda: start("after", after),
            deadline,
            in_step=True,
            changes_training=second_runs.changes_training,
        )
        comparison.carry_out()
        sameness = None
        if comparison.base and comparison.new and comparison.new.is_warm and not comparison.error:
            sameness = second_runs.judge(comparison)
        for side in comparison.sides:
            side.stop()
        said = verdict.of(comparison, sameness, self.against) | {"minutes": round((time.monotonic() - began) / 60, 2)}
        said["cautions"] = notices.to_json(self._cautions(comparison, sameness))
        write_record(self.results / VERDICT, redactor_for(self.results).data(said))

    def _cautions(self, comparison: Comparison, sameness: Sameness | None) -> list[Notice]:
        notes = [] if self.before.files else [notice("nothing_differs", against=self.against)]
        script = Path(next(iter(self.study.settings.get("script", "").split()), "")).name
        if any(path.name == script for path in self.before.files):
            notes.append(notice("request_serves_both", script=script))
        if sameness and sameness.same:
            notes += remarks.on_training(sameness)
        if sameness and comparison.found:
            notes += remarks.on_gain(comparison.found, comparison.unseen_pauses())
        if comparison.in_turn_because:
            notes.append(notice("whole_runs_in_turn", why=comparison.in_turn_because))
        return notes
