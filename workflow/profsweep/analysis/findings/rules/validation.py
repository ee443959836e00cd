"""Validation takes much of the training, or waits for its own loader."""

from profsweep.analysis.findings import pausing, pointing
from profsweep.analysis.findings.finding import Facts, Finding
from profsweep.analysis.findings.loaders import SlowLoader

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
    waiting = min(sum(facts.probe.validations_waits_s.values()) / seen_s, 1) if seen_s else 0
    if loader and waiting >= WAITING:
        slow = SlowLoader(facts, loader, "validation")
        return Finding(
            "validation",
            share * waiting,
            f"{evidence} For {waiting:.0%} of that it waits for data. {slow.evidence()}",
            slow.advice(["persistent_workers"]),
            "Validation waits for data",
            lines=pointing.at([loader.spot, *slow.slow_lines(), *spots]),
        )
    return Finding(
        "validation",
        share,
        evidence,
        f"Validate less often{pausing.setting(facts, 'validation')}, or on a fixed part of the data until the end.",
        "Slow validation",
        lines=pointing.at(spots),
    )
