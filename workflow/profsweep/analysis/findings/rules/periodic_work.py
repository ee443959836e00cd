"""The program does more in every so many steps, as in the rollout of reinforcement learning."""

from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Facts, Finding
from profsweep.analysis.findings.slow_steps import periodic_steps
from profsweep.wording import milliseconds


def check(facts: Facts) -> Finding | None:
    found = periodic_steps(facts)
    if found is None or found[0].pct < WORTH_FIXING_PCT:
        return None
    steps, gap = found
    return Finding(
        "periodic_work",
        steps.pct,
        f"Once in every {gap:.0f} steps, the program works for {milliseconds(steps.excess / steps.slow.sum())} beyond "
        f"a usual step of {milliseconds(steps.usual)}. That is {steps.pct:.1f}% of step time.",
        "If the algorithm needs that work, as it does a rollout, make those lines faster or run them in parallel. If "
        "it only logs or draws samples, do it less often.",
        "Periodic work",
        lines=facts.excess_lines("step", steps.numbers[steps.slow]),
    )
