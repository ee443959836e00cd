"""Python's garbage collector takes the time."""

from profsweep.analysis.findings import pointing
from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Facts, Finding
from profsweep.analysis.findings.slow_steps import MOSTLY, collecting_ms
from profsweep.wording import count, milliseconds

# The young generations are collected in any program, and cost less for each object that it makes than making it does.
YOUNG_PCT = 15.0
# A variable is named if it holds this share of all that the collector walks.
_HOLDING = 0.2
_ID, _TITLE = "garbage_collection", "Garbage collection"


def check(facts: Facts) -> Finding | None:
    every, full = collecting_ms(facts)
    if not every.sum():
        return None
    whole_ms = facts.rows("steps", selected=True)["step_ms"].sum()
    every_pct, full_pct = 100 * every.sum() / whole_ms, 100 * full.sum() / whole_ms
    return judge(facts, every_pct, full_pct, int((full > 0).sum()), float(full.max()))


def judge(facts: Facts, every_pct: float, full_pct: float, steps: int, longest_ms: float) -> Finding | None:
    """The last two are of the full collections."""
    # One full collection in a short window may be the only one for hours.
    if full_pct >= WORTH_FIXING_PCT and steps > 1:
        return _of_full_ones(facts, full_pct, steps, longest_ms)
    if every_pct - full_pct < YOUNG_PCT:
        return None
    return Finding(
        _ID,
        every_pct,
        f"Collections of young objects take {every_pct:.1f}% of step time.",
        "Collect less often: call gc.set_threshold(100_000) before the loop.",
        _TITLE,
        lines=facts.host_lines("host_ms", phase="garbage"),
    )


def _of_full_ones(facts: Facts, pct: float, steps: int, longest_ms: float) -> Finding:
    probe = facts.probe
    evidence = (
        f"Full garbage collections take {pct:.1f}% of step time: up to {milliseconds(longest_ms)} in each of "
        f"{count(steps, 'step')}."
    )
    asked = sorted(probe.collecting_at, key=lambda one: -one[1])
    if sum(ns for _, ns in asked) > MOSTLY * sum(full for _, _, full in probe.collections or ()):
        advice = "Remove that call, or make it only once in many steps."
        lines = pointing.at(spot for spot, _ in asked)
        return Finding(
            _ID, pct, f"{evidence} The program asks for them with gc.collect().", advice, _TITLE, lines=lines
        )
    advice, lines = "Call gc.freeze() once before the loop, so that later collections leave those objects alone.", ""
    if probe.tracked_objects:
        evidence += f" Each walks {probe.tracked_objects:,} objects."
    holder = max(probe.holders, key=lambda one: one.objects, default=None)
    if holder and holder.objects >= _HOLDING * probe.tracked_objects:
        evidence += f" `{holder.name}` holds about {min(holder.objects / probe.tracked_objects, 1):.0%} of them."
        advice += " If they are replaced as the training goes, as in a buffer, keep them in arrays instead."
        lines = pointing.at([holder.spot])
    return Finding(_ID, pct, evidence, advice, _TITLE, lines=lines)
