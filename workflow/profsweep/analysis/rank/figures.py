"""Every figure of a device, measured in one way for the window and for each step."""

import numpy as np

from profsweep.analysis.arrays.grouping import BYTES_PER_MB, NS_PER_MS, ratio
from profsweep.analysis.rank.activity import Activity
from profsweep.analysis.rank.model import Rank
from profsweep.analysis.rank.periods import Periods
from profsweep.results import columns
from profsweep.trace.model import UNKNOWN, Array, WorkKind

FIGURES = columns.of("device_figures")
_OF_KERNELS = (
    *("tensor_core_pct", "tensor_core_unknown_pct", "tensor_core_efficiency_pct"),
    *("occupancy_pct", "sm_efficiency_pct", "shared_memory_pct"),
)
# A figure over kernels is given only if at least this share of their time has the facts for it.
_MOST = 0.5


def host_figures(rank: Rank) -> dict[str, Array]:
    """For a rank without GPU activity."""
    periods = Periods(rank, UNKNOWN)
    figures = {name: np.full(len(periods), np.nan) for name in (*FIGURES, "tensor_core_active_pct")}
    figures["window_ms"] = np.where(periods.ends > periods.starts, periods.length_ns / NS_PER_MS, np.nan)
    figures["paused_ms"] = periods.paused_ns / NS_PER_MS
    if rank.loading is not None:
        figures["data_wait_pct"] = ratio(periods.time_in(rank.loading), periods.length_ns)
    for device in np.unique(rank.trace.memory.device).tolist():
        figures |= {name: np.fmax(figures[name], peak) for name, peak in _memory(rank, device, periods).items()}
    return figures


def device_figures(activity: Activity) -> dict[str, Array]:
    """FIGURES and two more for the table of steps, each with a row per period."""
    figures = _of_time(activity) | _of_kernels(activity)
    hidden = figures["graph_pct"] > _MOST * figures["compute_pct"]
    for name in _OF_KERNELS:
        figures[name][hidden] = np.nan
    return figures | _memory(activity.rank, activity.device, activity.periods)


def _of_time(activity: Activity) -> dict[str, Array]:
    ns, periods = activity.ns, activity.periods
    has_calls = len(activity.rank.calls) > 0
    times = {
        "compute_pct": ns["compute"],
        "exposed_comm_pct": ns["running"] - ns["compute"],
        "exposed_copy_pct": periods.length_ns - ns["running"] - ns["idle"],
        "idle_pct": ns["idle"],
        "gpu_util_pct": ns["running"],
        "useful_gpu_pct": ns["useful"],
        "data_wait_pct": np.nan if activity.rank.loading is None else ns["idle_loading"],
        "idle_sync_pct": ns["idle_sync"] if has_calls else np.nan,
        "idle_launch_pct": ns["idle_launch"] if has_calls else np.nan,
        "idle_stall_pct": ns["idle_stall"] if has_calls else np.nan,
        "idle_other_pct": ns["idle"] - ns["idle_loading"] - ns["idle_sync"] - ns["idle_launch"],
        "graph_pct": ns["graph"],
        "tensor_core_active_pct": ns["tensor_core"],
    }
    return {name: ratio(time, periods.length_ns) for name, time in times.items()} | {
        "comm_overlap_pct": ratio(ns["hidden_communication"], ns["communication"]),
        "copy_overlap_pct": ratio(ns["hidden_copies"], ns["copies"]),
        "window_ms": periods.length_ns / NS_PER_MS,
        "paused_ms": periods.paused_ns / NS_PER_MS,
    }


def _of_kernels(activity: Activity) -> dict[str, Array]:
    rank, tally, periods = activity.rank, activity.rank.tally, activity.periods
    row, work = tally.row, tally.work

    def total(chosen: Array, values: Array = tally.ns) -> Array:
        chosen = chosen & (work.device == activity.device)
        return periods.total(row[chosen], values[chosen])

    kernels, computes = rank.kernel[row], rank.compute[row]
    kernel, compute, tensor_core = total(kernels), total(computes), total(rank.tensor_core[row])

    def mean(known: Array, values: Array) -> Array:
        weight, weighted = total(computes & known), total(computes & known, values * tally.ns)
        return np.where(weight >= _MOST * compute, ratio(weighted, weight, 1), np.nan)

    on_tensor_cores = np.where(total(computes & ~rank.undecided[row]) > 0, tensor_core, np.nan)
    has_grids = ("multiprocessors" in activity.ns) & (total(kernels & (work.blocks > 0)) >= _MOST * kernel)
    sm_efficiency = np.minimum(ratio(activity.ns.get("multiprocessors", 0), periods.length_ns), 100)
    return {
        "kernels": total(kernels, tally.calls),
        "kernel_ms": kernel / NS_PER_MS,
        "compute_kernel_ms": compute / NS_PER_MS,
        "tensor_core_ms": tensor_core / NS_PER_MS,
        "memory_kernel_ms": total(rank.moves_data[row]) / NS_PER_MS,
        "comm_kernel_ms": (kernel - compute) / NS_PER_MS,
        "copy_ms": total(~kernels & (work.kind != WorkKind.GRAPH)) / NS_PER_MS,
        "tensor_core_pct": ratio(on_tensor_cores, compute),
        "tensor_core_unknown_pct": ratio(total(rank.undecided[row]), compute),
        "tensor_core_efficiency_pct": ratio(on_tensor_cores, total(rank.eligible[row])),
        "occupancy_pct": mean(~np.isnan(tally.occupancy_pct), tally.occupancy_pct),
        "shared_memory_pct": mean(work.shared_bytes >= 0, 100 * (work.shared_bytes > 0)),
        "sm_efficiency_pct": np.where(has_grids, sm_efficiency, np.nan),
    }


def _memory(rank: Rank, device: int, periods: Periods) -> dict[str, Array]:
    """The highest level in each period, which may be the one it began with."""
    memory = rank.trace.memory[rank.trace.memory.device == device]
    starts, ends = periods.starts.copy(), periods.ends.copy()
    # The allocator runs on the host, ahead of the GPU.
    starts[0], ends[0] = rank.host_bounds_ns
    if rank.steps:
        starts[1:], ends[1:] = rank.steps.host_edges_ns[:-1], rank.steps.host_edges_ns[1:]
    peaks = {}
    for name, values in (("peak_memory_mb", memory.allocated_bytes), ("reserved_memory_mb", memory.reserved_bytes)):
        times, levels = memory.time_ns[values >= 0], values[values >= 0]
        order = np.lexsort((levels, times))
        times, levels = times[order], levels[order]
        firsts = np.maximum(np.searchsorted(times, starts, side="right") - 1, 0)
        lasts = np.searchsorted(times, ends, side="right")
        highest = [
            levels[first:last].max() if last > first else np.nan for first, last in zip(firsts, lasts, strict=True)
        ]
        peaks[name] = np.array(highest, float) / BYTES_PER_MB
    return peaks
