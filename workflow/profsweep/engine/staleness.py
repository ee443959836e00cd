"""Decides what each run still needs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from profsweep import digests
from profsweep.engine.job import ANALYSIS_UNFINISHED
from profsweep.errors import ProfsweepError
from profsweep.results import analysed
from profsweep.results.fingerprint import Judge, asks_the_same
from profsweep.results.layout import LATEST_ATTEMPT, Results, stored
from profsweep.results.record import GOOD, RunRecord, StudyRecord
from profsweep.study.settings.schema import suggest
from profsweep.study.spec import Plan, RunSpec

Need = Literal["capture", "analyse", "nothing"]


def needs(plan: Plan, on_slurm: bool, rerun: Sequence[str] = ()) -> dict[str, Need]:
    forced = matching(plan, rerun)
    results, judge = Results(plan.results), Judge(plan.folder)
    own = {run.name: "capture" if run.name in forced else _need(results, run, on_slurm, judge) for run in plan.runs}
    return {run.name: "capture" if own.get(run.traced) == "capture" else own[run.name] for run in plan.runs}


def matching(plan: Plan, patterns: Sequence[str]) -> set[str]:
    """A pattern names a run or a point, with or without wildcards; failing that, whole parts of a name."""
    prefix = f"{plan.label}--" if plan.label else ""
    runs = {run.name: [text.removeprefix(prefix) for text in (run.name, run.record.point)] for run in plan.runs}
    names: set[str] = set()
    for pattern in patterns:
        bare = pattern.removeprefix(prefix)
        found = {name for name, forms in runs.items() if any(fnmatchcase(form, bare) for form in forms)}
        found = found or {name for name, forms in runs.items() if f"_{bare}_" in f"_{forms[0]}_"}
        if not found:
            raise ProfsweepError(f"--rerun `{pattern}` matches no run. {suggest(pattern, plan.study.runs[:20])}")
        names |= found
    return names


def under_other_labels(plan: Plan) -> list[RunRecord]:
    """The stored runs that the tables show beside the plan's."""
    if not (plan.results / StudyRecord.FILE).exists():
        return []
    planned, results = set(plan.study.runs), Results(plan.results)
    records = (stored(results.run(name)) for name in StudyRecord.load(plan.results).runs if name not in planned)
    return [record for record in records if record and record.label != plan.label and not record.trial]


def outdated_beside(plan: Plan) -> Iterator[RunSpec]:
    """Runs under other labels keep their capture and their options, but their tables must be as good as the plan's."""
    for record in under_other_labels(plan):
        folder, options = Results(plan.results).run(record.run), record.analysis
        if record.analysis_error not in ("", ANALYSIS_UNFINISHED) or options is None:
            continue  # it would fail again, or nothing says which options it had
        key = digests.of_analysis(options, record.samples_per_step, record.total)
        spec = replace(plan.runs[0], record=record, analysis=options, analysis_key=key)
        if record.status in GOOD and _lacks_tables(folder, record, spec):
            yield spec


def _need(results: Results, spec: RunSpec, on_slurm: bool, judge: Judge) -> Need:
    folder = results.run(spec.name)
    record, retry = stored(folder), stored(folder / LATEST_ATTEMPT)
    if not (record and record.status in GOOD and judge.is_current(record, folder, spec.request)):
        return "capture"
    if retry and asks_the_same(retry, folder / LATEST_ATTEMPT, spec.request):
        return "capture"
    # A trial on the login node does not stand in for the cluster. A cluster's capture serves both.
    if (on_slurm and not record.slurm_job) or not (folder / "job.sh").exists():
        return "capture"
    return "analyse" if _lacks_tables(folder, record, spec) else "nothing"


def _lacks_tables(folder: Path, record: RunRecord, spec: RunSpec) -> bool:
    return record.analysis_key != spec.analysis_key or not analysed.is_whole(folder)
