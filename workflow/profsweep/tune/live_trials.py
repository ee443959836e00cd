"""The search's trials as live runs. A trial is the patched program itself, and its rival stays alive between trials."""

import time
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from profsweep.capture.sandbox.rules import expand
from profsweep.engine import edits
from profsweep.postprocess.load_results import load_run
from profsweep.probe.job import Trial
from profsweep.results.layout import Results
from profsweep.study.jobs.job_file import sandbox_options
from profsweep.study.settings.scalars import as_text
from profsweep.trials import sight, tour
from profsweep.trials.comparison import Comparison
from profsweep.trials.edition import Edition, Version
from profsweep.trials.gain import Costs, is_other_batch
from profsweep.trials.runs import Runs
from profsweep.trials.second_runs import SecondRuns
from profsweep.trials.side import Side
from profsweep.trials.sight import Sight
from profsweep.trials.training.account import Training
from profsweep.trials.training.judging import Sameness
from profsweep.tune.journal import Journal
from profsweep.tune.patch import writing
from profsweep.tune.patch.source_file import UnwritableError
from profsweep.tune.settings import Outcome, Setting

_LOOKING_TURNS = 2


class LiveTrials:
    def __init__(
        self, runs: Runs, journal: Journal, tracer: str, program: writing.Program, say: Callable[[str], None]
    ) -> None:
        self._runs, self._journal, self._tracer, self._program, self._say = runs, journal, tracer, program, say
        self._tour, self._in_turn_because = tour.Tour(), ""
        self._live: list[tuple[Setting, Side]] = []
        self._unedited = Sight("")
        """The best point of the sweep, whose lines the edits name."""
        self._reference, self._second_runs = Training(), self._second_runs_of(Setting())
        """What trials are held against."""
        self._cold_s = 0.0
        """The longest that a program which compiles has taken to warm up. Later ones find its cache."""

    def look(self, limit_s: float) -> Outcome:
        outcome = self._stored("look", limit_s, self._look)
        if outcome.sight and outcome.training:
            self._unedited, self._reference = outcome.sight, outcome.training
        return outcome

    def profile(self, limit_s: float) -> Outcome:
        return self._stored("profile", limit_s, self._profile)

    def compare(self, name: str, best: Setting, tried: Setting, limit_s: float) -> Outcome:
        def make(deadline: float) -> Outcome:
            self._say(f"{time.strftime('%H:%M:%S')} Trying {name}.")
            return self._compare(name.replace("=", "-"), best, tried, deadline)

        return self._stored([asdict(best), asdict(tried)], limit_s, make)

    def keep(self, setting: Setting, outcome: Outcome) -> None:
        if outcome.sight and not setting.remedies:
            self._unedited = outcome.sight
        if outcome.training:
            self._reference, self._second_runs = outcome.training, self._second_runs_of(setting)

    def prove(self, setting: Setting, limit_s: float) -> Outcome:
        return self._stored(["proof", asdict(setting)], limit_s, lambda deadline: self._prove(setting, deadline))

    def patch(self, setting: Setting) -> writing.Patch:
        """Raises UnwritableError."""
        if setting.remedies and sandbox_options(self._runs.whole_plan.runs[0].settings) is None:
            raise UnwritableError("without the sandbox no edit can be tried")
        program = replace(
            self._program, files=[Path(file) for file in self._unedited.program.files if Path(file).is_file()]
        )
        patch = writing.write(program, self._unedited.notes, setting.remedies)
        plan = self._runs.whole_plan
        for place in filter(None, map(expand, plan.runs[0].settings.get("capture", {}).get("writable", ()))):
            if any(path.is_relative_to((plan.folder / place).resolve()) for path in patch.files):
                raise UnwritableError(
                    "its file is in `capture.writable`, where the sandbox cannot show another version"
                )
        return patch

    def stop(self, but_for: Setting | None = None) -> None:
        for setting, side in self._live:
            if setting != but_for:
                side.stop()
        self._live = [(setting, side) for setting, side in self._live if side.is_live]

    def _stored(self, what: object, limit_s: float, make: Callable[[float], Outcome]) -> Outcome:
        def timed() -> Outcome:
            began = time.monotonic()
            outcome = make(began + limit_s)
            return replace(outcome, seconds=time.monotonic() - began)

        outcome = self._journal.outcome(what, limit_s, timed)
        self._in_turn_because = self._in_turn_because or outcome.in_turn_because
        self._cold_s = max([self._cold_s, *(one.compiling_s for one in (outcome.sight, outcome.rival) if one)])
        return outcome

    def _look(self, deadline: float) -> Outcome:
        self._say(f"{time.strftime('%H:%M:%S')} Starting the unchanged program.")
        side = self._start("baseline", Setting(), deadline)
        self._tour.warm_up([side], deadline)
        if side.is_live and self._tour.can_end_epoch([side]):
            self._tour.end_epoch([side])
        for _ in range(_LOOKING_TURNS):
            if side.is_live:
                side.time(*tour.turn_length([side], tour.TURN_S), releases=True)
        if side.error:
            return Outcome(error=side.error, run=side.name, ran_out_of_time=side.is_late)
        self._tour.learn_from(side)
        training, seen = side.training(), sight.of(side)
        plan = self._runs.whole_plan
        named = [plan.folder / name for name in edits.named(plan.runs[0], Results(plan.results))]
        self._journal.note_files([*map(Path, seen.program.files), *named])
        if lack := sight.lack_of_room(side):
            side.stop()
        return Outcome(run=side.name, sight=seen, training=training, in_turn_because=lack)

    def _profile(self, deadline: float) -> Outcome:
        edition = Edition(settings={"profilers": [self._tracer]})
        run = self._runs.start("profile", edition, Trial(), {})
        self._runs.finish(run, deadline - time.monotonic())
        return Outcome(savings_pct={row["id"]: row["saving_pct"] or 0 for row in load_run(run.folder).findings})

    def _compare(self, name: str, best: Setting, tried: Setting, deadline: float) -> Outcome:
        self.stop(but_for=best)
        comparison = Comparison(
            lambda: self._start("again", best, deadline),
            lambda: self._start(name, tried, deadline),
            deadline,
            in_step=False,
            plan=self._tour,
            in_turn_because=self._in_turn_because,
            adjust=self._with_cold_cache,
            changes_training=lambda own: self._second_runs.changes_training(own, self._reference),
            base=next((side for _, side in self._live), None),
        )
        outcome = self._outcome(comparison, lambda: self._second_runs.judge(comparison, self._reference))
        if comparison.new and outcome.sight and is_other_batch(outcome.sight.samples, self._reference.samples):
            outcome.training = comparison.new.training()
        return replace(outcome, unwritten=self._edition(tried)[1])

    def _prove(self, setting: Setting, deadline: float) -> Outcome:
        self.stop()
        comparison = Comparison(
            lambda: self._start("proof-baseline", Setting(), deadline),
            lambda: self._start("proof-tuned", setting, deadline),
            deadline,
            in_step=True,
            plan=self._tour,
            in_turn_because=self._in_turn_because,
            adjust=self._with_cold_cache,
            resumes=True,
        )
        second_runs = self._second_runs_of(Setting()) if setting.point else self._second_runs
        return self._outcome(comparison, lambda: second_runs.judge(comparison))

    def _outcome(self, comparison: Comparison, judge: Callable[[], Sameness]) -> Outcome:
        comparison.carry_out()
        base, new = comparison.base, comparison.new
        outcome = Outcome(run=new.name if new else "", in_turn_because=comparison.in_turn_because)
        if comparison.error:
            whose = "Its rival has failed. " if comparison.base_failed else ""
            return replace(outcome, error=whose + comparison.error)
        if not (base and new and comparison.found):
            return replace(outcome, ran_out_of_time=True, was_compiling=bool(new and new.is_compiling))
        for side in (base, new):
            side.training()  # which brings its notes up to date
        return replace(
            outcome,
            sight=self._sight(new),
            rival=self._sight(base),
            gain=comparison.found,
            ran_out_of_time=not comparison.is_decided,
            resumed=comparison.resumed,
            unseen=comparison.unseen_pauses(),
            sameness=judge(),
        )

    def _sight(self, side: Side) -> Sight:
        seen = sight.of(side)
        return replace(seen, start_s=self._with_cold_cache(side, side.costs()).start_s)

    def _with_cold_cache(self, side: Side, costs: Costs) -> Costs:
        """A real job compiles from nothing, so each side that compiles pays what the first did."""
        if not side.compiling_s:
            return costs
        self._cold_s = max(self._cold_s, side.compiling_s)
        return replace(costs, start_s=costs.start_s + self._cold_s - side.compiling_s)

    def _start(self, name: str, setting: Setting, deadline: float, kind: str = "same") -> Side:
        params = {f"apply.{remedy}": as_text(value) for remedy, value in setting.remedies.items()}
        run = self._runs.start(name, self._edition(setting)[0], Trial(kind), params)
        self._live.append((setting, Side(self._runs, run, deadline)))
        return self._live[-1][1]

    def _edition(self, setting: Setting) -> tuple[Edition, str]:
        """With the reason why its remedies are applied by the probe, if they are."""
        try:
            patch = self.patch(setting)
            if setting.remedies and _is_idle(patch, self.patch(_without_last(setting))):
                raise UnwritableError("the call that it would change was not found")
        except UnwritableError as error:
            return Edition(point=setting.point, settings={"apply": setting.remedies}), str(error)
        files = {path: Version(content, path.stat().st_mode & 0o777) for path, content in patch.files.items()}
        return Edition(files, setting.point, {"command": patch.command} if patch.command else {}), ""

    def _second_runs_of(self, setting: Setting) -> SecondRuns:
        return SecondRuns(lambda name, deadline, kind: self._start(name, setting, deadline, kind))


def _without_last(setting: Setting) -> Setting:
    return replace(setting, remedies=dict(list(setting.remedies.items())[:-1]))


def _is_idle(patch: writing.Patch, without: writing.Patch) -> bool:
    return (patch.files, patch.command) == (without.files, without.command)
