"""ops, op_types and op_shapes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from profsweep.analysis.arrays.grouping import NS_PER_MS, totals
from profsweep.analysis.rank.activity import Activity
from profsweep.analysis.rank.model import Rank, operator_type
from profsweep.analysis.tables import Frames, added
from profsweep.trace.model import UNKNOWN, Array

NO_OPERATOR, NO_LAUNCH = "(no operator)", "(no launch record)"
_UNLAUNCHED = -2
_ON_GPU = ["kernels", "gpu_ms", "kernel_ms", "tensor_core_ms", "using_tc_ms", "eligible_unused_ms", "ineligible_ms"]
_BY = ["gpu_ms", "self_host_ms"]


def launcher_names(rank: Rank, rows: Array) -> Array:
    """For each of these rows of work, a number that `launcher_labels` puts into words."""
    return np.where(rank.launches.tied[rows], _of_operator(rank, rows, rank.operators.ranges.name), _UNLAUNCHED)


def launcher_labels(rank: Rank, numbers: Array) -> Array:
    labels: Array = np.append(rank.names.all[:-1], [NO_LAUNCH, NO_OPERATOR])[numbers]
    return labels


def _of_operator(rank: Rank, rows: Array, column: Array) -> Array:
    values: Array = np.append(column, np.int32(UNKNOWN))[rank.operator[rows]]
    return values


def of_rank(rank: Rank, activities: Sequence[Activity]) -> Frames:
    operators = rank.operators.ranges
    inside = rank.on_host_window(operators.start_ns)
    keys = {"name": operators.name, "shapes": operators.shapes, "dtypes": operators.dtypes}
    host = totals(
        {key: values[inside] for key, values in keys.items()},
        host_ms=(operators.end_ns - operators.start_ns)[inside] / NS_PER_MS,
        self_host_ms=rank.operators.self_ns()[inside] / NS_PER_MS,
    )

    chosen = rank.in_window[rank.tally.row]
    row, time = rank.tally.row[chosen], rank.tally.ns[chosen] / NS_PER_MS
    gpu = totals(
        {key: _of_operator(rank, row, values) for key, values in keys.items()} | {"name": launcher_names(rank, row)},
        kernels=rank.tally.calls[chosen] * rank.kernel[row],
        gpu_ms=time,
        kernel_ms=time * rank.kernel[row],
        tensor_core_ms=time * rank.tensor_core[row],
        using_tc_ms=time * rank.using[row],
        eligible_unused_ms=time * (rank.eligible[row] & ~rank.using[row]),
        ineligible_ms=time * ~rank.eligible[row],
    )
    del gpu["calls"]

    rows = pd.concat([pd.DataFrame(host), pd.DataFrame(gpu)], ignore_index=True)
    rows[_ON_GPU] = rows[_ON_GPU].fillna(0) if len(rank.work) else np.nan
    rows["name"] = launcher_labels(rank, rows["name"].to_numpy())
    for column in ("shapes", "dtypes"):
        rows[column] = rank.names[rows[column].to_numpy()]
    return {"operators": rows}


def of_run(frames: Frames) -> Frames:
    rows = frames["operators"].astype({"calls": "Int64", "kernels": "Int64"})
    ops = added(rows.drop(columns=["shapes", "dtypes"]), ["name"], _BY)
    types = [name if name in (NO_OPERATOR, NO_LAUNCH) else operator_type(name) for name in ops["name"]]
    ops.insert(1, "type", pd.Series(types, dtype=object))
    # Operators of a type nest, as aten::conv2d around aten::convolution, so only their self times add up.
    by_type = added(ops.drop(columns=["name", "host_ms"]).assign(rank=0), ["type"], _BY)
    shaped = rows[rows["shapes"] != ""].rename(columns={"name": "op"})
    columns = ["op", "shapes", "dtypes", "calls", "self_host_ms", "gpu_ms", "tensor_core_ms", "eligible_unused_ms"]
    return {
        "ops": _with_class(ops),
        "op_types": _with_class(by_type),
        "op_shapes": added(shaped[["rank", *columns]], columns[:3], _BY),
    }


def _with_class(table: pd.DataFrame) -> pd.DataFrame:
    times = [table[column] > 0 for column in ("using_tc_ms", "eligible_unused_ms", "gpu_ms")]
    return table.assign(tensor_cores=np.select(times, ["using", "eligible", "ineligible"], ""))
