"""Sums by key, and look-ups by name, over millions of rows."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from profsweep.trace.model import Array

NS_PER_MS = 1e6
BYTES_PER_MB = 2**20
# Arrays this long stay in the processor's cache, and reuse memory instead of asking the system for more.
SLICE_ROWS = 1 << 16


def slices(rows: int) -> list[slice]:
    """At least one."""
    return [slice(first, first + SLICE_ROWS) for first in range(0, max(rows, 1), SLICE_ROWS)]


def group(*keys: Array) -> tuple[Array, Array]:
    """Each row's group, and one row of each group."""
    packed, room = np.zeros(len(keys[0]), np.int64), 1
    for key in keys if len(packed) else ():
        low = int(key.min())
        size = int(key.max()) - low + 1
        if room * size >= 2**62:
            (packed, before), (key, values) = pd.factorize(packed), pd.factorize(key)
            room, low, size = len(before), 0, len(values)
        packed *= size
        packed += key
        packed -= low
        room *= size
    codes, distinct = pd.factorize(packed)
    sample = np.empty(len(distinct), np.int64)
    sample[codes] = np.arange(len(codes))
    return codes, sample


def totals(keys: Mapping[str, Array], **summed: Array) -> dict[str, Array]:
    """Columns with a row per distinct key: the keys, `calls`, and the sum of each of `summed`."""
    rows = len(next(iter(keys.values())))
    parts = []
    for part in slices(rows):
        values = {name: column[part] for name, column in summed.items()}
        parts.append(_totals({name: key[part] for name, key in keys.items()}, {"calls": None} | values))
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if len(parts) > 1:
        joined = _totals({name: joined[name] for name in keys}, {name: joined[name] for name in ("calls", *summed)})
    return joined | {"calls": joined["calls"].astype(np.int64)}


def _totals(keys: Mapping[str, Array], summed: Mapping[str, Array | None]) -> dict[str, Array]:
    codes, sample = group(*keys.values())
    columns = {name: key[sample] for name, key in keys.items()}
    return columns | {name: sums(codes, values, len(sample)) for name, values in summed.items()}


def sums(codes: Array, values: Array | None, size: int) -> Array:
    """Without values, counts."""
    return np.bincount(codes, values, size).astype(float, copy=False)


def ratio(part: Any, whole: Any, scale: float = 100) -> Array:
    """NaN where there is no whole."""
    part, whole = np.asarray(part, float), np.asarray(whole, float)
    result = np.full(np.broadcast(part, whole).shape, np.nan)
    np.divide(scale * part, whole, out=result, where=whole > 0)
    return result


class Names:
    """Asks each distinct name a question once. Index -1 is the empty name."""

    def __init__(self, names: Sequence[str]) -> None:
        self.all = np.array([*names, ""], object)

    def __getitem__(self, numbers: Any) -> Any:
        return self.all[numbers]

    def used(self, numbers: Array) -> list[int]:
        seen = np.zeros(len(self.all), bool)
        seen[numbers] = True
        return list(np.flatnonzero(seen).tolist())

    def map(self, numbers: Array, question: Callable[[str], Any], dtype: type = object) -> Array:
        answers: Array = np.zeros(len(self.all), dtype)
        for number in self.used(numbers):
            answers[number] = question(self.all[number])
        found: Array = answers[numbers]
        return found

    def where(self, numbers: Array, test: Callable[[str], Any]) -> Array:
        return self.map(numbers, lambda name: bool(test(name)), bool)


def by_start(starts: Array, *ties: Array) -> Array:
    """The order of events. Few start together, so only those are sorted by the further keys."""
    order = np.argsort(starts, kind="stable")
    if (tied := np.diff(starts[order]) == 0).any():
        places = np.flatnonzero(np.r_[tied, False] | np.r_[False, tied])
        rows = order[places]
        order[places] = rows[np.lexsort([key[rows] for key in (*reversed(ties), starts)])]
    return order
