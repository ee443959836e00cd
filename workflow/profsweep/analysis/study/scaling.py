"""How throughput scales with devices, and how time and memory grow along a `compare_within` axis."""

from collections.abc import Iterable
from dataclasses import dataclass

from profsweep.analysis.study.model import Point, Study
from profsweep.analysis.study.ranking import Ranking

ENOUGH_PCT = 75
"""The efficiency that computing centres commonly ask for."""


@dataclass(frozen=True)
class Scaled:
    point: Point
    series: str
    """The settings that are held fixed."""
    workers: int
    speedup: float
    efficiency_pct: float


@dataclass(frozen=True)
class Grown:
    point: Point
    axis: str
    value: str
    series: str
    time_ratio: float
    memory_ratio: float | None


def scaling(study: Study, ranking: Ranking) -> list[Scaled]:
    """Throughput per device against the smallest job that has the same other settings."""
    if not ranking.by_throughput:
        return []
    points = [point for point in ranking.points if point.runs[0].workers]
    sizing = _sizing_axes(study, points)
    scaled = []
    for series, members in _series(study, points, sizing).items():
        members.sort(key=_workers)
        smallest = members[0]
        if _workers(smallest) == _workers(members[-1]):
            continue
        for point in members:
            speedup = ranking.cost(smallest) / ranking.cost(point)
            efficiency = 100 * speedup * _workers(smallest) / _workers(point)
            scaled.append(Scaled(point, series, _workers(point), speedup, efficiency))
    return scaled


def largest_efficient(study: Study, ranking: Ranking) -> Scaled | None:
    enough = [one for one in scaling(study, ranking) if round(one.efficiency_pct) >= ENOUGH_PCT]
    return max(enough, key=lambda one: one.workers, default=None)


def growth(study: Study, decided: list[Ranking]) -> list[Grown]:
    """Step time and peak memory against the first value of each `compare_within` axis, under one profiler."""
    grown = []
    for profiler in dict.fromkeys(ranking.profiler for ranking in decided):
        points = [point for point in study.points if point.timed and point.record.profiler == profiler]
        for name in study.record.compare_within:
            axes = [axis for axis in study.within if axis == name or axis.startswith(f"{name}.")]
            for series, members in _series(study, points, axes).items():
                if len(members) < 2:
                    continue
                for point in members:
                    time, memory = (_ratio(point, members[0], metric) for metric in ("step_ms_mean", "peak_memory_mb"))
                    if time is not None:
                        value = point.record.params.get(name) or point.name(axes)
                        grown.append(Grown(point, name, value, series, time, memory))
    return grown


def _sizing_axes(study: Study, points: list[Point]) -> list[str]:
    """The axes that set the job's size, whatever they are called."""
    alone = [
        axis
        for axis in study.free
        if any(len(set(map(_workers, members))) > 1 for members in _series(study, points, [axis]).values())
    ]
    if alone or len(set(map(_workers, points))) < 2:
        return alone
    # Axes that move together, as a mapping's do: those whose value follows from the size.
    sizes = set(map(_workers, points))
    return [
        axis
        for axis in study.free
        if len({(_workers(point), point.record.params.get(axis)) for point in points}) == len(sizes)
    ]


def _series(study: Study, points: Iterable[Point], varying: list[str]) -> dict[str, list[Point]]:
    fixed = [axis for axis in study.axes if axis not in varying]
    series: dict[str, list[Point]] = {}
    for point in points:
        series.setdefault(point.name(fixed) if fixed else point.record.label, []).append(point)
    return series


def _workers(point: Point) -> int:
    return point.runs[0].workers or 0


def _ratio(point: Point, first: Point, metric: str) -> float | None:
    value, base = point.mean(metric), first.mean(metric)
    return value / base if value is not None and base else None
