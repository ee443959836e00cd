"""Pairs the settings of two studies."""

from profsweep.analysis.compare.setting import Compared, compare_setting, measured
from profsweep.analysis.study.change import CONFIDENCE
from profsweep.analysis.study.model import Point, Run, Study
from profsweep.errors import ProfsweepError
from profsweep.results.notices import Notice, notice
from profsweep.wording import listed


def compare_studies(base: Study, new: Study, fail_over: float | None) -> tuple[list[Compared], list[Notice]]:
    """The settings that both sides measured, and warnings about the others. Two lone settings are always a pair."""
    before, after = _settings(base, "base"), _settings(new, "new")
    if len(_names(base)) == len(_names(new)) == 1:
        (one, old), (other, fresh) = *before.items(), *after.items()
        pairs = {one if one == other else f"{one} → {other}": (old, fresh)}
        warnings = []
    else:
        pairs = {name: (before[name], after[name]) for name in before if name in after}
        warnings = [
            notice("points_not_compared", side=side, points=missing)
            for side, has in (("base", before), ("new", after))
            if (missing := [name for name in {**before, **after} if name not in has])
        ]
    if not pairs:
        raise ProfsweepError(
            f"The two sides have no point in common: the base has {listed(before)}, and the new side {listed(after)}. "
            "To compare different points, give two run folders (results/runs/<run>)."
        )
    # Any one point can trip the gate, so the points share its false alarms between them (Bonferroni).
    confidence = 1 - (1 - CONFIDENCE) / len(pairs)
    return [compare_setting(name, *sides, fail_over, confidence) for name, sides in pairs.items()], warnings


def failures(base: Study, new: Study) -> dict[str, str]:
    """The new side's runs that gave no result, with their causes, but for those that the base fails at too."""
    hopeless = {_kind(point.runs[0]) for point in base.points if all(run.failed for run in point.runs)}
    failed = [run for run in new.runs if run.failed and not run.record.trial and _kind(run) not in hopeless]
    return {run.record.run: run.record.error or run.record.status for run in failed}


def has_times(study: Study) -> bool:
    return any(map(measured, study.points))


def _kind(run: Run) -> tuple[str, str]:
    return run.unlabelled_point, run.record.profiler


def _names(study: Study) -> set[str]:
    return {run.unlabelled_point for run in study.runs}


def _settings(study: Study, side: str) -> dict[str, list[Point]]:
    settings: dict[str, list[Point]] = {}
    for point in study.points:
        if measured(point):
            settings.setdefault(point.runs[0].unlabelled_point, []).append(point)
    if not settings:
        causes = (
            f"{run.record.run}: {run.record.error or ('it has no times' if run.good else run.record.status)}"
            for run in study.runs
        )
        raise ProfsweepError(f"The {side} side has no run to compare. {listed(causes, '; ')}")
    return settings
