"""What `tune` and `verify` both say of a comparison."""

from collections.abc import Sequence

from profsweep.results.notices import Notice, notice
from profsweep.trials.gain import Gain
from profsweep.trials.training.judging import Sameness


def times_as_fast(gain: Gain) -> str:
    digits = 2 if gain.times < 2 else 1
    return f"{gain.times:.{digits}f} times as fast ({gain.low:.{digits}f} to {gain.high:.{digits}f})"


def on_training(sameness: Sameness) -> list[Notice]:
    if sameness.same is None:
        return [notice("training_unchecked", why=sameness.reason)]
    return [notice("training_compared", steps=sameness.steps)] if sameness.same else []


def on_gain(gain: Gain, unseen: Sequence[str]) -> list[Notice]:
    notes = [] if gain.has_length else [notice("gain_without_length")]
    if unseen:
        notes.append(notice("gain_lacks_pauses", unseen=list(unseen)))
    if gain.awaits_cache:
        notes.append(notice("gain_depends_on_cache"))
    return notes
