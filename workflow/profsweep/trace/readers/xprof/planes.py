"""XProf's file as tables: a plane for the host and for each device, with a row for each event."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from profsweep.trace.wire import messages

_KINDS = messages(
    Space="1:Plane*:planes 2:bytes*:errors 3:bytes*:warnings 4:bytes*:hosts",
    Plane="2:bytes:name 3:bytes*:lines 4:Entry*:event_names 5:Entry*:stat_names 6:Stat*:stats",
    Entry="1:int64:key 2:Name:value",
    Name="2:bytes:name 4:bytes:shown",
    Line="1:int64:id 2:bytes:name 3:int64:start_ns 4:Event*:events",
    Event="1:int64:name 2:int64:offset_ps 3:int64:duration_ps 4:Stat*:stats",
    Stat="1:int64:key 3:uint64:unsigned 4:int64:signed 5:bytes:text 7:uint64:reference",
)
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
        stats: dict[str, dict[int, Any]] = {name: {} for name in NUMBERS + TEXTS}
        wanted = {key: stats[name] for key, name in self._stat_names.items() if name in stats}
        references = self._stat_names
        rows: list[tuple[int, ...]] = []
        for line in map(_KINDS.Line.FromString, self._message.lines):
            place, start = line.id, line.start_ns
            for row, event in enumerate(line.events if line.name.startswith(lines) else (), len(rows)):
                rows.append((place, start, event.name, event.offset_ps, event.duration_ps))
                for stat in event.stats:
                    if (values := wanted.get(stat.key)) is not None:
                        values[row] = stat.text or references.get(stat.reference or -1) or stat.unsigned or stat.signed
        line, start, name, offset, duration = np.array(rows, np.int64).reshape(-1, 5).T
        start = start + offset // 1000
        table = pd.DataFrame({"line": line, "start_ns": start, "end_ns": start + (duration + 500) // 1000})
        known = {entry.key: entry.value for entry in self._message.event_names}
        codes, used = pd.factorize(name)
        for column, field in (("label", "name"), ("shown", "shown")):
            table[column] = _texts(codes, [getattr(known.get(key), field, b"") for key in used])
        for column, values in stats.items():
            codes = np.full(len(table), -1)
            codes[list(values)], distinct = pd.factorize(np.array(list(values.values()), object))
            if column in TEXTS:
                table[column] = _texts(codes, [value or "" for value in distinct] + [""])
            else:
                table[column] = np.array([_number(value) for value in distinct] + [-1])[codes]
        return table


def read_space(path: Path) -> tuple[list[Plane], list[str], list[str]]:
    """The planes, the hosts, and what the profiler complained of."""
    space, planes = _KINDS.Space.FromString(path.read_bytes()), []
    for plane in space.planes:
        names = {entry.key: _text(entry.value.name) for entry in plane.stat_names}
        facts = {
            names.get(stat.key, ""): _text(stat.text) or names.get(stat.reference or -1) or stat.unsigned or stat.signed
            for stat in plane.stats
        }
        planes.append(Plane(_text(plane.name), facts, plane, names))
    return planes, list(map(_text, space.hosts)), list(map(_text, [*space.errors, *space.warnings]))


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _texts(codes: np.ndarray, values: list[Any]) -> pd.Categorical:
    same, texts = pd.factorize(np.array(list(map(_text, values)), object))
    return pd.Categorical.from_codes(same[codes], pd.Index(texts, dtype=object))


def _number(value: object) -> int:
    return value % 2**63 if isinstance(value, int) and value >= 0 else -1
