"""columns.yaml, which explains its own form."""

from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

from profsweep import shipped_yaml


@dataclass(frozen=True)
class Column:
    label: str
    meaning: str
    type: Literal["number", "integer", "boolean", "text"] = "number"
    unit: str = ""
    devices: Literal["", "sum", "max", "mean"] = ""
    always: bool = False
    averaged: bool = True
    terminal: list[Any] = field(default_factory=list)


def source() -> dict[str, Any]:
    return dict(shipped_yaml.read(Path(__file__).with_suffix(".yaml")))


@cache
def _read() -> tuple[dict[str, Column], dict[str, dict[str, Column]]]:
    first: dict[str, Column] = {}
    tables: dict[str, dict[str, Column]] = {}
    for table, entry in source().items():
        own = tables[table] = {}
        for name, given in entry["columns"].items():
            if name.startswith("+"):
                own |= tables[name[1:]]
            else:
                own[name] = replace(first[name], **given or {}) if name in first else Column(**given)
                first.setdefault(name, own[name])
    return first, tables


def every() -> dict[str, Column]:
    """Each name with its first definition."""
    return _read()[0]


def of(table: str) -> dict[str, Column]:
    """Those of a table or group, in order. A table that is not ours has none."""
    return _read()[1].get(table, {})


def own_words(table: str) -> dict[str, list[str]]:
    """The label and the meaning of each column that differs in this table from its first definition."""
    return {name: [one.label, one.meaning] for name, one in of(table).items() if one != every()[name]}


def is_text(table: str, name: str) -> bool:
    """In a table that is not ours, a name means what it first does."""
    column = _read()[1].get(table, every()).get("param.*" if name.startswith("param.") else name)
    return column is not None and column.type == "text"
