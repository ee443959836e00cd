"""GPU work that is alike in everything the tables ask about, counted once. Even a long trace has few kinds."""

from collections.abc import Callable, Mapping

import numpy as np

from profsweep.analysis.arrays.grouping import group, slices, sums
from profsweep.analysis.gpu.occupancy import occupancy
from profsweep.trace.model import Array, Device, Work


class Tally:
    """Arrays have a row for each kind, and a kind may have several."""

    def __init__(self, work: Work, devices: Mapping[int, Device], context: Callable[[slice], list[Array]]) -> None:
        """`context` gives, for some rows of `work`, what tells them apart besides their own name and launch shape."""
        parts = []
        for rows in slices(len(work)):
            own = work[rows]
            shape = own.name, own.kind, own.device, own.threads, own.registers, own.shared_bytes, own.blocks
            codes, sample = group(*shape, *context(rows))
            parts.append((sample + rows.start, np.bincount(codes), sums(codes, own.end_ns - own.start_ns, len(sample))))
        rows_of, calls, ns = map(np.concatenate, zip(*parts, strict=True))
        self.row: Array = rows_of
        """One row of the work that is of this kind."""
        self.calls: Array = calls
        self.ns: Array = ns
        self.work = work[self.row]

        self.occupancy_pct, self.limiter = np.full(len(self.row), np.nan), np.zeros(len(self.row), np.int8)
        for number, device in devices.items():
            own = self.work[here := self.work.device == number]
            self.occupancy_pct[here], self.limiter[here] = occupancy(
                device, own.blocks, own.threads, own.registers, own.shared_bytes
            )
