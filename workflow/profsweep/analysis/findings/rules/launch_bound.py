"""The GPU runs out of work before the host launches more."""

from profsweep.analysis.findings.finding import Facts, Finding, main_lines, remedy
from profsweep.analysis.rank.activity import STALL_MS
from profsweep.wording import number

# Tracing itself slows every launch, so a smaller share may not be there without the profiler.
NOTABLE_PCT = 10.0
# An eager operator costs the host tens of microseconds, and a few times that when traced. More is other work.
LONGEST_LAUNCH_US = 300.0
MOSTLY_PCT = 50.0


def check(facts: Facts) -> Finding | None:
    idle, kernels = facts.loss("idle_launch_pct"), facts.figure("kernels")
    if not (idle >= NOTABLE_PCT and kernels > 0):
        return None
    evidence = f"The GPU waits for the host's next launch for {facts.worded('idle_launch_pct')}."
    idle_ms = facts.figure("idle_launch_pct") / 100 * facts.figure("window_ms") * facts.figure("gpus")
    stalled, gap_us = 100 * facts.figure("idle_stall_pct") / facts.figure("idle_launch_pct"), 1000 * idle_ms / kernels
    lines = main_lines(facts.at_lines.query("phase != 'data'").groupby("stack")["gpu_idle_ms"].sum())
    if stalled > MOSTLY_PCT or gap_us > LONGEST_LAUNCH_US:
        gaps = f"That is {number(gap_us)} µs for each kernel"
        if stalled > MOSTLY_PCT:
            gaps = f"{stalled:.0f}% of that is in gaps of over {STALL_MS} ms"
        return Finding(
            "launch_bound",
            idle,
            f"{evidence} {gaps}, far more than a launch takes.",
            "Look in the timeline for what the host does in the gaps: start-up, unmarked data loading, logging or "
            "plain Python. A capture by profsweep skips start-up and marks the data loader.",
            "The host is busy elsewhere",
            lines=lines,
        )
    compiling = facts.how("fusing")
    if facts.analysis.setup.get("compiled"):
        compiling = "fewer breaks in the compiled graph (TORCH_LOGS=graph_breaks lists them), or a fused optimizer"
    device_steps = facts.figure("steps") * facts.figure("gpus")
    each = f", and a step has {kernels / device_steps:,.0f}" if device_steps > 0 else ""
    return Finding(
        "launch_bound",
        idle,
        f"{evidence} Kernels last {number(1000 * facts.figure('kernel_ms') / kernels)} µs on average{each}.",
        f"Launch fewer, larger kernels: a larger batch, {compiling}. "
        "Tracing slows launches too, so check overhead_pct against profiler none.",
        "The host cannot keep up",
        "" if facts.analysis.setup.get("compiled") else remedy("compile", "false, true, reduce-overhead"),
        lines,
    )
