"""Finds the study that has measured a watched program."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from profsweep.analysis.study.model import Point
from profsweep.analysis.watched.prediction import Prediction
from profsweep.errors import ProfsweepError
from profsweep.postprocess.load_results import load_study
from profsweep.results.notices import notice
from profsweep.results.record import StudyRecord
from profsweep.trace.readers.probe import ProbeRecord, read_records


def find_prediction(watched: ProbeRecord, near: list[Path]) -> Prediction | None:
    """The latest of the same file, arguments and ranks. Failing that, one of other arguments, if there is only one.

    It may be in the results of a study in one of the folders `near`, or in a folder directly below one.
    """
    same, others = [], []
    for results, point, measured in _measured(near):
        if measured.program[0] == watched.program[0] and (measured.world or 1) == (watched.world or 1):
            if measured.program == watched.program:
                same.append(Prediction(point, str(results), []))
            else:
                others.append(Prediction(point, str(results), [notice("watch_predicted_otherwise")]))
    if same:
        return max(same, key=lambda one: one.point.record.started)
    return others[0] if len(others) == 1 else None


def _measured(near: list[Path]) -> Iterator[tuple[Path, Point, ProbeRecord]]:
    patterns = [f"{folder}{StudyRecord.FILE}" for folder in ("", "*/", "*/results/")]
    for results in sorted({path.parent.resolve() for folder in near for one in patterns for path in folder.glob(one)}):
        with suppress(ProfsweepError, OSError):  # a study that cannot be read is for `run` to complain of
            for point in load_study(results).points:
                is_plain = point.record.profiler == "none" and not point.record.trial and point.timed
                measured = read_records(point.timed[0].folder).get(0) if is_plain else None
                if measured and not measured.facts.get("remedies"):
                    yield results, point, measured
