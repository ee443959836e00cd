"""What could be tried next on top of the best setting so far, and how much each promises."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from profsweep.analysis import knowledge
from profsweep.study.settings.scalars import as_text
from profsweep.tune.trials import WORTH, Note, Result, Setting, Speedup, Value

Verdict = Literal["kept", "no_gain", "changed_training", "failed", "not_applicable", "confirmed"]
# What did not pay is tried again once its part of the step has grown so many times.
_GROWN = 1.5
_MOST_MISSES = 2


@dataclass(frozen=True)
class Space:
    points: Sequence[Mapping[str, str]] = ({},)
    """The user's sweep. The first is the baseline."""
    exact: bool = False
    has_tracer: bool = False
    fixed: Collection[str] = ()
    """Remedies that the config turns on or off itself."""

    def describe(self, setting: Setting) -> str:
        swept = [pair for pair in self.points[setting.point].items() if pair not in self.points[0].items()]
        return " ".join(f"{name}={as_text(value)}" for name, value in [*swept, *setting.remedies.items()])


@dataclass(frozen=True)
class Move:
    name: str
    """A remedy, or an axis of the user's."""
    value: Value
    setting: Setting
    promise_pct: float = 0
    start_s: float = 0
    obstacle: str = ""
    is_axis: bool = False
    along: tuple[str, ...] = ()
    """Remedies that come with it."""

    def __str__(self) -> str:
        return f"{self.name}={as_text(self.value)}"


@dataclass(frozen=True)
class Row:
    """A move, and what came of it."""

    move: Move
    verdict: Verdict
    reason: str
    results: Sequence[Result] = ()
    rivals: Sequence[Result] = ()
    """The runs of the best setting before it."""
    gain: Speedup | None = None
    """Over those."""


def moves(space: Space, setting: Setting, best: Result, savings: Mapping[str, float], rows: list[Row]) -> list[Move]:
    """The most promising for its cost first. One with an obstacle cannot be tried."""
    remedies = knowledge.load("remedies").items()
    found = [move for name, known in remedies for move in _of_remedy(name, known, space, setting, best, savings, rows)]
    found += _workers_that_persist(space, setting, rows)
    found.sort(key=lambda move: -move.promise_pct / (best.seconds + move.start_s))
    return [*_of_axes(space, setting, rows), *found]


def _of_axes(space: Space, setting: Setting, rows: list[Row]) -> Iterator[Move]:
    """Each value once, in the point that differs least from the best."""
    here = space.points[setting.point].items()
    tried = {*space.points[0].items(), *here, *((row.move.name, row.move.value) for row in rows if row.move.is_axis)}
    for place, point in sorted(enumerate(space.points), key=lambda entry: len(entry[1].items() - here)):
        if place not in {row.move.setting.point for row in rows if row.move.is_axis}:
            for axis, value in [pair for pair in point.items() if pair not in tried][:1]:
                tried.add((axis, value))
                yield Move(axis, value, replace(setting, point=place), is_axis=True)


def _of_remedy(
    name: str,
    known: dict[str, Any],
    space: Space,
    setting: Setting,
    best: Result,
    savings: Mapping[str, float],
    rows: list[Row],
) -> Iterator[Move]:
    note, now = best.notes.get(name, Note("PyTorch is not used")), setting.remedies.get(name)
    wait = best.metrics.get("data_wait_pct") or 0
    share = {"data": wait, "optimizer": best.optimizer_pct, "compute": 100 - wait}[known["part"]]
    promise = max([share * known["saves"], *(savings.get(finding, 0) for finding in known.get("findings", ()))])
    own = [row for row in rows if row.move.name == name and not row.move.is_axis]

    obstacle = "the config sets it" if name in space.fixed else note.obstacle
    if space.exact and known.get("exact") not in (True, *["gpu"] * best.program.on_gpu):
        obstacle = obstacle or "it changes the arithmetic, and --exact was given"
    if share < 100 * (1 - 1 / WORTH):
        obstacle = obstacle or f"the part of a step that it could shorten is only {share:.1f}%"
    if name == "persistent_workers" and not best.training.has_epochs:
        obstacle = obstacle or "no epoch ends within a trial, so its gain cannot be measured"

    values: list[Any] = [True] if now is None else [known["then"]] if now is True and "then" in known else []
    if now is True and (space.exact or not best.program.on_gpu):
        values = []
    if name in _NUMBERS:
        values = _NUMBERS[name](int(now if now is not None else note.own or 0), note, best, own)
        obstacle = obstacle or "the job's CPUs and memory leave no other value" * (not values)
    kept = max((place for place, row in enumerate(rows) if row.verdict == "kept"), default=-1)
    if sum(row.move.name == name and row.verdict == "no_gain" for row in rows[kept + 1 :]) >= _MOST_MISSES:
        values = []
    for value in values or [True] * bool(obstacle):
        earlier = [row for row in own if as_text(row.move.value) == as_text(value)]
        if all(row.verdict == "no_gain" and promise > _GROWN * row.move.promise_pct for row in earlier):
            tried = replace(setting, remedies=setting.remedies | {name: value})
            yield Move(name, value, tried, promise, known.get("start_s", 0), obstacle)


def _workers_that_persist(space: Space, setting: Setting, rows: list[Row]) -> Iterator[Move]:
    """With short epochs, workers alone lose more in starting than they gain."""
    if "persistent_workers" not in {*space.fixed, *(row.move.name for row in rows)}:
        lost = (row for row in rows if (row.move.name, row.verdict) == ("loader_workers", "no_gain"))
        first = next((row.move for row in lost if row.results[0].training.has_epochs), None)
        if first and first.name not in setting.remedies:
            both = replace(setting, remedies=setting.remedies | {first.name: first.value, "persistent_workers": True})
            yield Move("persistent_workers", True, both, first.promise_pct, along=(first.name,))


def _workers(now: int, note: Note, best: Result, earlier: list[Row]) -> list[int]:
    """As many as would have had each batch ready in time, and failing that half as many more."""
    busy = max(1 - (best.metrics.get("data_wait_pct") or 0) / 100, 0.01)
    needed = math.ceil(now / busy if now else 1 / busy - 1) + 1
    most = [best.cpus]
    if best.program.worker_mb and math.isfinite(best.memory_mb):
        most.append(now + int((0.9 * best.memory_mb - best.program.host_mb) / best.program.worker_mb))
    for row in earlier:
        # One worker cannot repeat another's samples.
        most += [int(row.move.value) > 1] * (row.verdict == "changed_training")
        most += [int(row.move.value) // 2] * (row.verdict == "failed")
    first = int(min(needed, *most))
    return [value for value in dict.fromkeys((first, (now + first) // 2)) if value > now]


def _threads(now: int, note: Note, best: Result, earlier: list[Row]) -> list[int]:
    most = min(best.cpus, best.program.cores)
    values = (1,) if best.program.on_gpu else (most, now // 2)
    return [value for value in dict.fromkeys(values) if value not in (0, now, note.own)]


_NUMBERS = {"loader_workers": _workers, "threads": _threads}
