"""Which brought traces show the same work. A sweep's settings do by design, but traces may be of any programs."""

import math

import pandas as pd

from profsweep.analysis.study.model import Point, Run

# Two runs of a program differ in what it does now and then, and in the algorithms that libraries pick by timing.
_MOSTLY = 0.8
_SAME_ARITHMETIC = 0.01


def of_same_work(points: list[Point]) -> list[list[Point]]:
    """In groups, each under one profiler."""
    groups: list[list[Point]] = []
    for point in points:
        group = next((group for group in groups if all(_same(point.timed[0], one.timed[0]) for one in group)), None)
        if group is None:
            groups.append(group := [])
        group.append(point)
    return groups


def _same(one: Run, other: Run) -> bool:
    """A step's arithmetic says so in any precision. Without it, a step must launch the same things as often."""
    if (one.record.profiler, one.workers) != (other.record.profiler, other.workers):
        return False
    arithmetic = [run.metrics.get("gflop_per_step") or 0 for run in (one, other)]
    if all(arithmetic):
        return math.isclose(*arithmetic, rel_tol=_SAME_ARITHMETIC)
    mine, theirs = _launches(one), _launches(other)
    shared = mine.keys() & theirs.keys()
    return all(sum(times[key] for key in shared) > _MOSTLY * sum(times.values()) for times in (mine, theirs))


def _launches(run: Run) -> dict[tuple[object, ...], float]:
    """Time by name, size and calls a step: of the compute kernels, or without a GPU of the operators."""
    table, time = (run.table("kernels"), "total_ms") if run.on_gpu else (run.table("ops"), "self_host_ms")
    if not run.on_gpu and not (shaped := run.table("op_shapes")).empty:
        table = shaped.rename(columns={"op": "name"})
    steps = (run.metrics.get("window_ms") or run.steps.sum()) / run.steps.mean()
    times: dict[tuple[object, ...], float] = {}
    for row in table.to_dict("records"):
        if row.get("family") != "communication" and pd.notna(row["calls"]):
            key = row["name"], str(row.get("blocks", row.get("shapes"))), round(row["calls"] / steps)
            times[key] = times.get(key, 0) + row[time]
    return times
