"""Some steps are far slower than the rest: at the start, which is warm-up, or here and there."""

import numpy as np

from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Facts, Finding
from profsweep.wording import count, milliseconds

# Fewer steps have no usual length to hold one against.
MIN_STEPS = 4
# A step is slow if it exceeds the usual one by this share, and by this many of the steps' robust deviations.
SLOWER_PCT = 15.0
DEVIATIONS = 4.0
# However much the steps vary.
ALWAYS_SLOW_PCT = 50.0
# The share of the slow steps' excess that one explanation must cover.
MOSTLY = 0.75


def check(facts: Facts) -> Finding | None:
    steps = facts.rows("steps", selected=True)
    if len(steps) < MIN_STEPS:
        return None
    numbers, times = steps["step"].to_numpy(), steps["step_ms"].to_numpy(float)
    # Warm-up may fill half the window, so the later half says what is usual.
    later = times[len(times) // 2 :] if len(times) >= 2 * MIN_STEPS else times
    usual = float(min(np.median(later), np.median(times)))
    deviation = 1.4826 * float(np.median(np.abs(later - np.median(later))))
    slow = times > usual + np.clip(DEVIATIONS * deviation, usual * SLOWER_PCT / 100, usual * ALWAYS_SLOW_PCT / 100)
    excess = float((times[slow] - usual).sum())
    saving = 100 * excess / float(times.sum()) if excess else 0.0
    if saving < WORTH_FIXING_PCT:
        return None

    leading = int(np.argmin(slow))
    if (times[:leading] - usual).sum() > MOSTLY * excess and not facts.analysis.system.get("window_chosen"):
        steady = numbers[leading]
        # It is a doubt about the measurement, and fixing it saves the real run nothing.
        return Finding(
            "warm_up",
            None,
            f"Warm-up had not finished: the first {count(leading, 'step') if leading > 1 else 'step'} took up to "
            f"{milliseconds(times[:leading].max())}, against {milliseconds(usual)} later. This inflates the mean.",
            f"Raise steps.skip by {leading} or more, or analyse the later steps alone with --iter-start {steady} "
            f"--iter-stop {numbers[-1]}.",
            "Unfinished warm-up",
            f"analysis:\n  iter_start: {steady}\n  iter_stop: {numbers[-1]}",
        )
    # A loader that runs dry every few steps is the data_loading finding.
    if "data_wait_ms" in steps and facts.loss("data_wait_pct") >= WORTH_FIXING_PCT:
        waits = steps["data_wait_ms"].to_numpy(float)
        if (waits[slow] - np.median(waits[~slow])).sum() > MOSTLY * excess:
            return None
    stalls = int((slow & (times - usual > (times.max() - usual) / 10)).sum())
    lesser = f" Another {slow.sum() - stalls} lost less than a tenth as much." * bool(slow.sum() > stalls)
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
