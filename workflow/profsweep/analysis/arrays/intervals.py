"""Sets of instants, in which time that overlaps counts once."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from profsweep.trace.model import Array


def _none() -> Array:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Spans:
    """Half-open intervals that are sorted, not empty, and do not overlap."""

    starts: Array = field(default_factory=_none)
    ends: Array = field(default_factory=_none)

    @classmethod
    def union(cls, starts: Array, ends: Array) -> Self:
        if not (real := ends > starts).all():
            starts, ends = starts[real], ends[real]
        if not len(starts):
            return cls()
        if (starts[1:] < starts[:-1]).any():
            order = np.argsort(starts, kind="stable")
            starts, ends = starts[order], ends[order]
        reach = np.maximum.accumulate(ends)
        apart = starts[1:] > reach[:-1]
        return cls(starts[np.r_[True, apart]], reach[np.r_[apart, True]])

    @classmethod
    def between(cls, start: int, end: int) -> Self:
        return cls.union(np.array([start], np.int64), np.array([end], np.int64))

    def __len__(self) -> int:
        return len(self.starts)

    def __or__(self, other: "Spans") -> "Spans":
        if not (self and other):
            return self or other
        return Spans.union(np.concatenate((self.starts, other.starts)), np.concatenate((self.ends, other.ends)))

    def __and__(self, other: "Spans") -> "Spans":
        few, many = sorted((self, other), key=len)
        first = np.searchsorted(many.ends, few.starts, side="right")
        counts = np.searchsorted(many.starts, few.ends, side="left") - first
        met = np.arange(counts.sum()) + np.repeat(first - (np.cumsum(counts) - counts), counts)
        return Spans(
            np.maximum(np.repeat(few.starts, counts), many.starts[met]),
            np.minimum(np.repeat(few.ends, counts), many.ends[met]),
        )

    def __sub__(self, other: "Spans") -> "Spans":
        if not (self and other):
            return self
        starts, ends = np.r_[self.starts[0], other.ends], np.r_[other.starts, self.ends[-1]]
        real = ends > starts
        return self & Spans(starts[real], ends[real])

    def length(self) -> int:
        return int((self.ends - self.starts).sum())

    def before(self, times: Array) -> Array:
        """How much of the set lies before each time."""
        if not self:
            return np.zeros(len(times), np.int64)
        begun = np.searchsorted(self.starts, times, side="right")
        whole = np.r_[0, np.cumsum(self.ends - self.starts)][begun]
        covered: Array = whole - np.where(begun > 0, np.maximum(self.ends[begun - 1] - times, 0), 0)
        return covered

    def within(self, starts: Array, ends: Array) -> Array:
        """How much of the set lies in each interval."""
        early, late = np.split(self.before(np.concatenate((starts, ends))), 2)
        inside: Array = late - early
        return inside

    def contains(self, times: Array) -> Array:
        if not self:
            return np.zeros(len(times), bool)
        begun = np.searchsorted(self.starts, times, side="right")
        inside: Array = (begun > 0) & (times < self.ends[begun - 1])
        return inside


def capped_load(starts: Array, ends: Array, loads: Array, times: Array) -> Array:
    """The integral of min(1, summed load of the open intervals), up to each time."""
    if not len(starts):
        return np.zeros(len(times))
    edges = np.concatenate((starts, ends))
    order = np.argsort(edges, kind="stable")
    edges = edges[order]
    # In integers, so that the level returns to exactly 0 however long the trace.
    units = np.rint(np.minimum(loads, 1) * 2**24).astype(np.int64)
    level = np.minimum(np.cumsum(np.concatenate((units, -units))[order]), 2**24) / 2**24
    area = np.r_[0, np.cumsum(np.diff(edges) * level[:-1])]
    last = np.maximum(np.searchsorted(edges, times, side="right") - 1, 0)
    integral: Array = area[last] + np.maximum(times - edges[last], 0) * level[last]
    return integral
