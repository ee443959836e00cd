"""Each trial as a run of the study, which is made only if it is not stored."""

import math
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from profsweep.capture.supervisor import reserve_seconds
from profsweep.engine import controller, staleness
from profsweep.engine.execute import execute
from profsweep.engine.job import ANALYSIS_UNFINISHED
from profsweep.errors import ProfsweepError
from profsweep.postprocess.study_tables import TUNING
from profsweep.probe import job
from profsweep.results.files import read_record, write_record
from profsweep.results.fingerprint import Judge
from profsweep.results.layout import Results, latest, standing
from profsweep.results.record import GOOD, RunRecord
from profsweep.study.plan import make
from profsweep.study.settings.config import Study
from profsweep.study.settings.layers import merge
from profsweep.study.settings.scalars import as_scalars, as_text
from profsweep.study.settings.sweep import Point, Sweep
from profsweep.study.spec import Plan
from profsweep.tune.trials import Result, Trial

_TOOK = "trial.json"
# No user can type it, so their own runs stay listed beside the trials.
_LABEL = "(tune)"


class NotStoredError(Exception):
    pass


def tracer(study: Study) -> str:
    return next((name for name in study.settings["profilers"] if name not in ("none", "ncu")), "")


def plan_of(
    study: Study,
    points: list[Point],
    results: Path,
    label: str = "",
    *more: dict[str, Any],
    trial: job.Trial | None = None,
) -> Plan:
    """One run of each point, with `more` settings. Unless those name a profiler, it is only timed."""
    added = [as_scalars(settings, "tune") for settings in more]
    fixed = {"repeats": 1, "profilers": next((one["profilers"] for one in more if "profilers" in one), ["none"])}
    layers = [*study.layers[:-1], merge([study.layers[-1], *added])]
    plan = make(
        replace(study, layers=layers, settings=study.settings | fixed, sweep=Sweep(points, [])), results, label, trial
    )
    return replace(plan, label=_LABEL)


@dataclass
class Runs:
    study: Study
    points: list[Point]
    results: Path
    say: controller.Say
    on_slurm: bool
    """Then a run from elsewhere does not count."""
    stored_only: bool = False
    names: list[str] = field(default_factory=list)
    plan: Plan | None = None
    """That of the last trial, which lists them all."""
    _counts: Counter[str] = field(default_factory=Counter)
    _starts: list[str] = field(default_factory=list)
    _spent_s: float = 0

    def __call__(self, trial: Trial) -> Result:
        began, self.plan = time.monotonic(), self._plan(trial)
        (spec,), results = self.plan.runs, Results(self.plan.results)
        folder = results.run(spec.name)
        need = self._need(trial, self.plan, standing(folder))
        if need != "nothing":
            if self.stored_only:
                raise NotStoredError
            (results.folder / TUNING).unlink(missing_ok=True)
            self.say(f"{time.strftime('%H:%M:%S')} [{self._spent_s / 60:.1f} min] {spec.record.label}")
            execute(self.plan, False, lambda line: None, ["*"] * (need == "capture"), wait_for_lock=self.on_slurm)
        record = standing(folder)
        if record is None or not _has_ended(record):
            raise ProfsweepError(f"{spec.name} was ended from outside. Run the same command again to go on.")
        if not (took := latest(folder) / _TOOK).exists():
            ran = datetime.fromisoformat(record.ended) - datetime.fromisoformat(record.started)
            write_record(took, {"seconds": max(time.monotonic() - began, ran.total_seconds())})
        result = Result.read(folder, read_record(took)["seconds"])
        self._starts.append(record.started)
        self._spent_s += result.seconds
        return result

    def _need(self, trial: Trial, plan: Plan, record: RunRecord | None) -> staleness.Need:
        (spec,) = plan.runs
        # One that is older than the baseline belongs to another search. The proof must be fresh, and in turn.
        since = max(self._starts if trial.name.startswith("proof") else self._starts[:1], default="")
        if not (record and _has_ended(record) and record.started > since):
            return "capture"
        if record.status in GOOD or record.analysis_error == ANALYSIS_UNFINISHED:
            return staleness.needs(plan, self.on_slurm)[spec.name]
        is_same = Judge(plan.folder).is_current(record, latest(Results(plan.results).run(spec.name)), spec.request)
        had_less_time = record.status == "timeout" and record.resources["minutes"] < spec.allocation.minutes
        return "nothing" if is_same and self._starts and not had_less_time else "capture"

    def _plan(self, trial: Trial) -> Plan:
        remedies, kind = trial.setting.remedies, "varied" if trial.kind == "varied" else "same"
        self._counts[trial.name] += 1
        label = f"tune-{trial.name}-{self._counts[trial.name]}"
        seed = {} if "PYTHONHASHSEED" in self.study.settings.get("env", {}) else {"PYTHONHASHSEED": 0}
        settings = {"apply": remedies, "env": seed}
        settings |= {"profilers": [tracer(self.study)]} if trial.kind == "profile" else {}
        where = self.study, [self.points[trial.setting.point]], self.results, label
        (unlimited,) = plan_of(*where, settings).runs
        minutes = math.ceil((trial.limit_s + reserve_seconds(trial.limit_s)) / 60)
        asked = job.Trial(kind)
        if trial.rival:
            asked = job.Trial(kind, round(float(trial.rival.steps.mean()) / 1000, 6), round(trial.rival.before_s, 2))
        limits = {"resources": {"minutes": min(minutes, unlimited.allocation.minutes)}}
        plan = plan_of(*where, settings, limits, trial=asked)
        (spec,) = plan.runs
        params = spec.record.params | {f"apply.{name}": as_text(value) for name, value in remedies.items()}
        # Another budget gives other limits, and is no reason to repeat a trial.
        record = replace(spec.record, trial=True, params=params, fingerprint=unlimited.record.fingerprint)
        self.names.append(spec.name)
        spec = replace(spec, record=record, request=unlimited.request)
        return replace(plan, runs=[spec], study=replace(plan.study, runs=self.names[:]))


def _has_ended(record: RunRecord) -> bool:
    return bool(record.ended) and (not record.interrupted or record.status == "out_of_memory")
