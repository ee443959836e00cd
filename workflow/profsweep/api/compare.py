"""profsweep.compare"""

import math
import os

from profsweep.analysis.compare.matching import compare_studies, failures, has_times
from profsweep.errors import ProfsweepError
from profsweep.postprocess.load_side import load_side
from profsweep.report.comparison import Comparison
from profsweep.results.redaction.learning import redactor_for


def compare(
    base: str | os.PathLike[str],
    new: str | os.PathLike[str],
    *,
    fail_over: float | None = None,
    key_node: str | None = None,
    iter_start: int | None = None,
    iter_stop: int | None = None,
) -> Comparison:
    """Say how step time changed from `base` to `new`, how sure that is, and why. Nothing is written.

    Each side is a trace, a folder of ranks, a run's folder, a results folder, or `results@LABEL` for the runs of one
    label. With `fail_over`, the result's `regression` says whether any point is slower by that many percent and
    beyond noise, or has failed. `key_node`, `iter_start` and `iter_stop` choose the steps of traces, as in `analyze`.
    """
    if fail_over is not None and not (math.isfinite(fail_over) and fail_over >= 0):
        raise ProfsweepError(f"--fail-over is a percentage of 0 or more, such as 5, not {fail_over}.")
    given = {"key_node": key_node, "iter_start": iter_start, "iter_stop": iter_stop}
    options = {name: value for name, value in given.items() if value is not None}
    names = os.fspath(base), os.fspath(new)
    sides = load_side(names[0], options), load_side(names[1], options)
    failed = failures(*sides)
    trips = bool(failed) and fail_over is not None
    points, warnings = ([], []) if trips and not has_times(sides[1]) else compare_studies(*sides, fail_over)
    comparison = Comparison(
        *names, fail_over, trips or any(point.regression for point in points), points, warnings, failed
    )
    return redactor_for(*(run.folder for side in sides for run in side.runs)).data(comparison)
