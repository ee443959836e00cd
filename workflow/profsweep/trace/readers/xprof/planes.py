"""XProf's file as tables: a plane for the host and for each device, with a row for each event."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from google.protobuf.message import DecodeError

from profsweep.trace.model import UNKNOWN, Array, Interner
from profsweep.trace.source_bytes import all_bytes
from profsweep.trace.wire import Messages

_KINDS = Messages(
    Space="1:Plane*:planes 2:bytes*:errors 3:bytes*:warnings 4:bytes*:hosts",
    Plane="2:bytes:name 3:bytes*:lines 4:Entry*:event_names 5:Entry*:stat_names 6:Stat*:stats",
    Entry="1:int64:key 2:Name:value",
    Name="2:bytes:name 4:bytes:shown",
    Line="1:int64:id 2:bytes:name 3:int64:start_ns 4:bytes*:events",
    # Messages in a row read as one, whose repeated fields hold the values of all. So events become columns.
    Events="1:int64*:name 2:int64*:offset_ps 3:int64*:duration_ps 4:Keys:stats",
    Keys="1:int64*:key",
    Stats="4:bytes*:stats",
    Parsed="4:Stat*:stats",
    Stat="1:int64:key 3:uint64:unsigned 4:int64:signed 5:bytes:text 7:uint64:reference",
)
# An event leaves out a field that is 0, except its offset. So this, after each, tells whose the values are.
_END = {"name": [0], "offset_ps": [-1], "duration_ps": [0], "stats": {"key": [0]}}
# Few enough to stay in the processor's cache.
_CHUNK = 1 << 13
NUMBERS = ("correlation_id", "step_num", "group_id", "run_id", "bytes_allocated")
TEXTS = ("kernel_details", "memcpy_details", "level 0", "name", "hlo_op", "hlo_module", "allocator_name")


@dataclass
class Plane:
    name: str
    facts: dict[str, Any]
    _message: Any
    _stat_names: dict[int, str]

    def events(self, lines: bytes = b"") -> pd.DataFrame:
        """Of the lines whose names start so. Has `label`, `shown`, `line`, the times, NUMBERS and TEXTS."""
        wanted = [key for key, name in self._stat_names.items() if name in NUMBERS + TEXTS]
        distinct, parts, stats, rows = Interner[bytes](), [np.empty((4, 0), np.int64)], [np.empty((3, 0), np.int64)], 0
        for line in map(_KINDS.Line.FromString, self._message.lines):
            for first in range(0, len(line.events) if line.name.startswith(lines) else 0, _CHUNK):
                (name, offset, duration), own = _columns(line.events[first : first + _CHUNK], wanted, distinct)
                start = line.start_ns + offset // 1000
                parts.append(np.array([np.full(len(name), line.id), start, start + (duration + 500) // 1000, name]))
                stats.append(own + np.array([[rows], [0], [0]]))
                rows += len(name)
        place, start, end, name = np.concatenate(parts, axis=1)
        table: dict[str, Any] = {"line": place, "start_ns": start, "end_ns": end}
        known = {entry.key: entry.value for entry in self._message.event_names}
        codes, used = pd.factorize(name)
        for column, field in (("label", "name"), ("shown", "shown")):
            table[column] = _texts(codes, [getattr(known.get(key), field, b"") for key in used])

        row, key, stat = np.concatenate(stats, axis=1)
        parsed = _KINDS.Parsed.FromString(_KINDS.Stats(stats=distinct).SerializeToString()).stats
        values = [_value(one, self._stat_names) for one in parsed]
        for column in NUMBERS + TEXTS:
            chosen = np.isin(key, [key for key in wanted if self._stat_names[key] == column])
            codes = np.full(rows, UNKNOWN, np.int32)
            codes[row[chosen]], used = pd.factorize(stat[chosen])
            if column in TEXTS:
                table[column] = _texts(codes, [values[one] or "" for one in used] + [""])
            else:
                table[column] = np.array([_number(values[one]) for one in used.tolist()] + [UNKNOWN])[codes]
        return pd.DataFrame(table, copy=False)


def _columns(events: list[bytes], wanted: list[int], distinct: Interner[bytes]) -> tuple[Array, Array]:
    """Each event's name, offset and duration. Then each wanted stat's event, key and number in `distinct`."""
    joined = _KINDS.Events(**_END).SerializeToString().join([*events, b""])
    merged, stats = _KINDS.Events.FromString(joined), _KINDS.Stats.FromString(joined).stats
    fields, keys = np.zeros((3, len(events)), np.int64), np.array(merged.stats.key, np.int64)
    for field, values, end in zip(fields, (merged.name, merged.offset_ps, merged.duration_ps), (0, -1, 0), strict=True):
        values = np.array(values, np.int64)
        if np.count_nonzero(ends := values == end) != len(events) or len(keys) != len(stats):
            raise DecodeError
        field[np.cumsum(ends)[~ends]] = values[~ends]
    chosen = np.flatnonzero(np.isin(keys, wanted))
    numbers = distinct.numbers(map(stats.__getitem__, chosen.tolist()))
    return fields, np.array([np.cumsum(keys == 0)[chosen], keys[chosen], numbers])


def _value(stat: Any, names: dict[int, str]) -> Any:
    return stat.unsigned or stat.signed or _text(stat.text) or names.get(stat.reference or UNKNOWN, 0)


def read_space(path: Path) -> tuple[list[Plane], list[str], list[str]]:
    """The planes, the hosts, and what the profiler complained of."""
    space, planes = _KINDS.Space.FromString(all_bytes(path)), []
    for plane in space.planes:
        names = {entry.key: _text(entry.value.name) for entry in plane.stat_names}
        facts = {names.get(stat.key, ""): _value(stat, names) for stat in plane.stats}
        planes.append(Plane(_text(plane.name), facts, plane, names))
    return planes, list(map(_text, space.hosts)), list(map(_text, [*space.errors, *space.warnings]))


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _texts(codes: Array, values: list[Any]) -> pd.Categorical:
    same, texts = pd.factorize(np.array(list(map(_text, values)), object))
    return pd.Categorical.from_codes(same[codes], pd.Index(texts, dtype=object))


def _number(value: object) -> int:
    return value % 2**63 if isinstance(value, int) and value >= 0 else UNKNOWN
