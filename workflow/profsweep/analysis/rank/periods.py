"""The stretches of time that figures are given for."""

import numpy as np

from profsweep.analysis.arrays.grouping import sums
from profsweep.analysis.arrays.intervals import Spans
from profsweep.analysis.rank.model import Rank
from profsweep.trace.model import Array


class Periods:
    """The window, and then each step. Pauses are taken out of steps, and out of a window of steps."""

    def __init__(self, rank: Rank, device: int) -> None:
        self.rank = rank
        edges = rank.steps.edges_ns if rank.steps else np.zeros(1, np.int64)
        first, last = rank.bounds_of(device)
        self.starts, self.ends = np.r_[first, edges[:-1]], np.r_[last, edges[1:]]
        self._pausing = np.r_[rank.window == "steps", np.ones(len(edges) - 1, bool)]
        self.paused_ns = rank.pauses.within(self.starts, self.ends) * self._pausing
        self.length_ns = self.ends - self.starts - self.paused_ns

    def __len__(self) -> int:
        return len(self.starts)

    def time_in(self, spans: Spans) -> Array:
        time = spans.within(self.starts, self.ends)
        if self.rank.pauses:
            time -= (spans & self.rank.pauses).within(self.starts, self.ends) * self._pausing
        return time

    def total(self, rows: Array, values: Array) -> Array:
        """Sums a value for each of these rows of work, by the period that launched it."""
        by_step = sums(self.rank.step[rows] + 1, values, len(self) + 1)[1 : len(self)]
        return np.append(values[self.rank.in_window[rows]].sum(), by_step)
