"""Some steps are far slower than the rest: at the start, which is warm-up, or here and there for no known cause."""

from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Facts, Finding
from profsweep.analysis.findings.slow_steps import MOSTLY, are_waits_for_data, periodic_steps, slow_steps
from profsweep.capture import steady
from profsweep.wording import count, milliseconds

# Any step may lose this much to the operating system.
_JITTER_MS = 5
_ADVICE = (
    "They come at no even gaps, and are no garbage collections or compilations. Look for what differs from step to "
    "step, such as the samples' lengths."
)
_ADVICE_FOR_A_TRACE = (
    "A trace does not say why. A capture by profsweep tells garbage collection, recompiling and a busy node apart."
)


def check(facts: Facts) -> Finding | None:
    found = slow_steps(facts)
    if found is None or found.pct < WORTH_FIXING_PCT:
        return None
    numbers, times, usual, slow, excess = found.numbers, found.times, found.usual, found.slow, found.excess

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
    if (facts.loss("data_wait_pct") >= WORTH_FIXING_PCT and are_waits_for_data(facts, found)) or periodic_steps(facts):
        return None
    if found._replace(slow=slow & (times - usual > _JITTER_MS)).pct < WORTH_FIXING_PCT:
        return None
    stalls = int((slow & (times - usual > (times.max() - usual) / 10)).sum())
    lesser = f" Another {slow.sum() - stalls} lost less than a tenth as much." if slow.sum() > stalls else ""
    return Finding(
        "unsteady_steps",
        found.pct if slow.sum() > 1 else None,  # a single stall may never come again
        f"{stalls} of {len(times)} steps took up to {milliseconds(times.max())}, against a usual "
        f"{milliseconds(usual)}. The slowest is step {numbers[times.argmax()]}.{lesser}",
        _ADVICE if facts.probe.collections is not None else _ADVICE_FOR_A_TRACE,
        "Unsteady steps",
        lines=facts.excess_lines("step", numbers[slow]),
    )
