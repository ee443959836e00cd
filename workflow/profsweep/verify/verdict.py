"""A comparison's verdict, as verdict.json holds it."""

from typing import Any

from profsweep.trials import remarks
from profsweep.trials.comparison import Comparison
from profsweep.trials.gain import Gain
from profsweep.trials.training.judging import Sameness

_NO_TIME = "The budget ran out before the two could be compared. Raise --budget."


def of(comparison: Comparison, sameness: Sameness | None, against: str) -> dict[str, Any]:
    gain = comparison.found if comparison.found and comparison.found.low and not comparison.error else None
    verdict, reason = _decide(comparison, gain, sameness, against)
    return {
        "verdict": verdict,
        "speedup": gain and round(gain.times, 3),
        "speedup_low": gain and gain.low and round(gain.low, 3),
        "speedup_high": gain and gain.high and round(gain.high, 3),
        "same_training": sameness and sameness.same,
        "reason": reason,
        "agree": {name: sameness and getattr(sameness, name) for name in ("data", "losses", "weights")},
        "parts": [[name, *seconds] for name, seconds in gain.parts_s.items() if any(seconds)] if gain else [],
    }


def _decide(comparison: Comparison, gain: Gain | None, sameness: Sameness | None, against: str) -> tuple[str, str]:
    if comparison.error:
        return "failed", f"{against if comparison.base_failed else 'The working tree'} has failed. {comparison.error}"
    if sameness and sameness.same is False:
        return "changed_training", f"The edit changes the training. {sameness.reason}"
    if not (gain and sameness):
        is_compiling = any(side.is_compiling for side in comparison.sides)
        return "failed", f"The program was still compiling. {_NO_TIME}" if is_compiling else _NO_TIME
    training = "It is the same training." if sameness.same else f"The training is unchecked. {sameness.reason}"
    if sameness.condition:
        training += f" The edit is safe only if {sameness.condition}."
    speed = f"{remarks.times_as_fast(gain)} as {against}"
    if gain.is_gain:
        return "faster", f"Faster: {speed}. {training}"
    if gain.is_loss:
        return "slower", f"Slower: {speed}. {training}"
    return "no_difference", f"No clear difference: {speed}. {training}"
