"""What could be tried next on top of the best setting so far, and how much each promises."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec

from profsweep.analysis import knowledge
from profsweep.study.settings.scalars import as_text
from profsweep.trials.gain import WORTH
from profsweep.trials.sight import Note, Sight
from profsweep.trials.training import hazards
from profsweep.trials.training.account import DataSet
from profsweep.tune.settings import Outcome, Setting, Value

Verdict = Literal["kept", "no_gain", "changed_training", "failed", "advice", "not_applicable", "confirmed"]
# What did not pay is tried again once another remedy has made its part of the training so many times as large.
_GROWN = 1.5
_MOST_MISSES = 2
# A remedy that takes long to start is not expected to save more than this share.
_MOST_SAVED = 0.5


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
    hazard: hazards.Hazard | None = None
    """With this or an obstacle, it is not tried."""
    condition: str = ""
    """It is tried, but is safe only if this holds."""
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
    outcome: Outcome | None = None


@dataclass
class Standing:
    """How far a search has come."""

    space: Space
    best: Sight
    unedited: Sight
    """The best point of the sweep, without any remedy."""
    setting: Setting = field(default_factory=Setting)
    savings_pct: Mapping[str, float] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)


def moves(standing: Standing) -> list[Move]:
    """The most promising for its cost first."""
    found = [move for name, known in knowledge.load("remedies").items() for move in _of_remedy(name, known, standing)]
    found += _workers_that_persist(standing)
    found.sort(key=lambda move: -move.promise_pct / (30 + standing.best.start_s + move.start_s))
    return [*_of_axes(standing), *found]


def _of_axes(standing: Standing) -> Iterator[Move]:
    """Each value once, in the point that differs least from the best."""
    points, rows = standing.space.points, [row for row in standing.rows if row.move.is_axis]
    here = points[standing.setting.point].items()
    tried = {*points[0].items(), *here, *((row.move.name, row.move.value) for row in rows)}
    for place, point in sorted(enumerate(points), key=lambda entry: len(entry[1].items() - here)):
        if place not in {row.move.setting.point for row in rows}:
            for axis, value in [pair for pair in point.items() if pair not in tried][:1]:
                tried.add((axis, value))
                yield Move(axis, value, replace(standing.setting, point=place), is_axis=True)


def _of_remedy(name: str, known: dict[str, Any], standing: Standing) -> Iterator[Move]:
    space, best, rows, now = standing.space, standing.best, standing.rows, standing.setting.remedies.get(name)
    # Once a remedy's edit is in the program, the best run takes it for the program's own.
    note = (best if now is None else standing.unedited).notes.get(name, Note("PyTorch is not used"))
    if not (unedited := standing.unedited.notes.get(name, note)).edits:  # then the cause came with one of our edits
        note = unedited
    share = _share_pct(name, known["part"], standing)
    promise = max([share * known["saves"], *(standing.savings_pct.get(one, 0) for one in known.get("findings", ()))])
    own = [row for row in rows if row.move.name == name and not row.move.is_axis]

    values: list[Any] = [True] if now is None else []
    if now is True and "then" in known and best.program.on_gpu and not space.exact:
        values = [known["then"]]
    if name in _NUMBERS:
        values = _NUMBERS[name](int(now if now is not None else note.own or 0), standing, own)
    obstacle = _obstacle(name, known, note, share, standing)
    if name in _NUMBERS and not values:
        obstacle = obstacle or "the job's CPUs and memory leave no other value"
    kept = max((place for place, row in enumerate(rows) if row.verdict == "kept"), default=-1)
    misses = sum(row.move.name == name and row.verdict == "no_gain" for row in rows[kept + 1 :])
    if misses >= _MOST_MISSES or any(row.verdict == "advice" for row in own):
        values = []
    for value in values or ([True] if obstacle else []):
        earlier = [row for row in own if as_text(row.move.value) == as_text(value)]
        has_grown = all(row.verdict == "no_gain" and promise > _GROWN * row.move.promise_pct for row in earlier)
        if has_grown and not any(row is later for row in earlier for later in rows[kept + 1 :]):
            tried = replace(standing.setting, remedies=standing.setting.remedies | {name: value})
            hazard = None if obstacle else _hazard({name: value}, best.data_sets)
            yield Move(name, value, tried, promise, known.get("start_s", 0), obstacle, hazard, note.condition)


def _obstacle(name: str, known: dict[str, Any], note: Note, share_pct: float, standing: Standing) -> str:
    if name in standing.space.fixed:
        return "the config sets it"
    if note.obstacle:
        return note.obstacle
    is_exact = known.get("exact") is True or (known.get("exact") == "gpu" and standing.best.program.on_gpu)
    if standing.space.exact and not is_exact:
        return "it changes the arithmetic, and --exact was given"
    if name == "validation_workers" and _share_a_setting(standing.unedited):
        return "the validation has its workers from the same setting as the training"
    if standing.best.whole_s and known.get("start_s", 0) > _MOST_SAVED * standing.best.whole_s:
        return "the training is too short to pay back the time that it takes to start"
    if share_pct < 100 * (1 - 1 / WORTH):
        return f"the part of the training that it could shorten is only {max(share_pct, 0):.1f}%"
    return ""


def _share_pct(name: str, part: str, standing: Standing) -> float:
    shares = standing.best.shares_pct
    is_for_both = name == "loader_workers" and _share_a_setting(standing.unedited)
    return shares[part] + (shares["validation_data"] if is_for_both else 0)


def _share_a_setting(sight: Sight) -> bool:
    """Whether one line or flag gives the training and the validation their workers."""
    edits = (sight.notes.get(name, Note()).edits for name in ("loader_workers", "validation_workers"))
    training, validation = ({repr(edit.origin or (edit.file, edit.line)) for edit in own} for own in edits)
    return bool(validation) and validation <= training


def _hazard(remedies: Mapping[str, Any], data_sets: Sequence[DataSet]) -> hazards.Hazard | None:
    def changed(one: DataSet) -> DataSet:
        workers = remedies.get("loader_workers" if one.trains else "validation_workers", one.workers)
        return msgspec.structs.replace(
            one, workers=workers, persistent=remedies.get("persistent_workers", one.persistent)
        )

    return hazards.of_edit([changed(one) for one in data_sets], data_sets)


def _workers_that_persist(standing: Standing) -> Iterator[Move]:
    """With short epochs, workers alone lose more in starting than they gain."""
    setting, rows = standing.setting, standing.rows
    if "persistent_workers" in {*standing.space.fixed, *(row.move.name for row in rows)}:
        return
    lost = (row.move for row in rows if (row.move.name, row.verdict) == ("loader_workers", "no_gain"))
    if (first := next(lost, None)) and first.name not in setting.remedies and standing.best.epoch_steps:
        added = {first.name: first.value, "persistent_workers": True}
        both = replace(setting, remedies=setting.remedies | added)
        hazard = _hazard(added, standing.best.data_sets)
        yield Move("persistent_workers", True, both, first.promise_pct, hazard=hazard, along=(first.name,))


def _workers(now: int, standing: Standing, earlier: list[Row]) -> list[int]:
    best = standing.best
    waits_pct = [best.wait_pct, best.validation_wait_pct if _share_a_setting(standing.unedited) else 0]
    return _enough_workers(now, max(waits_pct), best, earlier)


def _validation_workers(now: int, standing: Standing, earlier: list[Row]) -> list[int]:
    return _enough_workers(now, standing.best.validation_wait_pct, standing.best, earlier)


def _enough_workers(now: int, wait_pct: float, best: Sight, earlier: list[Row]) -> list[int]:
    """As many as would have had each batch ready in time, and failing that half as many more."""
    busy = max(1 - wait_pct / 100, 0.01)
    needed = math.ceil(now / busy if now else 1 / busy - 1) + 1
    most = [best.cpus]
    if best.program.worker_mb and best.memory_mb:
        most.append(now + int((0.9 * best.memory_mb - best.program.host_mb) / best.program.worker_mb))
    for row in earlier:
        if row.verdict == "changed_training":  # one worker cannot repeat another's samples
            most.append(1 if int(row.move.value) > 1 else 0)
        elif row.verdict == "failed":
            most.append(int(row.move.value) // 2)
    first = int(min(needed, *most))
    return [value for value in dict.fromkeys((first, (now + first) // 2)) if value > now]


def _threads(now: int, standing: Standing, earlier: list[Row]) -> list[int]:
    best, own = standing.best, standing.unedited.notes.get("threads", Note()).own
    values = (1,) if best.program.on_gpu else (min(best.cpus, best.program.cores), now // 2)
    return [value for value in dict.fromkeys(values) if value not in (0, now, own)]


_NUMBERS = {"loader_workers": _workers, "validation_workers": _validation_workers, "threads": _threads}
