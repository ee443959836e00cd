"""Reads what the recorders of a watched job have appended. probe/watching/protocol.py has the format."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from profsweep.errors import ProfsweepError
from profsweep.probe.protocol import FORMAT_VERSION
from profsweep.probe.watching.protocol import COLUMNS, GPU_COLUMNS, OWN_LINES, RECORDS, WORKERS_LINES
from profsweep.results.migrations import upgrade
from profsweep.results.notices import Notice, notice
from profsweep.trace.model import Array
from profsweep.trace.readers.probe import ProbeRecord, Spot

_WIDTH = len(COLUMNS) + 2 * (OWN_LINES + WORKERS_LINES)


class Header(msgspec.Struct, frozen=True):
    job: str
    slurm_job: str
    watch_began_unix: float
    host: str
    memory_limit_mb: float
    array_task: str = ""
    """As sacct names it, such as 6_0."""


class Place(NamedTuple):
    phase: str
    spot: Spot


class WatchedRecord(ProbeRecord):
    """Ranks other than 0 give only a few fields."""

    pid: int = 0
    began_unix: float = 0
    first_step_unix: float | None = None
    first_compiling_s: float = 0
    """Before the first step ended."""
    steps_made: int = 0
    steps_compiled: int = 0
    planned_steps: float | None = None
    earlier_steps: float = 0
    """Those of the checkpoint that a trainer has resumed from. The other counts leave them out."""
    saved: tuple[int, float] | None = None
    """The count of steps in its last checkpoint, and when that was complete."""
    failed_at: Spot = Spot()
    is_gone: bool = False
    """The recorder has seen it hang up."""
    error: str = ""
    """Why the probe switched itself off."""
    warnings: list[dict[str, Any]] = msgspec.field(default_factory=list)


@dataclass
class Process:
    header: Header
    record: WatchedRecord
    unix: Array
    """When each row was written."""
    rows: Array
    places: list[Place]

    def __getitem__(self, column: str) -> Array:
        return self.rows[:, COLUMNS.index(column)].astype(float)

    @property
    def until(self) -> Array:
        """For each row, when the last step or pause in it ended."""
        return self.unix - self["behind_ms"] / 1000

    @property
    def doing(self) -> Place:
        return self.places[int(self["doing"][-1])]

    def line_ms(self, chosen: Array | slice = slice(None)) -> dict[Place, float]:
        """In these rows."""
        cells = self.rows[chosen, len(COLUMNS) :]
        sums = np.bincount(cells[:, 0::2].ravel(), cells[:, 1::2].ravel())
        return {self.places[number]: float(sums[number]) for number in np.flatnonzero(sums)}


class Gpus(NamedTuple):
    """Those of one node."""

    header: Header
    unix: Array
    figures: Array
    """As GPU_COLUMNS."""


class Records(NamedTuple):
    processes: list[Process]
    gpus: list[Gpus]
    warnings: list[Notice]


class _Line(msgspec.Struct, gc=False):
    unix: float
    rows: list[tuple[int, ...]]
    places: list[tuple[str, str, int, str, str]]
    records: dict[int, dict[str, Any]]
    gpus: list[float | None] | None


def read_watched(out: Path) -> Records:
    """A file may still be growing, or have been cut off by a kill or a full disk. Its whole lines count."""
    parts: dict[tuple[str, int, float], list[Process]] = {}
    gpus, warnings = [], []
    for path in sorted((out / RECORDS).glob("*.jsonl")):
        header, lines, is_damaged = _read_lines(path)
        if is_damaged:
            warnings.append(notice("watch_record_damaged", file=path, line=len(lines) + 1 + bool(header)))
        if header is None or not lines:
            continue
        for process in _processes(path, header, lines):
            parts.setdefault((header.host, process.record.pid, process.record.began_unix), []).append(process)
        if sampled := [line for line in lines if line.gpus]:
            figures = np.array([line.gpus for line in sampled], float)
            gpus.append(Gpus(header, np.array([line.unix for line in sampled]), figures))
    return Records(list(map(_joined, parts.values())), gpus, warnings)


def _read_lines(path: Path) -> tuple[Header | None, list[_Line], bool]:
    """Up to the first that is damaged, since the later ones would name the wrong lines of the program."""
    texts = path.read_bytes().split(b"\n")[:-1]
    header, decode = None, msgspec.json.Decoder(_Line).decode
    lines: list[_Line] = []
    try:
        if texts:
            content = msgspec.json.decode(texts[0], type=dict)
            upgrade(content, msgspec.convert(content.get("format_version"), int), path)
            header = msgspec.convert(content, Header)
        for line in map(decode, texts[1:]):
            if {*map(len, line.rows)} != {_WIDTH} or (line.gpus and len(line.gpus) != len(GPU_COLUMNS)):
                return header, lines, True
            lines.append(line)
    except msgspec.MsgspecError:
        return header, lines, True
    return header, lines, False


def _processes(path: Path, header: Header, lines: list[_Line]) -> Iterator[Process]:
    rows = np.array([row for line in lines for row in line.rows]).clip(max=2**31 - 1).astype(np.int32)
    unix = np.repeat([line.unix for line in lines], [len(line.rows) for line in lines])
    places = [Place(phase, Spot(*spot)) for line in lines for phase, *spot in line.places]  # type: ignore[arg-type]
    fields: dict[int, dict[str, Any]] = {}
    for line in lines:
        for number, changes in line.records.items():
            fields.setdefault(number, {"format_version": FORMAT_VERSION, "rank": 0}).update(changes)
    for number, own in fields.items():
        try:
            record = msgspec.convert({**own, "host": header.host}, WatchedRecord)
        except msgspec.ValidationError as error:
            raise ProfsweepError(f"{path} is damaged ({error}). Move it out of its folder.") from error
        is_own = rows[:, 0] == number
        yield Process(header, record, unix[is_own], rows[is_own], places)


def _joined(parts: list[Process]) -> Process:
    """A process whose recorder ended before it did has rows in several files."""
    if len(parts) == 1:
        return parts[0]
    parts.sort(key=lambda part: part.unix[0])
    numbers: dict[Place, int] = {}
    naming = [COLUMNS.index("doing"), *range(len(COLUMNS), _WIDTH, 2)]
    for part in parts:
        new = np.array([numbers.setdefault(place, len(numbers)) for place in part.places])
        part.rows[:, naming] = new[part.rows[:, naming]]
    unix, rows = np.concatenate([part.unix for part in parts]), np.concatenate([part.rows for part in parts])
    return Process(parts[-1].header, parts[-1].record, unix, rows, list(numbers))
