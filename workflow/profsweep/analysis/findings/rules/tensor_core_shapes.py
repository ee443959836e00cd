"""The precision suits the tensor cores, but the shapes keep the work off them or on their slow, unaligned kernels."""

import json

from profsweep.analysis.findings.finding import Facts, Finding, largest, sweep
from profsweep.analysis.findings.matrix_work import HALF_PRECISIONS, SPEEDUP, off_tensor_cores
from profsweep.analysis.gpu.kernel_names import MATRIX_FAMILIES

# Tensor cores load 16 bytes at a time, which is 8 half-precision values.
MULTIPLE = 8
# CUTLASS and cuBLAS name the fallback for a leading dimension that is odd, or a multiple of 2 only.
UNALIGNED = r"align[12](?!\d)"
# The aligned kernel is commonly two to four times as fast.
ALIGNED_SPEEDUP = 4
MATRIX_OPS = r"mm$|matmul|linear"


def check(facts: Facts) -> Finding | None:
    kernels = facts.rows("kernels", family=MATRIX_FAMILIES)
    if kernels.empty:
        return None
    blocked = kernels.index.isin(off_tensor_cores(facts).index) & kernels["precision"].isin(HALF_PRECISIONS)
    unaligned = (kernels["tensor_cores"] == "yes") & kernels["name"].str.contains(UNALIGNED)
    times = kernels["total_ms"]
    saved = float(times[blocked].sum() * (1 - 1 / SPEEDUP) + times[unaligned].sum() * (1 - 1 / ALIGNED_SPEEDUP))
    if not facts.kernel_waste_matters(saved):
        return None
    slow = kernels[blocked | unaligned]
    return Finding(
        "tensor_core_shapes",
        facts.compute_share(saved),
        f"Matrix kernels whose precision suits the tensor cores miss them, or use their unaligned fallback, for "
        f"{facts.kernel_share(slow['total_ms'].sum()):.1f}% of compute-kernel time. The largest is {largest(slow)}. "
        f"{_odd_shape(facts)}",
        f"Pad batch size, widths, channels and vocabulary to multiples of {MULTIPLE}, or better of 64.",
        "Shapes block the tensor cores",
        sweep("pad_to", f"1, {MULTIPLE}, 64", "--pad-to {{ pad_to }}"),
        facts.gpu_lines(slow["name"]),
        kernel_ids=facts.kernel_ids(slow),
    )


def _odd_shape(facts: Facts) -> str:
    shapes = facts.table("op_shapes")
    if shapes.empty:
        return facts.how("seeing_shapes")
    matrix_ops = shapes[shapes["op"].str.contains(MATRIX_OPS)].sort_values("gpu_ms", ascending=False)
    # Only a matrix's last size sets the alignment of its rows.
    for op, text in zip(matrix_ops["op"], matrix_ops["shapes"], strict=True):
        try:
            sizes = [size for shape in json.loads(text) for size in shape[-1:] if isinstance(size, int)]
        except (ValueError, TypeError):
            continue
        if odd := [size for size in sizes if size > 1 and size % MULTIPLE]:
            return f"{op} takes {text}, and {odd[0]} is no multiple of {MULTIPLE}."
    return "No recorded matrix product has an odd size, so look at channel counts and matrix-vector products."
