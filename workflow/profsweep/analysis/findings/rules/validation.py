"""Validation takes much of the training, or waits for its own loader."""

from profsweep.analysis.findings import pausing, pointing
from profsweep.analysis.findings.finding import Facts, Finding

# From this share of a validation on, its loader is what to fix.
WAITING = 0.4


def check(facts: Facts) -> Finding | None:
    outlook = facts.analysis.outlook
    if outlook is None or (share := outlook.pct("validation")) < pausing.NOTABLE_PCT:
        return None
    evidence, spots = (
        f"Validation takes {pausing.how_often(outlook, 'validation')}.",
        pausing.spots(facts, "validation"),
    )
    loader = facts.probe.validation_loader
    seen_s = sum(seconds for phase, _, seconds in facts.probe.pauses if phase == "validation")
    if loader and seen_s and (waiting := min(loader.waited_s / seen_s, 1)) >= WAITING:
        return Finding(
            "validation",
            share * waiting,
            f"{evidence} For {waiting:.0%} of that it waits for its loader, which has {pointing.workers(loader)}.",
            f"Raise {pointing.workers_setting(loader)}, with a CPU for each, and set persistent_workers.",
            "Validation waits for data",
            lines=pointing.at([loader.spot, *spots]),
        )
    return Finding(
        "validation",
        share,
        evidence,
        "Validate less often, or on a fixed part of the data, and on all of it only at the end.",
        "Slow validation",
        lines=pointing.at(spots),
    )
