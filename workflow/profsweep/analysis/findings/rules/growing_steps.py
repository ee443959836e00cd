"""Each step takes longer than the one before."""

from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Facts, Finding
from profsweep.wording import milliseconds


def check(facts: Facts) -> Finding | None:
    outlook = facts.analysis.outlook
    if outlook is None or (line := outlook.growth) is None:
        return None
    has_end = outlook.is_length_known or outlook.growing_for < outlook.steps
    span = outlook.growing_for if has_end else outlook.seen_steps
    saving = outlook.pct("steps") * (1 - max(line.start, 0) / line.at(span / 2))
    if has_end and saving < WORTH_FIXING_PCT:
        return None
    evidence = (
        f"A step takes {milliseconds(1000 * line.start)} at first, and {milliseconds(1e6 * line.slope)} more after "
        "every 1,000 steps."
    )
    if has_end:
        end = "each epoch" if outlook.growing_for < outlook.steps else "the training"
        evidence += f" At the end of {end} it will take {milliseconds(1000 * line.at(span))}."
    else:
        evidence += " The saving is that of the steps so far, and is larger in a longer training."
    numbers = facts.rows("steps", selected=True)["step"]
    return Finding(
        "growing_steps",
        saving,
        evidence,
        "Look for work that goes over all the steps so far, such as the mean of a growing list. Keep a running value.",
        "Growing steps",
        lines=facts.excess_lines("step", numbers[len(numbers) // 2 :]),
    )
