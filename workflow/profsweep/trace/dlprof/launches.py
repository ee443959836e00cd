"""The iteration report, which lists every launch, as a trace."""

import numpy as np
import pandas as pd

from profsweep.trace.model import UNKNOWN, Array, Calls, Interner, RangeKind, Ranges, Trace, Work, WorkKind


def as_trace(launches: pd.DataFrame, unfinished: float | None = None) -> Trace:
    """An operator is known only by its launches, and an iteration's end by its last. `unfinished` is one to skip."""
    names = Interner[str]()
    start, order = _whole(launches["start_ns"]), np.arange(len(launches))
    kernel = launches["long_kernel"].where(launches["long_kernel"] != "", launches["kernel"])
    work = Work.of(
        start_ns=start,
        end_ns=start + _whole(launches["gpu_ns"]),
        kind=WorkKind.KERNEL,
        name=names.numbers(kernel),
        device=_whole(launches["device"].fillna(0)),
        stream=0,
        correlation=order,
        blocks=_whole(launches[["grid_x", "grid_y", "grid_z"]].prod(axis="columns", skipna=False)),
        threads=_whole(launches[["block_x", "block_y", "block_z"]].prod(axis="columns", skipna=False)),
    )
    called = _whole(launches["call_start_ns"].fillna(launches["start_ns"]))
    returned = called + _whole(launches["call_ns"].fillna(0)) + 1
    # The report names no thread. Each device has at least its own.
    threads = work.device.astype(np.int32)
    calls = Calls.of(
        start_ns=called, end_ns=returned, name=names["cudaLaunchKernel"], thread=threads, correlation=order
    )
    operators = Ranges.of(
        start_ns=called, end_ns=returned, kind=RangeKind.OPERATOR, name=names.numbers(labels(launches)), thread=threads
    )
    ends = pd.Series(returned).groupby(launches["iteration"].to_numpy()).max()
    ends = ends[ends.index != unfinished] if len(ends) > 1 else ends[:0]
    markers = Ranges.of(
        start_ns=ends.to_numpy() - 1,
        end_ns=ends.to_numpy(),
        kind=RangeKind.USER,
        name=names.numbers(f"iteration {number:.0f}" for number in ends.index),
        thread=0,
    )
    named = (launches["name"] != "").to_numpy()
    return Trace("dlprof", list(names), work, calls, Ranges.join([operators[named], markers]))


def labels(operators: pd.DataFrame) -> "pd.Series[str]":
    """As TensorFlow's ranges are named: the type, then the operator's own name."""
    return (operators["type"] + ": " + operators["name"]).where(operators["type"] != "", operators["name"])


def _whole(column: "pd.Series[float]") -> Array:
    return column.fillna(UNKNOWN).to_numpy(np.int64)
