"""api_calls, syncs, ranges and phases."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from profsweep.analysis import knowledge
from profsweep.analysis.arrays.grouping import NS_PER_MS, slices, totals
from profsweep.analysis.arrays.intervals import Spans
from profsweep.analysis.rank.activity import Activity, blocking_calls, call_kind
from profsweep.analysis.rank.model import Rank
from profsweep.analysis.steps.markers import PAUSES, UNFINISHED, unnumbered
from profsweep.analysis.tables import Frames, added, largest_first
from profsweep.analysis.tables.operators import launcher_labels
from profsweep.trace.model import UNKNOWN, Array, RangeKind, Ranges
from profsweep.trace.naming import SYNCED

_BOOKKEEPING = (SYNCED, UNFINISHED, "profsweep:rank#", "profsweep:capture")


def of_rank(rank: Rank, activities: Sequence[Activity]) -> Frames:
    return {
        "api_calls": _api_calls(rank),
        "syncs": _syncs(rank, activities),
        "ranges": _ranges(rank),
        "phases": _phases(rank),
    }


def _api_calls(rank: Rank) -> pd.DataFrame:
    count, time, longest = np.zeros((3, len(rank.names.all)), np.int64)
    for rows in slices(len(rank.calls)):
        calls = rank.calls[rows]
        calls = calls[rank.on_host_window(calls.start_ns)]
        length = calls.end_ns - calls.start_ns
        np.add.at(count, calls.name, 1)
        np.add.at(time, calls.name, length)
        np.maximum.at(longest, calls.name, length)
    used = np.flatnonzero(count)
    table = {"calls": count[used], "total_ms": time[used] / NS_PER_MS, "max_us": longest[used] / 1000}
    return pd.DataFrame({"name": rank.names[used], **table})


def _syncs(rank: Rank, activities: Sequence[Activity]) -> pd.DataFrame:
    calls = activities[0].blocking if activities else blocking_calls(rank)
    idle = sum((activity.sync_idle_ns for activity in activities), np.zeros(len(calls)))

    # The operator that the program called, such as aten::item, says more than the one it came down to.
    operators, parent = rank.operators.ranges, rank.operators.parent
    in_aten = np.r_[rank.names.where(operators.name, lambda name: name.startswith("aten::")), False]
    operator = rank.operator_of(calls)
    climbing = np.flatnonzero(operator != UNKNOWN)
    while len(climbing := climbing[in_aten[parent[operator[climbing]]]]):
        operator[climbing] = parent[operator[climbing]]

    inside = rank.on_host_window(calls.start_ns) | (idle > 0)
    table = totals(
        {"name": calls.name[inside], "op": np.r_[operators.name, UNKNOWN][operator[inside]]},
        total_ms=(calls.end_ns - calls.start_ns)[inside] / NS_PER_MS,
        idle_ms=idle[inside] / NS_PER_MS,
    )
    return pd.DataFrame(table | {"name": rank.names[table["name"]], "op": launcher_labels(rank, table["op"])})


def user_ranges(rank: Rank) -> Ranges:
    ranges = rank.trace.ranges[rank.trace.ranges.kind == RangeKind.USER]
    return ranges[~rank.names.where(ranges.name, lambda name: name.startswith(_BOOKKEEPING))]


def _ranges(rank: Rank) -> pd.DataFrame:
    ranges = user_ranges(rank)
    # Autograd launches from threads of its own while the main thread waits in `backward`, so the main thread's ranges
    # take what any thread launches meanwhile.
    leading = rank.steps.markers.ranges if rank.steps else ranges
    lengths = totals({"thread": leading.thread}, ns=leading.end_ns - leading.start_ns)
    main = lengths["thread"][np.lexsort((lengths["thread"], -lengths["ns"]))[:1]]

    ranges = ranges[rank.on_host_window(ranges.start_ns)]
    kernels, time = np.zeros(len(ranges)), np.zeros(len(ranges))
    for thread in np.unique(ranges.thread):
        own, order = ranges.thread == thread, rank.launches.order
        rows = order if thread in main else order[rank.launches.thread[order] == thread]
        kernels[own], time[own] = _launched(rank, rows, ranges.start_ns[own], ranges.end_ns[own])
    table = totals(
        {"name": ranges.name}, host_ms=(ranges.end_ns - ranges.start_ns) / NS_PER_MS, kernels=kernels, gpu_ms=time
    )
    if not len(rank.work):
        table["kernels"] = table["gpu_ms"] = np.full(len(table["name"]), np.nan)
    return pd.DataFrame(table | {"name": rank.names.map(table["name"], _without_step_number)})


def _launched(rank: Rank, rows: Array, starts: Array, ends: Array) -> tuple[Array, Array]:
    """The kernels and GPU milliseconds of those `rows`, in order of launch, that were launched in each interval."""
    times = rank.launches.start_ns[rows]
    first, last = np.searchsorted(times, starts), np.searchsorted(times, ends)
    kernels, time = (np.r_[0, np.cumsum(values[rows])] for values in (rank.kernel, rank.duration_ns))
    return kernels[last] - kernels[first], (time[last] - time[first]) / NS_PER_MS


def _without_step_number(name: str) -> str:
    is_marker = unnumbered(name) != name and knowledge.first_match("host", "step_markers", name)
    return f"{unnumbered(name).rstrip('#')}#" if is_marker else name


def _phases(rank: Rank) -> pd.DataFrame:
    rows = []
    for phase, spans in rank.phase_spans.items():
        counted = Spans.between(*rank.host_bounds_ns)
        if phase not in PAUSES and rank.window == "steps":
            counted -= rank.host_pauses
        spans &= counted
        time = _launched(rank, rank.launches.order, spans.starts, spans.ends)[1].sum() if len(rank.work) else np.nan
        rows.append((phase, len(rank.marked_phases[phase] & counted), spans.length() / NS_PER_MS, time))
    table = pd.DataFrame(rows, columns=["phase", "calls", "host_ms", "gpu_ms"])
    return table.astype({"calls": int, "host_ms": float, "gpu_ms": float})


def of_run(frames: Frames) -> Frames:
    calls = (
        frames["api_calls"].groupby("name", as_index=False).agg({"calls": "sum", "total_ms": "sum", "max_us": "max"})
    )
    calls.insert(1, "kind", pd.Series([call_kind(name) for name in calls["name"]], dtype=object))
    calls.insert(4, "mean_us", 1000 * calls["total_ms"] / calls["calls"])
    return {
        "api_calls": largest_first(calls, ["total_ms"]),
        "syncs": added(frames["syncs"], ["name", "op"], ["idle_ms", "total_ms"]),
        "ranges": added(frames["ranges"], ["name"], ["host_ms"]).astype({"kernels": "Int64"}),
        "phases": frames["phases"].drop(columns="rank").groupby("phase", as_index=False, sort=False).mean(),
    }
