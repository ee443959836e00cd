"""kernels and families, and the kernels by operator, line and step."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from profsweep.analysis.arrays.grouping import NS_PER_MS, ratio, sums, totals
from profsweep.analysis.gpu.kernel_names import KernelClass, classify, short_name
from profsweep.analysis.gpu.occupancy import LIMITERS
from profsweep.analysis.rank.activity import Activity
from profsweep.analysis.rank.model import Rank
from profsweep.analysis.tables import Frames, added, largest_first
from profsweep.analysis.tables.lines import by_line_and_kernel
from profsweep.analysis.tables.operators import launcher_labels, launcher_names

_SHAPE = ["limiter", "blocks", "threads", "registers", "shared_bytes"]


def of_rank(rank: Rank, activities: Sequence[Activity]) -> Frames:
    counted = rank.kernel & rank.in_window
    # Durations repeat, so their counts give an exact median over all ranks in little memory.
    lengths = totals({"name": rank.work.name[counted], "ns": rank.duration_ns[counted]})

    tally = rank.tally
    chosen = counted[tally.row]
    row, work, sizes = tally.row[chosen], tally.work[chosen], {"kernels": tally.calls[chosen], "ns": tally.ns[chosen]}
    occupancy = tally.occupancy_pct[chosen]
    weight = np.where(np.isnan(occupancy), np.nan, np.maximum(sizes["ns"], 1))
    keys = {"name": work.name, "limiter": tally.limiter[chosen]} | {key: getattr(work, key) for key in _SHAPE[1:]}
    shapes = totals(keys, ns=sizes["ns"], weight=weight, product=weight * occupancy)
    shapes["limiter"] = np.array(LIMITERS, object)[shapes["limiter"]]

    launchers = totals({"step": rank.step[row], "op": launcher_names(rank, row), "name": work.name}, **sizes)
    selected = np.r_[rank.steps.selected if rank.steps else [], False, False].astype(bool)
    launchers |= {
        "op": launcher_labels(rank, launchers["op"]),
        "calls": launchers.pop("kernels").astype(np.int64),
        "selected": selected[launchers["step"]],
    }
    tables = {"kernel_lengths": lengths, "kernel_shapes": shapes, "kernel_launchers": launchers}
    return {name: pd.DataFrame(table | {"name": rank.names[table["name"]]}) for name, table in tables.items()}


def of_run(frames: Frames) -> Frames:
    kernels = _times(frames["kernel_lengths"])
    kernels["id"] = np.arange(len(kernels))
    kernels["short_name"] = [short_name(name) for name in kernels["name"]]
    kernels[list(KernelClass._fields)] = pd.DataFrame(map(classify, kernels["name"]), columns=KernelClass._fields)
    kernels = kernels.join(_launch_shapes(frames["kernel_shapes"]), on="name")

    families = kernels[["family", "calls", "total_ms", "share_pct"]].assign(
        tensor_core_ms=kernels["total_ms"].where(kernels["tensor_cores"] == "yes", 0), rank=0
    )
    launchers = frames["kernel_launchers"]
    launchers = launchers[["rank", "step", "op", "calls"]].assign(
        kernel_id=pd.Index(kernels["name"]).get_indexer(pd.Index(launchers["name"])),
        total_ms=launchers["ns"] / NS_PER_MS,
    )
    by_op = added(launchers.drop(columns="step"), ["op", "kernel_id"], ["total_ms"])
    by_step = added(launchers[frames["kernel_launchers"]["selected"]], ["step", "op", "kernel_id"], ["total_ms"])
    for table in (by_op, by_step):
        table.insert(list(table).index("kernel_id"), "kernel", kernels["short_name"].to_numpy()[table["kernel_id"]])
    return {
        "kernels": kernels,
        "families": added(families, ["family"], ["total_ms"]),
        "op_kernels": by_op.join(kernels[["family", "tensor_cores"]], on="kernel_id"),
        "line_kernels": by_line_and_kernel(frames["from_lines"], kernels, ["op"], ["gpu_ms"]),
        "enclosed_kernels": by_line_and_kernel(frames["enclosed"], kernels, ["op", "shapes"], ["calls", "gpu_ms"]),
        "step_kernels": by_step.sort_values("step", kind="stable", ignore_index=True),
    }


def _times(lengths: pd.DataFrame) -> pd.DataFrame:
    codes, names = pd.factorize(lengths["name"])
    order = np.lexsort((lengths["ns"], codes))
    codes, ns, counts = codes[order], lengths["ns"].to_numpy()[order], lengths["calls"].to_numpy()[order]
    calls, total = sums(codes, counts, len(names)).astype(np.int64), sums(codes, ns * counts, len(names))
    before, passed = np.cumsum(calls) - calls, np.cumsum(counts)

    def nth_us(position: np.ndarray) -> np.ndarray:
        return np.asarray(ns[np.searchsorted(passed, before + position, side="right")] / 1000)

    table = {
        "name": np.asarray(names, object),
        "calls": calls,
        "total_ms": total / NS_PER_MS,
        "share_pct": ratio(total, total.sum()),
        "mean_us": total / calls / 1000,
        "median_us": (nth_us((calls - 1) // 2) + nth_us(calls // 2)) / 2,
        "min_us": nth_us(calls * 0),
        "max_us": nth_us(calls - 1),
    }
    return largest_first(pd.DataFrame(table).sort_values("name"), ["total_ms"])


def _launch_shapes(shapes: pd.DataFrame) -> pd.DataFrame:
    """By name: the mean occupancy, and the launch shape that took most time."""
    by_name = shapes.groupby("name")[["product", "weight"]].sum(min_count=1)
    usual = added(shapes, ["name", *_SHAPE], ["ns"]).drop_duplicates("name")
    usual = usual.set_index("name")[_SHAPE]
    for column in _SHAPE[1:]:
        usual[column] = usual[column].astype("Int64").mask(usual[column] < 0)
    usual.insert(0, "occupancy_pct", by_name["product"] / by_name["weight"])
    return usual
