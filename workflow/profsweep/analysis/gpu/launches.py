"""Ties each piece of GPU work to the host call that launched it."""

import numpy as np

from profsweep.trace.model import UNKNOWN, Array, Calls, Work


class Launches:
    """Arrays have a row for each row of `work`. Work without a launch record stands in with its own start."""

    def __init__(self, work: Work, calls: Calls) -> None:
        self.call = _calls_of(work, calls)
        self.tied = self.call != UNKNOWN
        self.start_ns = np.where(self.tied, calls.start_ns[self.call], work.start_ns) if len(calls) else work.start_ns
        self.thread = np.where(self.tied, calls.thread[self.call], UNKNOWN) if len(calls) else self.call

        self.order = np.flatnonzero(self.tied)
        """The tied rows, in order of launch."""
        self.order = self.order[np.argsort(self.start_ns[self.order], kind="stable")]
        self._work = work

    def drained(self, times: Array) -> Array:
        """When the host has reached each time and the GPU has done all that was launched before it."""
        if not len(self.order):
            return times
        launched = np.searchsorted(self.start_ns[self.order], times, side="left")
        done = np.maximum.accumulate(self._work.end_ns[self.order])[launched - 1]
        return np.where(launched > 0, np.maximum(times, done), times)


def _calls_of(work: Work, calls: Calls) -> Array:
    if not len(calls):
        return np.full(len(work), UNKNOWN, np.int32)
    # Calls are in order of time, so of a runtime call and the driver call inside it, which share an id, the outer wins.
    order = np.argsort(calls.correlation, kind="stable")
    ids = calls.correlation[order]
    found = np.minimum(np.searchsorted(ids, work.correlation), len(ids) - 1)
    return np.where((ids[found] == work.correlation) & (work.correlation != UNKNOWN), order[found], UNKNOWN).astype(
        np.int32
    )
