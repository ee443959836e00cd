"""roofline, as far as it does not depend on the device's peaks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from profsweep.analysis import knowledge
from profsweep.analysis.arrays.grouping import NS_PER_MS, sums, totals
from profsweep.analysis.gpu import flops
from profsweep.analysis.gpu.kernel_names import MATRIX_FAMILIES, classify
from profsweep.analysis.rank.activity import Activity
from profsweep.analysis.rank.model import Rank, operator_type
from profsweep.analysis.tables import Frames, added
from profsweep.trace.model import UNKNOWN, Array

_KEYS = ["op", "kind", "shapes", "precision"]
_FIGURES = ["calls", "gflop", "gb", "gpu_ms"]


def counted_calls(rank: Rank) -> Array:
    """Whether each operator is a product, a convolution or attention with known shapes. None of these holds another."""
    operators = rank.operators.ranges
    counted: Array = rank.names.where(operators.name, flops.kind_of) & (operators.shapes != UNKNOWN)
    if counted.any():
        # Autocast and DTensor call an operator again, with the inputs that are really used.
        outer = rank.operators.above(counted)
        counted[outer[counted & (outer != UNKNOWN) & (operators.name[outer] == operators.name)]] = False
        counted &= rank.operators.above(counted) == UNKNOWN
    return counted


def of_rank(rank: Rank, activities: Sequence[Activity]) -> Frames:
    operators, names, counted = rank.operators.ranges, rank.names, counted_calls(rank)
    if not counted.any():
        empty = pd.DataFrame(dict.fromkeys(_KEYS, "") | dict.fromkeys(_FIGURES, 0.0), index=[])
        return {"arithmetic": empty, "uncounted": pd.DataFrame({"share": [np.nan], "gpus": np.nan})}

    rows = np.flatnonzero(counted)
    inputs = np.column_stack([operators.name, operators.shapes, operators.values])[rows]
    distinct, which = np.unique(inputs, axis=0, return_inverse=True)
    outputs = flops.outputs_of([(name, shapes) for name, shapes, _ in names[distinct]])
    costs = np.array([flops.cost(a, b, c, outputs) or (np.nan, np.nan) for a, b, c in names[distinct]])[which.ravel()]
    counted[rows[np.isnan(costs[:, 0])]] = False
    within = rank.operators.around(counted)
    owner = np.r_[within, UNKNOWN][rank.operator]

    def gpu_ms(work: Array) -> Array:
        return sums(owner + 1, rank.duration_ns * work, len(operators) + 1)[1:][rows] / NS_PER_MS

    # NVIDIA's tensor cores take float32 only as TF32. AMD's take it as it is, unless the kernel's name says so.
    is_nvidia = any(device.capability for device in rank.devices.values())
    keys = {"op": operators.name[rows], "shapes": operators.shapes[rows], "dtypes": operators.dtypes[rows]}
    keys["tf32"] = gpu_ms(rank.tensor_core if is_nvidia else rank.named_tf32) > 0
    kept = counted[rows] & rank.on_host_window(operators.start_ns[rows])
    figures = {"gflop": costs[:, 0] / 1e9, "gb": costs[:, 1] / 1e9, "gpu_ms": gpu_ms(rank.in_window)}
    table = pd.DataFrame(
        totals({key: own[kept] for key, own in keys.items()}, **{k: v[kept] for k, v in figures.items()})
    )
    precision = pd.Series([knowledge.first_match("peaks", "dtypes", _first(text)) for text in names[table["dtypes"]]])
    table = table.assign(
        op=names[table["op"]],
        kind=names.map(table["op"].to_numpy(), flops.kind_of),
        shapes=names[table["shapes"]],
        precision=precision.mask((precision == "fp32") & table["tf32"], "tf32"),
        gb=table["gb"] * precision.map(knowledge.load("peaks")["bytes"]).astype(float),
        gpu_ms=table["gpu_ms"].where(table["gpu_ms"] > 0),
    )
    missed, gpus = _uncounted(rank, within, owner), len(np.unique(rank.work.device[owner != UNKNOWN])) or 1
    return {"arithmetic": table[_KEYS + _FIGURES], "uncounted": pd.DataFrame({"share": [missed], "gpus": gpus})}


def _first(dtypes: str) -> str:
    return dtypes.partition(",")[0].strip('["]')


def _is_matrix(name: str, kind: str) -> bool:
    """Inductor's templates are its own products, convolutions and attention."""
    return kind in MATRIX_FAMILIES or name.startswith("triton_tem_")


def _uncounted(rank: Rank, within: Array, owner: Array) -> float:
    """The share of the time in products, convolutions and attention for which there is no count."""
    if len(rank.work):
        matrix = rank.in_window & rank.names.where(rank.work.name, lambda name: _is_matrix(name, classify(name).family))
        time, missed = rank.duration_ns * (matrix | (rank.in_window & (owner != UNKNOWN))), owner == UNKNOWN
    else:
        operators = rank.operators.ranges
        named = rank.names.where(operators.name, lambda name: _is_matrix(name, operator_type(name)))
        counted = within == np.arange(len(within))
        matrix = np.r_[counted | (named & (within == UNKNOWN)), False]
        # One that holds another, as aten::linear does aten::addmm, only hands its work on.
        matrix[rank.operators.above(matrix[:-1])[matrix[:-1]]] = False
        time = (operators.end_ns - operators.start_ns) * (matrix[:-1] & rank.on_host_window(operators.start_ns))
        missed = within == UNKNOWN
    return float(time[missed].sum() / max(time.sum(), 1))


def of_run(frames: Frames) -> Frames:
    table = added(frames["arithmetic"], _KEYS, ["gpu_ms", "gflop"]).astype({"calls": int})
    return {"roofline": table, "_uncounted": frames["uncounted"]}
