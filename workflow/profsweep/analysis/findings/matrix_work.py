"""What the two tensor-core rules share."""

import pandas as pd

from profsweep.analysis.findings.finding import Facts
from profsweep.analysis.gpu.kernel_names import MATRIX_FAMILIES
from profsweep.analysis.supplements.ncu_counters import MEASURED

HALF_PRECISIONS = ("fp16", "bf16", "fp8", "int8")
# Peak half-precision tensor throughput over peak FP32 on a V100. Later GPUs have more, but real kernels gain less.
SPEEDUP = 8
# Tensor cores came with Volta.
_FIRST_CAPABILITY = 7


def off_tensor_cores(facts: Facts) -> pd.DataFrame:
    """The kernels that could run on this GPU's tensor cores and do not."""
    major = str(facts.analysis.system.get("compute_capability") or "").partition(".")[0]
    if major.isdigit() and int(major) < _FIRST_CAPABILITY:
        return pd.DataFrame()
    kernels = facts.rows("kernels", family=MATRIX_FAMILIES, tensor_cores="no")
    # A depthwise convolution has no matrix product in it, whatever its precision and sizes.
    return kernels if kernels.empty else kernels[~kernels["name"].str.contains("depthwise", case=False)]


def how_known(kernels: pd.DataFrame) -> str:
    measured = kernels["rule"].fillna("").str.endswith(MEASURED) if "rule" in kernels else pd.Series([False])
    if measured.all() or not measured.any():
        return "as measured" if measured.any() else "judged from their names"
    return f"as measured for {kernels['total_ms'][measured].sum() / kernels['total_ms'].sum():.0%} of that time"
