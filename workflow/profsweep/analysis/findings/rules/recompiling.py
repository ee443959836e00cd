"""A function is compiled again and again."""

from profsweep.analysis.findings import pointing
from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Facts, Finding
from profsweep.analysis.findings.slow_steps import counts_of, recompiling_steps
from profsweep.wording import count, milliseconds

# In a training of unknown length, less than this is soon made up for.
NOTABLE_S = 10


def check(facts: Facts) -> Finding | None:
    losses, compiler, outlook = recompiling_steps(facts), facts.probe.compiler, facts.analysis.outlook
    if not losses:
        return None
    lost_s, steps = sum(losses.values()), facts.rows("steps", selected=True)
    # Those before the window happen once. Those within it go on.
    within_s = sum(losses.get(step or -1, 0) for step in counts_of(facts))
    lasting = within_s * 1000 / steps["step_ms"].sum() * (outlook.pct("steps") if outlook else 100) if within_s else 0
    saving: float | None = lasting
    if outlook and outlook.is_length_known:
        saving = lasting + 100 * (lost_s - within_s) / outlook.seconds
    elif lasting < WORTH_FIXING_PCT:
        saving = None
    if not compiler.has_given_up and (lost_s < NOTABLE_S if saving is None else saving < WORTH_FIXING_PCT):
        return None
    return worded(facts, saving, len(losses), lost_s)


def worded(facts: Facts, saving: float | None, steps: int, lost_s: float) -> Finding:
    compiler = facts.probe.compiler
    what = f"`{compiler.function}`" if compiler.function else "The model"
    evidence = f"{what} was compiled again in {count(steps, 'step')}, which lost {milliseconds(1000 * lost_s)}."
    if compiler.reason:
        evidence += f" The last check that failed was: {compiler.reason.rstrip('.')}."
    advice = facts.how("fixing_shapes")
    if compiler.reason and not any(word in compiler.reason for word in ("size", "shape", "stride", "len(")):
        advice = "The value in that check changes between steps. Keep it the same, or if it is a number, pass a tensor."
    if compiler.has_given_up:
        evidence += " The compiler has reached its limit, and runs all further cases uncompiled."
        saving = saving if saving and saving >= WORTH_FIXING_PCT else None
    return Finding(
        "recompiling", saving, evidence, advice, "Compiling again and again", lines=pointing.at(compiler.spots)
    )
