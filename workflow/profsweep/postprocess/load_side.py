"""Reads one side of a comparison, whatever it is given as, into a study."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from profsweep.analysis.study.model import Run, Study
from profsweep.errors import ProfsweepError
from profsweep.postprocess.load_results import load_run, load_study
from profsweep.results.record import RunRecord, StudyRecord
from profsweep.wording import listed


def load_side(given: str, options: Mapping[str, Any]) -> Study:
    path, label = _path_and_label(given)
    is_study = (path / StudyRecord.FILE).is_file()
    if not is_study and not (path / RunRecord.FILE).is_file():
        return _alone(_analysed(path, options))
    if options:
        raise ProfsweepError(
            f"{path} is already analysed, and --key-node, --iter-start and --iter-stop apply to traces only. "
            "Set them under `analysis:` in its config.yaml, or compare the raw/ folders of two runs."
        )
    return _labelled(load_study(path), label, path) if is_study else _alone(load_run(path))


def _path_and_label(given: str) -> tuple[Path, str | None]:
    """A path that exists as typed is never split, so folders and labels may hold an @."""
    if given and Path(given).exists():
        return Path(given), None
    for at in (index for index, mark in enumerate(given) if mark == "@"):
        if (Path(given[:at]) / StudyRecord.FILE).is_file():
            return Path(given[:at]), given[at + 1 :]
    raise ProfsweepError(f"{given} does not exist. Give a trace, a run's folder, a results folder or RESULTS@LABEL.")


def _labelled(study: Study, label: str | None, path: Path) -> Study:
    labels = list(dict.fromkeys(run.record.label for run in study.runs))
    if label is None and len(labels) < 2:
        return study
    if (label or "") not in labels:
        choices = listed((f"{path}@{name}" if name else str(path) for name in labels), most=10)
        problem = f"no runs labelled {label!r}" if label else "no unlabelled runs"
        raise ProfsweepError(f"{path} has {problem}. Choose from: {choices}.")
    return Study(study.record, [run for run in study.runs if run.record.label == (label or "")])


def _analysed(path: Path, options: Mapping[str, Any]) -> Run:
    from profsweep.postprocess.run_tables import (
        analyse_paths,  # the trace readers are of no use for two results folders
    )

    analysis = analyse_paths([path], options)
    steps, findings = (analysis.tables.get(name, pd.DataFrame()) for name in ("steps", "findings"))
    name = path.resolve().name
    run = Run(
        RunRecord(name, name, str(analysis.system.get("profiler", "")), "ok"),
        path,
        analysis.metrics,
        analysis.warnings,
        analysis.system,
        [{str(key): value for key, value in row.items()} for row in findings.to_dict("records")],
        table=lambda table: analysis.tables.get(table, pd.DataFrame()),
    )
    if not steps.empty:
        run.set_steps(steps["step_ms"][steps["selected"]].to_numpy(float), list(steps["marker"][steps["selected"]]))
    return run


def _alone(run: Run) -> Study:
    return Study(StudyRecord(run.record.run, [run.record.run]), [run])
