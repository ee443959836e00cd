"""A debugging aid was left on."""

from profsweep.analysis import knowledge
from profsweep.analysis.findings import pointing
from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Facts, Finding, remedy
from profsweep.analysis.findings.trials import trial

_ID = "debugging_on"
# The one that the probe can turn off and on.
_TRIED = "anomaly_detection"


def check(facts: Facts) -> Finding | None:
    aids, tried = [one for one in facts.probe.suspects if one.finding == _ID], trial(facts, _ID)
    if tried and tried.saving_pct < WORTH_FIXING_PCT:
        aids, tried = [one for one in aids if one.name != _TRIED], None
    if not aids:
        return None
    words = [knowledge.load("suspects")[one.name] for one in aids]
    evidence = [one["does"] for one in words]
    if tried:
        evidence.append(f"Without anomaly detection, {tried}.")
    can_apply = any(one.name in (_TRIED, "tracemalloc") or one.name.isupper() for one in aids)
    return Finding(
        _ID,
        tried.saving_pct if tried else None,
        " ".join(evidence),
        " ".join(one["remedy"] for one in words),
        "Debugging left on",
        remedy("debug_off") if can_apply else "",
        pointing.at(one.spot for one in aids),
    )
