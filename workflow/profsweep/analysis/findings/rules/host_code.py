"""The program's own code takes the time, outside its loader, its passes and its optimizer."""

from profsweep.analysis.findings.finding import MOST_LINES, WORTH_FIXING_PCT, Facts, Finding, by_line, named
from profsweep.analysis.findings.slow_steps import periodic_steps
from profsweep.wording import milliseconds

# Zeroing gradients, a loss and the like are outside the phases too, so one line must stand out.
NOTABLE_PCT = 10.0
# In a shorter time, the few samples of a line may be chance.
SHORTEST_MS = 40
_OF_A_STEP = ("data", "forward", "backward", "optimizer")


def check(facts: Facts) -> Finding | None:
    rows = facts.at_lines
    # Only the phases tell the model's own work from the rest.
    if "forward" not in {*facts.table("phases").get("phase", ()), *rows["phase"]}:
        return None
    whole = rows[["host_ms", "gpu_wait_ms"]].sum().sum()
    if periodic := periodic_steps(facts):  # those have a finding of their own
        rows = rows[~rows["step"].isin(periodic[0].numbers[periodic[0].slow])]
    by_stack = rows[rows["phase"] == ""].groupby("stack")["gpu_idle_ms" if facts.on_gpu else "host_ms"].sum()
    # Lines are sampled and phases are timed. So by chance, the lines may have more time than the phases leave.
    if by_stack.sum() > (most := whole * max(_share_between_phases(facts), 0)):
        by_stack *= most / by_stack.sum()
    times = by_line(by_stack)
    slow = {line: time for line, time in times.items() if time >= max(whole * WORTH_FIXING_PCT / 100, SHORTEST_MS)}
    if not slow or 100 * max(slow.values()) / whole < NOTABLE_PCT:
        return None
    steps = facts.figure("steps") * rows["rank"].nunique()
    first = list(slow)[:MOST_LINES]
    parts = [
        f"{line.function} ({line.file}:{line.line}) for {100 * slow[line] / whole:.0f}%"
        + f", {milliseconds(slow[line] / steps)} a step" * (facts.analysis.system.get("window") == "steps")
        for line in first
    ]
    saving = 100 * sum(slow.values()) / whole
    who = "The GPU idles while the host runs" if facts.on_gpu else "The host runs"
    return Finding(
        "host_code",
        saving,
        f"{who} your own code, outside the loader, the passes and the optimizer, for {saving:.1f}% "
        f"{facts.of_the_time}: {'; '.join(parts)}.",
        f"Prepare batches ahead of time, {facts.how('preparing')}. Log and compute metrics every few dozen "
        "steps, and replace loops in Python by operations on whole tensors.",
        "Slow host code",
        lines=named(first),
    )


def _share_between_phases(facts: Facts) -> float:
    """On a GPU the phases may be on the device's clock, and then say nothing of the host."""
    phases = facts.rows("phases", phase=_OF_A_STEP)
    return 1 if facts.on_gpu or phases.empty else 1 - phases["host_ms"].sum() / facts.figure("window_ms")
