"""One setting on both sides of a comparison."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

import numpy as np

from profsweep.analysis.compare.explain import Moved, Side, explain
from profsweep.analysis.study.change import BETWEEN_JOBS, Steps, change, lone_spike, stalls_recur
from profsweep.analysis.study.model import Point, Run, lost_to_neighbours
from profsweep.errors import ProfsweepError
from profsweep.results.notices import Notice, notice
from profsweep.wording import listed, milliseconds

# A share of the time lost to other jobs that is worth a warning.
_BUSY = 0.05
# Two runs of the same work count the same, but for rounding.
_SAME_WORK = 0.01


@dataclass(frozen=True)
class Compared:
    point: str
    measure: Literal["step", "window", "kernels"]
    """What base_ms and new_ms are: the mean step, the window where a trace marks no steps, or ncu's summed kernels."""
    base_ms: float
    new_ms: float
    change_pct: float
    low_pct: float | None
    high_pct: float | None
    confidence_pct: float
    interval_over: Literal["repeats", "steps"] | None
    verdict: Literal["slower", "faster", "within noise", "noise unknown"]
    regression: bool
    """Whether this slowdown trips the gate."""
    base_runs: list[str]
    new_runs: list[str]
    causes: list[Moved]
    phases: list[Moved]
    operators: list[Moved]
    kernels: list[Moved]
    warnings: list[Notice]


def compare_setting(
    name: str, base: Sequence[Point], new: Sequence[Point], fail_over: float | None, confidence: float
) -> Compared:
    """Each side is one setting under its profilers. Unprofiled runs give the change, and traced ones its causes."""
    timed = _same_profiler(base, new, traced=False)
    traced = _same_profiler(base, new, traced=True)
    if any(not len(run.steps) for runs in timed for run in runs) and any(
        len(run.steps) for runs in timed for run in runs
    ):
        bare = listed(run.record.run for runs in timed for run in runs if not len(run.steps))
        raise ProfsweepError(
            f"{bare} has no steps and the other side has, so their times cannot be compared. "
            "Name a range that occurs once a step with --key-node."
        )
    stepped, replayed = bool(len(timed[0][0].steps)), {runs[0].record.profiler == "ncu" for runs in timed}
    if len(replayed) > 1:
        raise ProfsweepError("Nsight Compute replays kernels, so its report compares only with another of its reports.")
    neighbours = [lost_to_neighbours(runs) for runs in timed]
    result = change(_times(timed[0]), _times(timed[1]), confidence, neighbours)
    why = explain(*(Side(runs, _accidents(runs)) for runs in traced))

    warnings = _differences(*timed) + _spikes(*timed)
    warnings += _other_work(base, new)
    if max(neighbours) > _BUSY:
        warnings.append(notice("compared_on_busy_node", base_pct=100 * neighbours[0], new_pct=100 * neighbours[1]))
    if True in replayed:
        warnings.append(notice("compared_replayed_launches"))
    elif not stepped:
        warnings.append(notice("compared_whole_windows"))
    if result.over is None:
        warnings.append(notice("noise_unknown"))
    elif result.over == "steps":
        warnings.append(notice("sides_ran_once", noise_pct=100 * BETWEEN_JOBS))
    chosen = [float(run.steps.sum()) for runs in timed for run in runs if run.system.get("window_chosen")]
    if chosen and not result.beyond_noise:
        warnings.append(notice("rare_stall_may_be_missed", window_ms=min(chosen)))
    if traced[0][0] is not timed[0][0]:
        warnings.append(
            notice(
                "causes_from_traced_runs",
                profiler=traced[0][0].record.profiler,
                base_ms=sum(cause.base_ms for cause in why.causes),
                new_ms=sum(cause.new_ms for cause in why.causes),
            )
        )
    return Compared(
        point=name,
        measure="step" if stepped else "kernels" if True in replayed else "window",
        base_ms=result.base_ms,
        new_ms=result.new_ms,
        change_pct=result.pct,
        low_pct=result.low_pct,
        high_pct=result.high_pct,
        confidence_pct=round(100 * confidence, 2),
        interval_over=result.over,
        verdict=("slower" if result.pct > 0 else "faster")
        if result.beyond_noise
        else "within noise"
        if result.over
        else "noise unknown",
        regression=fail_over is not None and result.slower_by(fail_over),
        base_runs=[run.record.run for run in timed[0]],
        new_runs=[run.record.run for run in timed[1]],
        causes=why.causes,
        phases=why.phases,
        operators=why.operators,
        kernels=why.kernels,
        warnings=warnings,
    )


def measured(point: Point) -> list[Run]:
    return point.timed or [run for run in point.runs if run.good and run.whole_ms]


def _same_profiler(base: Sequence[Point], new: Sequence[Point], traced: bool) -> tuple[list[Run], list[Run]]:
    def merit(pair: tuple[Point, Point]) -> tuple[bool, ...]:
        one, other = (point.record.profiler for point in pair)
        return all(point.timed for point in pair), one == other, (one == "none") != traced, (other == "none") != traced

    best = max(((one, other) for one in base for other in new), key=merit)
    return measured(best[0]), measured(best[1])


def _accidents(runs: Sequence[Run]) -> list[int | None]:
    """Each run's lone slow step. One that repeats share is part of the work, and a chosen window has room for any."""
    recur = stalls_recur([run.steps for run in runs])
    return [None if recur or run.system.get("window_chosen") else lone_spike(run.steps) for run in runs]


def _times(runs: Sequence[Run]) -> list[Steps]:
    return [
        np.delete(run.steps, [] if spike is None else [spike]) if len(run.steps) else np.array([run.whole_ms])
        for run, spike in zip(runs, _accidents(runs), strict=True)
    ]


def _spikes(base: list[Run], new: list[Run]) -> list[Notice]:
    spikes = [
        f"{milliseconds(run.steps[spike])} in {run.record.run} ({side})"
        for side, runs in (("base", base), ("new", new))
        for run, spike in zip(runs, _accidents(runs), strict=True)
        if spike is not None
    ]
    if not spikes:
        return []
    whole = change([run.steps for run in base], [run.steps for run in new])
    return [notice("slow_step_set_aside", steps=spikes, change_pct=whole.pct)]


def _other_work(base: Sequence[Point], new: Sequence[Point]) -> list[Notice]:
    """Any of a side's runs may tell, since only some profilers count the arithmetic."""
    measures: dict[str, Callable[[Run], float | None]] = {
        "samples per step": lambda run: run.samples,
        "GFLOP per step": lambda run: run.metrics.get("gflop_per_step"),
    }
    warnings = []
    for what, measure in measures.items():
        values = [[value for one in side for run in measured(one) if (value := measure(run))] for side in (base, new)]
        if all(values):
            before, after = map(fmean, values)
            scatter = max(max(side) - min(side) for side in values)  # as of batches that differ in length
            if abs(after - before) > max(_SAME_WORK * before, scatter):
                warnings.append(notice("work_differs", what=what, base=before, new=after))
    return warnings


def _differences(base: list[Run], new: list[Run]) -> list[Notice]:
    def facts(run: Run) -> dict[str, object]:
        return {
            "GPU": run.gpu_name or ("an unnamed GPU" if run.on_gpu else "none seen"),
            "profiler": run.record.profiler,
            "ranks": run.record.ranks or run.metrics.get("ranks"),
            "window": ("automatic" if run.system.get("window_chosen") else "fixed") * bool(run.record.is_capture),
        }

    warnings = []
    for what in facts(base[0]):
        before, after = ({str(value) for run in runs if (value := facts(run)[what])} for runs in (base, new))
        if before and after and before != after:
            warnings.append(notice("sides_differ", what=what, base=sorted(before), new=sorted(after)))
    if warming := [run.record.run for run in (*base, *new) if any(row["id"] == "warm_up" for row in run.findings)]:
        warnings.append(notice("compared_in_warm_up", runs=list(dict.fromkeys(warming))))
    if unsettled := [
        run.record.run for run in (*base, *new) if run.metrics.get("steady") is False and run.record.is_capture
    ]:
        warnings.append(notice("compared_unsettled", runs=list(dict.fromkeys(unsettled))))
    return warnings
