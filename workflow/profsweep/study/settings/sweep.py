"""Expands a sweep into points, and names them."""

import hashlib
import itertools
import json
import math
import re
from dataclasses import dataclass
from typing import Any

from profsweep.errors import ProfsweepError
from profsweep.results.notices import Notice, notice, placed
from profsweep.study.settings.scalars import Scalar, as_number, as_text
from profsweep.study.settings.schema import origin, suggest

MAX_RUNS = 10_000
MAX_COMBINATIONS = 100_000
Point = dict[str, Any]

_TAKEN = frozenset({"ranks", "run_dir", "python", "environ", "true", "false", "none", "True", "False", "None"})
# Without `_` a value cannot be mistaken for the next name; without `-`, for the next value.
_PLAIN = re.compile(r"[A-Za-z0-9.+-]{1,32}|[A-Za-z0-9._]{1,32}")
_LONGEST_NAME = 120


@dataclass(frozen=True)
class Sweep:
    points: list[Point]
    warnings: list[Notice]


def expand(settings: dict[str, Any]) -> Sweep:
    """Every combination that no `exclude` entry matches, and then the `include` entries."""
    if not isinstance(given := settings.get("sweep") or {}, dict):
        raise ProfsweepError(f"{origin(given)}: `sweep` must be a list of values under each name, not a template.")
    axes = dict(given)
    include, exclude = (
        _entries(axes.pop(key, []), key) + _entries(settings.get(key) or [], key) for key in ("include", "exclude")
    )
    axes = {name: _values(name, values) for name, values in axes.items()}
    for name in itertools.chain(axes, *include):
        _check_name(name)
    for name in itertools.chain(*exclude):
        if name not in axes:
            raise ProfsweepError(f"{origin(name)}: `exclude` names `{name}`, which is not swept. {suggest(name, axes)}")

    # An included entry that leaves an axis out takes all its values.
    grids = [axes] if axes or not include else []
    grids += [axes | {name: [value] for name, value in entry.items()} for entry in include]
    if (count := sum(math.prod(map(len, grid.values())) for grid in grids)) > MAX_COMBINATIONS:
        raise ProfsweepError(
            f"{origin([axes, include])}: `sweep` has {count:,} combinations; the limit is {MAX_COMBINATIONS:,}. "
            "Split it into several studies."
        )
    points: dict[str, Point] = {}
    unused = list(exclude)
    for grid in grids:
        for values in itertools.product(*grid.values()):
            point = dict(zip(grid, values, strict=True))
            hits = [entry for entry in exclude if grid is axes and _matches(entry, point)]
            unused = [entry for entry in unused if entry not in hits]
            if not hits:
                points.setdefault(_identity(point), point)
    if not points:
        raise ProfsweepError(f"{origin(exclude)}: `exclude` removes every point of the sweep. Leave one.")
    warnings = [placed(notice("unused_exclude", entry=as_text(entry)), origin(entry)) for entry in unused]
    return Sweep(list(points.values()), warnings)


def name(point: Point) -> str:
    """Readable, safe in a path or on a command line, and decided by this point's values alone."""
    labels = {axis: _label(value) for axis, value in sorted(point.items())}
    exact = all(not isinstance(point[axis], dict | list) and _PLAIN.fullmatch(text) for axis, text in labels.items())
    text = "_".join(f"{axis}-{label if exact else _slug(label)}" for axis, label in labels.items())
    if exact and len(text) <= _LONGEST_NAME:
        return text or "default"
    return f"{text[:_LONGEST_NAME]}_{hashlib.sha256(_identity(point).encode()).hexdigest()[:8]}"


def params(point: Point) -> dict[str, str]:
    """A column's text for each axis. A mapping gives one for each of its keys."""
    columns: dict[str, str] = {}
    for axis, value in point.items():
        if isinstance(value, dict):
            columns |= params({f"{axis}.{key}": item for key, item in value.items()})
        else:
            columns[str(axis)] = as_text(value)
    return columns


def _entries(entries: Any, key: str) -> list[Point]:
    entries = entries if isinstance(entries, list) else [] if getattr(entries, "null", False) else [entries]
    for entry in entries:
        if not isinstance(entry, dict) or not entry:
            raise ProfsweepError(f"{origin(entry) or 'config'}: `{key}` needs entries such as `- {{batch: 8}}`.")
    return list(entries)


def _values(axis: Scalar, values: Any) -> list[Any]:
    if values == [] or (values == "" and values.null):
        raise ProfsweepError(f"{axis.origin}: `sweep.{axis}` has no values. List some, as in [1, 2].")
    if isinstance(values, str) and re.fullmatch(r"[\w.+-]+(, +[\w.+-]+)+", values):
        raise ProfsweepError(
            f"{axis.origin}: `sweep.{axis}` looks like a list without brackets. "
            f'Write [{values}], or ["{values}"] for one value.'
        )
    values = values if isinstance(values, list) else [values]
    seen = set()
    for value in values:
        if _identity(value) in seen:
            raise ProfsweepError(
                f"{axis.origin}: `sweep.{axis}` lists `{as_text(value)}` twice. Use `repeats` for that."
            )
        seen.add(_identity(value))
    return list(values)


def _check_name(axis: Any) -> None:
    if axis in _TAKEN:
        raise ProfsweepError(f"{axis.origin}: `sweep.{axis}`: that name has a meaning in templates. Choose another.")
    if not (axis.isidentifier() and axis.isascii()):
        better = re.sub(r"\W|^(?=\d)", "_", axis, flags=re.ASCII)
        raise ProfsweepError(f"{axis.origin}: `sweep.{axis}`: a template cannot use that name. Call it `{better}`.")


def _matches(wanted: Any, value: Any) -> bool:
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(key in value and _matches(wanted[key], value[key]) for key in wanted)
    if isinstance(wanted, list):
        return wanted == value or any(_matches(choice, value) for choice in wanted)
    if not isinstance(value, str):
        return False
    # 0.0001 is 1e-4, but 3.1 need not be 3.10: those may be versions.
    exponent = "e" in (wanted + value).lower() and as_number(wanted) is not None
    return as_number(wanted) == as_number(value) if exponent else bool(wanted == value)


def _identity(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _label(value: Any) -> str:
    if isinstance(value, dict):
        return as_text(value.get("name", [item for _, item in sorted(value.items())]))
    return as_text(value)


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9.+]+", "-", text).strip("-")[-32:].lstrip("-")
