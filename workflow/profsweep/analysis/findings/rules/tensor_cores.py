"""Matrix work runs on the ordinary cores because of its precision."""

from profsweep.analysis.findings.finding import Facts, Finding, largest, remedy, sweep
from profsweep.analysis.findings.matrix_work import HALF_PRECISIONS, SPEEDUP, how_known, off_tensor_cores

_WORK = {"matmul": "matrix products", "convolution": "convolutions", "attention": "attention kernels"}


def check(facts: Facts) -> Finding | None:
    kernels = off_tensor_cores(facts)
    if kernels.empty:
        return None
    kernels = kernels[~kernels["precision"].isin(HALF_PRECISIONS)]
    spent = float(kernels["total_ms"].sum())
    saved = spent * (1 - 1 / SPEEDUP)
    if not facts.kernel_waste_matters(saved):
        return None
    by_precision = kernels.groupby(kernels["precision"].fillna(""))["total_ms"].sum()
    precision = str(by_precision.idxmax()).upper()
    advice = facts.how("mixed_precision")
    has_bf16 = not str(facts.analysis.system.get("compute_capability") or "").startswith("7")
    if precision == "FP64":
        advice = f"Check that the model needs float64, which often slips in from NumPy. {advice}"
    elif has_bf16:
        advice += f" To stay in float32, allow TF32 with {facts.how('tf32')}."
    families = kernels.groupby("family")["total_ms"].sum().sort_values(ascending=False)
    work = f"{precision} {' and '.join(_WORK[name] for name in families.index[families >= spent / 10])}".strip()
    return Finding(
        "tensor_cores",
        facts.compute_share(saved),
        f"{work[:1].upper()}{work[1:]} leave the tensor cores unused for {facts.of_kernel_time(spent)}, "
        f"{how_known(kernels)}. The largest is {largest(kernels)}.",
        advice,
        "Tensor cores unused",
        remedy("bf16") if has_bf16 else sweep("precision", "fp32, fp16", "--precision {{ precision }}"),
        facts.gpu_lines(kernels["name"]),
        kernel_ids=facts.kernel_ids(kernels),
    )
