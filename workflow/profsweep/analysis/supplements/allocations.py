"""Replays a memory snapshot of PyTorch's to its peak. Sizes are the bytes that were asked for."""

from typing import Any, NamedTuple

import msgspec
import pandas as pd

from profsweep.analysis.arrays.grouping import BYTES_PER_MB
from profsweep.analysis.result import Analysis
from profsweep.analysis.source.source_lines import Line, users_line
from profsweep.analysis.tables.lines import REMAINDER
from profsweep.results.notices import notice

_ALLOCATED, _FREED = "alloc", "free_completed"


class Entry(msgspec.Struct):
    action: str
    size: int = 0
    addr: int = 0
    frames: Any = ()


class Block(msgspec.Struct):
    size: int
    requested_size: int
    state: str
    frames: Any = ()


class Segment(msgspec.Struct):
    address: int
    total_size: int
    blocks: list[Block]
    device: int = 0


class Snapshot(msgspec.Struct):
    segments: list[Segment]
    """The state at the end."""
    device_traces: list[list[Entry]] = []
    """What led to it, from some time on."""


class Peak(NamedTuple):
    bytes: int
    held: list[tuple[int, Any]]
    """The size and the frames of each allocation."""
    reserved_bytes: int
    has_history: bool


def at_peak(snapshot: Snapshot) -> Peak:
    """That of the fullest device."""
    histories = dict(enumerate(snapshot.device_traces))
    devices = {0, *histories, *(segment.device for segment in snapshot.segments)}
    peaks = (_replay([own for own in snapshot.segments if own.device == n], histories.get(n, [])) for n in devices)
    return max(peaks, key=lambda peak: peak.bytes)


def _replay(segments: list[Segment], history: list[Entry]) -> Peak:
    live: dict[int, tuple[int, Any]] = {}
    for segment in segments:
        address = segment.address
        for block in segment.blocks:
            if block.state != "inactive":
                live[address] = block.requested_size, block.frames
            address += block.size
    changes = [entry for entry in history if entry.action in (_ALLOCATED, _FREED)]
    # The history may begin midway, so the state at its start is found by going back from the end.
    for entry in reversed(changes):
        if entry.action == _ALLOCATED:
            live.pop(entry.addr, None)
        else:
            live[entry.addr] = entry.size, ()
    level = most = sum(size for size, _ in live.values())
    until = 0
    for place, entry in enumerate(changes, 1):
        level += entry.size if entry.action == _ALLOCATED else -entry.size
        if level > most:
            most, until = level, place
    for entry in changes[:until]:
        if entry.action == _ALLOCATED:
            live[entry.addr] = entry.size, entry.frames
        else:
            live.pop(entry.addr, None)
    return Peak(most, list(live.values()), sum(segment.total_size for segment in segments), bool(changes))


def add(analysis: Analysis, peak: Peak) -> None:
    rows = [(*(_line(frames) or ("", None, REMAINDER)), size / BYTES_PER_MB) for size, frames in peak.held]
    table = pd.DataFrame(rows, columns=[*Line._fields, "mb"]).astype({"line": "Int64", "mb": float})
    table = table.groupby(list(Line._fields), dropna=False, as_index=False).agg(mb=("mb", "sum"), count=("mb", "size"))
    analysis.tables["allocations"] = table.sort_values("mb", ascending=False, ignore_index=True)
    if not peak.has_history:
        analysis.warnings.append(notice("snapshot_without_history"))
    if "steps" not in analysis.tables:  # else these are the window's
        analysis.metrics["peak_memory_mb"] = peak.bytes / BYTES_PER_MB
        analysis.metrics["reserved_memory_mb"] = peak.reserved_bytes / BYTES_PER_MB


def _line(frames: Any) -> Line | None:
    listed = [frame for frame in frames if isinstance(frame, dict)] if isinstance(frames, list) else []
    lines = (users_line(f"{frame.get('filename')}({frame.get('line')}): {frame.get('name')}") for frame in listed)
    return next(filter(None, lines), None)
