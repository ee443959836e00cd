"""Some steps are far slower than the rest: at the start, which is warm-up, or here and there."""

import numpy as np

from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Facts, Finding
from profsweep.capture import steady
from profsweep.wording import count, milliseconds

# Fewer steps have no usual length to hold one against.
MIN_STEPS = 4
# The share of the slow steps' excess that one explanation must cover.
MOSTLY = 0.75


def check(facts: Facts) -> Finding | None:
    steps = facts.rows("steps", selected=True)
    if len(steps) < MIN_STEPS:
        return None
    numbers, times = steps["step"].to_numpy(), steps["step_ms"].to_numpy(float)
    usual, limit = steady.usual_and_slow(times.tolist())
    slow = times > limit
    excess = float((times[slow] - usual).sum())
    saving = 100 * excess / float(times.sum()) if excess else 0.0
    if saving < WORTH_FIXING_PCT:
        return None

    leading = steady.warm_up(times.tolist())
    if (times[:leading] - usual).sum() > MOSTLY * excess and not facts.analysis.system.get("window_chosen"):
        first = numbers[leading]
        # It is a doubt about the measurement, and fixing it saves the real run nothing.
        return Finding(
            "warm_up",
            None,
            f"Warm-up had not finished: the first {count(leading, 'step') if leading > 1 else 'step'} took up to "
            f"{milliseconds(times[:leading].max())}, against {milliseconds(usual)} later. This inflates the mean.",
            f"Raise steps.skip by {leading} or more, or analyse the later steps alone with --iter-start {first} "
            f"--iter-stop {numbers[-1]}.",
            "Unfinished warm-up",
            f"analysis:\n  iter_start: {first}\n  iter_stop: {numbers[-1]}",
        )
    # A loader that runs dry every few steps is the data_loading finding.
    if "data_wait_ms" in steps and facts.loss("data_wait_pct") >= WORTH_FIXING_PCT:
        waits = steps["data_wait_ms"].to_numpy(float)
        if (waits[slow] - np.median(waits[~slow])).sum() > MOSTLY * excess:
            return None
    stalls = int((slow & (times - usual > (times.max() - usual) / 10)).sum())
    lesser = f" Another {slow.sum() - stalls} lost less than a tenth as much." if slow.sum() > stalls else ""
    return Finding(
        "unsteady_steps",
        saving if slow.sum() > 1 else None,  # a single stall may never come again
        f"{stalls} of {len(times)} steps took up to {milliseconds(times.max())}, against a usual "
        f"{milliseconds(usual)}. The slowest is step {numbers[times.argmax()]}.{lesser}",
        "Look for what happens only now and then: logging, garbage collection, recompiling "
        "for a new shape, longer samples, or other jobs on the node.",
        "Unsteady steps",
        lines=facts.excess_lines("step", numbers[slow]),
    )
