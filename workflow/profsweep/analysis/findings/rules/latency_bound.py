"""Measured kernels keep neither the multiprocessors nor the memory busy."""

from profsweep.analysis.findings.finding import Facts, Finding, unrecognised
from profsweep.analysis.findings.rules.low_occupancy import TARGET_PCT
from profsweep.wording import count, shortened

# Where NVIDIA's own guidance puts the line.
BUSY_PCT = 60.0
# A shorter kernel is mostly its own start and end, and the cure is to launch fewer.
_LONG_US = 20


def check(facts: Facts) -> Finding | None:
    kernels = facts.table("kernels")
    if "sm_pct" not in kernels:
        return None
    kernels = kernels.assign(busy=kernels[["sm_pct", "memory_pct"]].max(axis=1, skipna=False))
    slow = kernels[(kernels["busy"] < BUSY_PCT) & (kernels["mean_us"] >= _LONG_US)]
    slow = slow[(slow["family"] != "communication") & ~unrecognised(slow)]
    saved = slow["total_ms"] * (1 - slow["busy"] / BUSY_PCT)
    if not facts.kernel_waste_matters(saved.sum()):
        return None
    worst = slow.iloc[int(saved.argmax())]
    occupancy = worst["achieved_occupancy_pct"]
    advice = (
        f"Its occupancy is {occupancy:.0f}%: give it more work at once, as with a larger batch."
        if occupancy < TARGET_PCT and worst["tensor_cores"] != "yes"
        else "Its threads wait on scattered reads or on each other: make its inputs contiguous, or fuse it."
    )
    return Finding(
        "latency_bound",
        facts.compute_share(saved.sum()),
        f"As measured, {count(len(slow), 'kernel')} with {facts.kernel_share(slow['total_ms'].sum()):.1f}% of "
        f"compute-kernel time cannot keep either arithmetic or memory {BUSY_PCT:.0f}% busy. "
        f"{shortened(worst['short_name'])} loses most, at {worst['sm_pct']:.1f}% and {worst['memory_pct']:.1f}%.",
        f"{advice} Nsight Compute's own report says what its warps wait for.",
        "Kernels wait on latency",
        lines=facts.gpu_lines(slow["name"]),
        kernel_ids=facts.kernel_ids(slow),
    )
