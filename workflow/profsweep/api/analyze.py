"""Tables and a report from traces that already exist."""

import fcntl
import math
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from profsweep.analysis.options import Options
from profsweep.errors import ProfsweepError
from profsweep.postprocess import brought_runs
from profsweep.postprocess.study_tables import Collected, collect
from profsweep.results.record import RunRecord, StudyRecord
from profsweep.results.watched import NOT_WATCHED, is_watched
from profsweep.trace.ncu import REPORT_SUFFIXES
from profsweep.trace.readers import forms, readers

if TYPE_CHECKING:
    from profsweep.api.account import Accounted

PathLike = str | os.PathLike[str]
_OURS = ("runs", "summary.csv", "points.csv", "report.html", StudyRecord.FILE)
_LONGEST_NAME = 100


class _NotGiven(str):
    """So that the default can be told from the same name when it is given."""


USUAL_OUT = _NotGiven("analysis")
# Those of the inputs that are no timelines: Nsight Compute's reports, memory snapshots and Poplar's profiles.
_OTHER_ENDINGS = (*REPORT_SUFFIXES, ".pickle", ".pkl", ".pop")


def analyze(
    paths: PathLike | Iterable[PathLike],
    out: PathLike = USUAL_OUT,
    *,
    window: Literal["steps", "gpu"] | None = None,
    key_node: str | None = None,
    iter_start: int | None = None,
    iter_stop: int | None = None,
    samples_per_step: float | None = None,
    job: str = "",
) -> "Collected | Accounted":
    """Analyse each path, a trace or a folder of ranks, as one run, and write the results to `out`.

    A path that cannot be read becomes a failed row, with its cause in `error`. If none can be, this raises
    ProfsweepError with a line for each, and `out` stays as it was. `out` may hold an earlier analysis, which is
    replaced, but not the results of a study. Input that has not changed since then is not read again.

    The folder of a watched job is analysed alone, and into itself unless `out` is given. `job` chooses one Slurm job
    of those that it holds.
    """
    inputs = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    given = window, key_node, iter_start, iter_stop
    options = asdict(Options(*given))
    if not inputs:
        raise ProfsweepError("Name at least one trace, or folder of ranks, to analyse.")
    if watched := next(filter(is_watched, inputs), None):
        if len(inputs) > 1 or samples_per_step or any(value is not None for value in given):
            raise ProfsweepError(f"{watched} is a watched job. Analyse it alone, and without the options for traces.")
        from profsweep.api.account import analyse

        return analyse(watched, watched if out is USUAL_OUT else Path(out), job)
    if job:
        raise ProfsweepError(NOT_WATCHED)
    if samples_per_step is not None and not 0 < samples_per_step < math.inf:
        raise ProfsweepError(f"samples_per_step must be a positive number, not {samples_per_step}.")
    out = Path(out)
    earlier = _replaceable_runs(out, inputs)

    records = [RunRecord(name, name, "", samples_per_step=samples_per_step) for name in _run_names(inputs)]
    with _staging(out) as staging:
        brought_runs.analyse_all(inputs, records, options, staging / "runs", out / "runs")
        records = [RunRecord.load(staging / "runs" / record.run) for record in records]
        if all(record.error for record in records):
            raise ProfsweepError("\n".join(record.error for record in records))
        StudyRecord(out.resolve().name, [record.run for record in records], from_traces=True).save(staging)
        collected = collect(staging)
        _publish(staging, out, earlier)
    return replace(collected, folder=out)


@contextmanager
def _staging(out: Path) -> Iterator[Path]:
    """A results folder inside `out`, which is gone afterwards. So is any that a killed analysis left."""
    created = [folder for folder in (out, *out.parents) if not folder.exists()]
    staging = out / f".analyze-{uuid.uuid4().hex[:8]}"
    out.mkdir(parents=True, exist_ok=True)
    lock = os.open(out, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for left in out.glob(".analyze-*"):
                shutil.rmtree(left, ignore_errors=True)
        except BlockingIOError:
            raise ProfsweepError(f"Another analysis is writing to {out}. Wait, or choose another folder.") from None
        except OSError:
            pass  # the file system has no locks
        (staging / "runs").mkdir(parents=True)
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        os.close(lock)
        for folder in created:
            with suppress(OSError):
                folder.rmdir()


def _replaceable_runs(out: Path, inputs: list[Path]) -> list[str]:
    """The runs of an earlier analysis in `out`. Refuses a place where writing would cost anything else."""
    if out.exists() and not out.is_dir():
        raise ProfsweepError(f"{out} is a file. The output is a folder: choose another name.")
    for path in inputs:
        places = (path.resolve(), Path(os.path.abspath(path)))
        if any(place.is_relative_to(out.resolve() / name) for name in _OURS for place in places):
            raise ProfsweepError(f"{path} lies where the results would be written. Choose another output folder.")
    study = StudyRecord.load(out) if (out / StudyRecord.FILE).is_file() else None
    if (study and not study.from_traces) or (out / ".profsweep").exists():
        raise ProfsweepError(f"{out} holds the results of a study, which would be lost. Choose another output folder.")
    if is_watched(out):
        raise ProfsweepError(f"{out} holds a watched job. Choose another output folder.")
    if study:
        return study.runs
    if taken := [name for name in _OURS if os.path.lexists(out / name)]:
        raise ProfsweepError(
            f"{out} already has a {taken[0]} that is not from profsweep. Choose another output folder."
        )
    return []


def _publish(staging: Path, out: Path, earlier: list[str]) -> None:
    study, present = StudyRecord.load(staging), {entry.name for entry in (out / "runs").glob("*")}
    if foreign := sorted(present.intersection(study.runs).difference(earlier)):
        raise ProfsweepError(f"{out / 'runs' / foreign[0]} is not from profsweep. Choose another output folder.")
    unchanged = {run for run in study.runs if (staging / "runs" / run).is_symlink()}
    # Until all are in place the record lists old and new, so that the next call still knows every one as ours.
    replace(study, runs=list(dict.fromkeys([*study.runs, *earlier]))).save(out)
    (out / "runs").mkdir(exist_ok=True)
    for run in present.intersection(earlier) - unchanged:
        (out / "runs" / run).rename(staging / f".{run}")
    for run in set(study.runs) - unchanged:
        (staging / "runs" / run).rename(out / "runs" / run)
    for name in _OURS[1:]:
        (staging / name).replace(out / name)


def _run_names(inputs: list[Path]) -> list[str]:
    """File names without their suffixes. Equal ones get the nearest folder that tells them apart, or else a number."""
    paths = [Path(os.path.abspath(path)) for path in inputs]
    endings = [*_OTHER_ENDINGS, *forms(), *(suffix for reader in readers() for suffix in reader.SUFFIXES)]
    parts = "|".join(re.escape(part) for ending in endings for part in re.findall(r"\.[^.]+", ending))
    stems = [_plain(re.sub(f"(?i)({parts})+$", "", path.name) or path.name) for path in paths]
    names: dict[str, str] = {}
    for path, stem in zip(paths, stems, strict=True):
        name = stem
        alike = {other.parent for other, its in zip(paths, stems, strict=True) if its.lower() == stem.lower()}
        if len(alike) > 1 and (own := path.parent.relative_to(os.path.commonpath(alike)).parts):
            name = _plain("-".join((*own, stem)))
        numbered = (f"{name}-{number}" if number > 1 else name for number in range(1, len(paths) + 2))
        name = next(candidate for candidate in numbered if candidate.lower() not in names)
        names[name.lower()] = name
    return list(names.values())


def _plain(text: str) -> str:
    safe = re.sub(r"[^\w.=,+-]+", "_", text).encode()[-_LONGEST_NAME:].decode(errors="ignore")
    return safe.lstrip(".=+-") or "trace"
