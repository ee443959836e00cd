"""Kernels keep too few threads resident to hide memory latency."""

import numpy as np
import pandas as pd

from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Facts, Finding, sweep, unrecognised
from profsweep.wording import shortened

# Above about half, more resident threads rarely make a kernel faster.
TARGET_PCT = 50.0
_LIMITERS = {
    "grid": (
        "a grid too small to fill the GPU",
        "Give each kernel more work: a larger batch, or many small operations batched into one.",
    ),
    "registers": (
        "registers",
        "In your own kernels, cap registers with __launch_bounds__ or use smaller tiles. For a library's, let it "
        "choose again: {choosing_kernels}.",
    ),
    "shared_memory": (
        "shared memory",
        "In your own kernels, use smaller tiles or fewer pipeline stages. For a library's, try another precision.",
    ),
    "block_size": ("block size", "Launch blocks of 128 to 512 threads, in multiples of 32."),
}


def check(facts: Facts) -> Finding | None:
    kernels = facts.table("kernels")
    if "limiter" not in kernels:
        return None
    measured = kernels.get("achieved_occupancy_pct", pd.Series(np.nan, kernels.index))
    kernels = kernels.assign(occupancy_pct=measured.fillna(kernels["occupancy_pct"].astype(float)))
    occupancy, basis = facts.figure("occupancy_pct"), "Estimated occupancy"
    if measured.notna().any():
        known = kernels[kernels["occupancy_pct"].notna() & (kernels["family"] != "communication")]
        occupancy = (known["occupancy_pct"] * known["total_ms"]).sum() / known["total_ms"].sum()
        basis = f"Occupancy, measured for {facts.figure('measured_kernel_pct'):.0f}% of kernel time and else estimated,"
    kernels = kernels[kernels["limiter"].isin(list(_LIMITERS))]
    if not occupancy < TARGET_PCT or kernels.empty:
        return None
    # Tensor-core kernels trade occupancy for registers and shared memory on purpose, and are fastest that way.
    # One block fills a multiprocessor, so their grid is too small only if it leaves most of those empty.
    blocks = kernels.get("blocks", pd.Series(np.nan, kernels.index)).astype(float)
    fills_gpu = blocks >= (facts.analysis.system.get("sm_count") or np.inf) * TARGET_PCT / 100
    by_design = (kernels["tensor_cores"] == "yes") & ((kernels["limiter"] != "grid") | fills_gpu)
    low = kernels[(kernels["occupancy_pct"] < TARGET_PCT) & (kernels["family"] != "communication") & ~by_design]
    low = low[~unrecognised(low)]
    low = low.assign(saved_ms=low["total_ms"] * (1 - low["occupancy_pct"] / TARGET_PCT))
    if not facts.compute_share(low["saved_ms"].sum()) >= WORTH_FIXING_PCT:
        return None
    limiter = str(low.groupby("limiter")["saved_ms"].sum().idxmax())
    worst = low[low["limiter"] == limiter].sort_values("saved_ms", ascending=False).iloc[0]
    cause, advice = _LIMITERS[limiter]
    return Finding(
        "low_occupancy",
        facts.compute_share(low["saved_ms"].sum()),
        f"{basis} is {occupancy:.1f}%, under the {TARGET_PCT:.0f}% aimed for. The main limiter is {cause}, as in "
        f"{shortened(worst['short_name'])} ({worst['occupancy_pct']:.2g}%).",
        advice.format(choosing_kernels=facts.how("choosing_kernels")),
        "Low occupancy",
        sweep("batch_scale", "1, 2, 4", "--batch {{ 32 * batch_scale }}") if limiter == "grid" else "",
        facts.gpu_lines(low["name"]),
        kernel_ids=facts.kernel_ids(low),
    )
