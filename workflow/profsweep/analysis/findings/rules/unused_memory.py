"""A larger batch would fit, and the GPU has room for more work."""

import numpy as np

from profsweep.analysis.findings.finding import Facts, Finding, sweep, unrecognised
from profsweep.wording import number

# Below this, twice the batch still fits with room for fragmentation.
ROOM_PCT = 40.0
# Free memory is no fault on a GPU that is already full of work.
NOTABLE_PCT = 10.0


def check(facts: Facts) -> Finding | None:
    used = float(np.fmax.reduce([facts.figure(f"{kind}_memory_mb") for kind in ("peak", "process_peak", "reserved")]))
    capacity = facts.figure("gpu_memory_mb")
    if not (capacity > 0 and 0 < 100 * used / capacity < ROOM_PCT):
        return None
    factor = 4 if 100 * used / capacity < ROOM_PCT / 2 else 2
    # What a step pays once, whatever its batch: launch gaps, and multiprocessors that small kernels leave empty.
    unfilled = facts.figure("gpu_util_pct") - facts.figure("sm_efficiency_pct") - facts.figure("exposed_comm_pct")
    if len(kernels := facts.table("kernels")):
        unfilled -= facts.share(kernels["total_ms"][unrecognised(kernels)].sum())
    gaps = facts.figure("idle_launch_pct") - np.fmax(facts.figure("idle_stall_pct"), 0)
    fixed = float(np.fmax(gaps, 0) + np.fmax(unfilled, 0))
    saving = fixed * (1 - 1 / factor)
    if saving < NOTABLE_PCT:
        return None
    return Finding(
        "unused_memory",
        saving,
        f"At most {number(used)} of {number(capacity)} MB of GPU memory is in use, while {fixed:.0f}% "
        f"{facts.of_the_time} goes to launch gaps and to kernels too small to fill the GPU.",
        f"Try up to {factor} times the batch, and compare samples a second. The learning rate may need to follow.",
        "Room for a larger batch",
        sweep("batch_scale", "1, 2, 4" if factor == 4 else "1, 2", "--batch {{ 32 * batch_scale }}"),
    )
