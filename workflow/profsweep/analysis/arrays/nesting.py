"""Which range holds which, thread by thread."""

from itertools import pairwise

import numpy as np

from profsweep.analysis.arrays.grouping import Names, by_start
from profsweep.trace.model import UNKNOWN, Array, Ranges


class Nesting:
    def __init__(self, ranges: Ranges, names: Names) -> None:
        # Of two with the same times, the later in the alphabet is outside, as aten::linear is of aten::addmm. Any
        # rule would do that does not depend on the order of the file.
        alphabet = np.zeros(len(names.all), np.int32)
        used = sorted(names.used(ranges.name), key=names.__getitem__, reverse=True)
        alphabet[used] = np.arange(len(used))
        order = by_start(ranges.start_ns, -ranges.end_ns, alphabet[ranges.name])
        order = order[np.argsort(ranges.thread[order], kind="stable")]
        self.ranges = ranges = ranges[order]
        bounds = np.r_[0, np.flatnonzero(np.diff(ranges.thread)) + 1, len(ranges)] if len(ranges) else []
        self._threads = {int(ranges.thread[first]): slice(first, last) for first, last in pairwise(bounds)}

        # A range's parent is the nearest before it that ends no sooner. All look for theirs at once, each skipping
        # to where its candidate has got, so a run of siblings takes logarithmic time.
        self.parent = np.arange(-1, len(ranges) - 1, dtype=np.int32)
        self.parent[np.asarray(bounds[:-1], int)] = UNKNOWN
        looking = np.arange(len(ranges), dtype=np.int32)
        while len(looking):
            candidate = self.parent[looking]
            looking = looking[(candidate != UNKNOWN) & (ranges.end_ns[candidate] < ranges.end_ns[looking])]
            self.parent[looking] = self.parent[self.parent[looking]]

    def innermost(self, threads: Array, starts: Array, ends: Array) -> Array:
        """The row of the innermost range around each call, or UNKNOWN."""
        found = np.full(len(starts), UNKNOWN, np.int32)
        # The middle of a call, because rounding to microseconds can put its ends outside the range that made it.
        times = starts + (ends - starts) // 2
        for thread, rows in self._threads.items():
            asked = np.flatnonzero(threads == thread)
            begun = np.searchsorted(self.ranges.start_ns[rows], times[asked], side="right")
            found[asked] = np.where(begun > 0, rows.start + begun - 1, UNKNOWN)
        looking = np.flatnonzero(found != UNKNOWN)
        while len(looking):
            looking = looking[self.ranges.end_ns[found[looking]] < times[looking]]
            found[looking] = self.parent[found[looking]]
            looking = looking[found[looking] != UNKNOWN]
        return found

    def around(self, chosen: Array) -> Array:
        """For each range, the row of the nearest chosen one that is it or holds it, or UNKNOWN."""
        found = np.where(chosen, np.arange(len(chosen), dtype=np.int32), self.parent)
        looking = np.flatnonzero(found != UNKNOWN)
        while len(looking := looking[~chosen[found[looking]]]):
            found[looking] = found[found[looking]]
            looking = looking[found[looking] != UNKNOWN]
        return found

    def above(self, chosen: Array) -> Array:
        """As `around`, without the range itself."""
        found: Array = np.r_[self.around(chosen), UNKNOWN][self.parent]
        return found

    def self_ns(self) -> Array:
        lengths = self.ranges.end_ns - self.ranges.start_ns
        children = np.bincount(self.parent + 1, lengths, len(lengths) + 1)[1:]
        own: Array = np.maximum(lengths - children, 0)
        return own
