"""Gathers a study's runs into summary.csv, points.csv and report.html."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from profsweep.analysis.compare.edits import before_and_after
from profsweep.analysis.study import breakdown
from profsweep.analysis.study.answer import answers, without_answer
from profsweep.analysis.study.cautions import cautions
from profsweep.analysis.study.fixes import first_fixes
from profsweep.analysis.study.ranking import rankings
from profsweep.analysis.study.tables import add_study_figures, findings_table, points_table, summary_table
from profsweep.analysis.study.whole import Whole, wholes_of
from profsweep.errors import ProfsweepError
from profsweep.postprocess.load_results import load_study
from profsweep.report.page import write_page
from profsweep.report.study_data import study_data, tuning_data
from profsweep.results import notices
from profsweep.results.files import read_record
from profsweep.results.layout import Results
from profsweep.results.notices import Notice
from profsweep.results.record import GOOD, StudyRecord
from profsweep.results.redaction.learning import redactor_for
from profsweep.results.redaction.redactor import Redactor
from profsweep.results.tables import read_table, redact_table, write_table

TUNING = "tuning.json"
"""What a finished search has to say."""


@dataclass(frozen=True, eq=False)
class Collected:
    """A study's results. Credentials are redacted, except in the names of runs, which are those of their folders."""

    folder: Path
    summary: pd.DataFrame = field(repr=False)
    """summary.csv: a row per run."""
    points: pd.DataFrame = field(repr=False)
    """points.csv: a row per setting and profiler, with its repeats aggregated."""
    findings: pd.DataFrame = field(repr=False)
    """Every run's findings.csv, with the run's name in front."""
    answer: list[str]
    """The fastest setting in words: one entry, or one for each value of `compare_within` or group of like traces.
    Each sentence has a line of its own, and the first is the conclusion."""
    cautions: list[Notice]
    """What limits the answer."""
    failed: bool
    """Whether any run that was asked for gave no result."""
    edits: list[str] = field(default_factory=list)
    """Each setting's step time before and after the program's last edit."""
    breakdown: list[str] = field(default_factory=list)
    """For a study of one setting: where a step's time goes, by phase, module and line."""
    first_fixes: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """Each setting's first finding, with the `run` that it is from: an unprofiled one where that can see it."""
    whole: list[Whole] = field(default_factory=list)
    """How long the whole training will take and what to ask for, in words: for the fastest setting of each answer."""
    warnings: list[dict[str, str]] = field(default_factory=list, repr=False)
    """The `text` of each warning, with its `run`. The summary has those of a run in one cell."""

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def table(self, name: str) -> pd.DataFrame:
        """One per-run table, such as "kernels" or "steps", of all good runs, with the run's name in front."""
        good = self.summary.loc[self.summary["status"].isin(GOOD), "run"]
        files = {run: path for run in good if (path := self.folder / "runs" / run / f"{name}.csv").is_file()}
        if not files:
            raise ProfsweepError(f"No good run in {self.folder} has a table `{name}`.")
        joined: pd.DataFrame = pd.concat({run: read_table(path) for run, path in files.items()}, names=["run"])
        return joined.reset_index(0).reset_index(drop=True)


def read_tuning(results: Path) -> tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]:
    said = read_record(results / TUNING)
    said["cautions"] = notices.from_json(said["cautions"])
    return said, read_table(results / "tuning.csv"), read_table(results / "tuning_edits.csv")


def collect(results: Path, templates: Path | None = None) -> Collected:
    """`templates` is a study's own templates/ folder, whose report/ files take the place of ours."""
    study = load_study(results)
    ranked = rankings(study)
    add_study_figures(study, ranked)
    summary, points = summary_table(study), points_table(study, ranked)
    redactor = redactor_for(results)
    shared_summary, shared_points = redact_table(summary, redactor), redact_table(points, redactor)
    write_table(results / "summary.csv", shared_summary, redactor)
    write_table(results / "points.csv", shared_points, redactor)
    said, notes = answers(study, ranked), cautions(study, ranked)
    wholes = wholes_of(study, ranked)
    data = study_data(study, said, wholes, notes, shared_summary, shared_points)
    if any(run.record.trial for run in study.runs) and (results / TUNING).exists():
        data["tuning"] = tuning_data(*read_tuning(results))
    write_page(results / "report.html", study, data, redactor, templates)
    before = Results(results).before
    collected = Collected(
        results,
        _redacted_but_for_names(summary, redactor),
        _redacted_but_for_names(points, redactor),
        _redacted_but_for_names(findings_table(study), redactor),
        ["\n".join(answer.lines) for answer in said] or [without_answer(study)] * study.several_traces,
        notes,
        any(run.failed for run in study.runs),
        before_and_after(load_study(before), study) if (before / StudyRecord.FILE).is_file() else [],
        breakdown.sentences(run) if (run := breakdown.telling_run(study)) else [],
        [row for runs in study.settings.values() for row in first_fixes(runs)],
        wholes,
        [{"run": run.record.run, "text": text} for run in study.runs for text in run.warnings],
    )
    return redactor.data(collected)


def _redacted_but_for_names(table: pd.DataFrame, redactor: Redactor) -> pd.DataFrame:
    return redact_table(table, redactor).assign(**{name: table[name] for name in ("run", "point") if name in table})
