"""Saving checkpoints takes much of the training."""

import math

from profsweep.analysis.findings import pausing, pointing
from profsweep.analysis.findings.finding import Facts, Finding

AIM_PCT = 2


def check(facts: Facts) -> Finding | None:
    outlook = facts.analysis.outlook
    if outlook is None or outlook.pct("checkpoint") < pausing.NOTABLE_PCT:
        return None
    each_s = outlook.parts["checkpoint"].seconds / outlook.parts["checkpoint"].count
    steps = each_s * (100 / AIM_PCT) / outlook.step_s
    unit = 10 ** math.floor(math.log10(max(steps, 1)))
    return Finding(
        "checkpoints",
        outlook.pct("checkpoint"),
        f"Checkpoints take {pausing.how_often(outlook, 'checkpoint')}.",
        f"Save less often{pausing.setting(facts, 'checkpoint')}. With one in every {math.ceil(steps / unit) * unit:,} "
        f"steps, they take under {AIM_PCT}%.",
        "Slow checkpoints",
        lines=pointing.at(pausing.spots(facts, "checkpoint")),
    )
