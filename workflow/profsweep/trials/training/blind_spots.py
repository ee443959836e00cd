"""Differences between two programs whose effect a short run cannot judge, though all that it has seen agrees."""

from collections import Counter

import numpy as np

from profsweep.trials.training.account import Training


def of(trial: Training, same: Training) -> str:
    """The first, as the reason why the training is unchecked."""
    if bool(trial.passes) != bool(same.passes):
        return "Only one of the two reads a DataLoader as it trains, so their later epochs may differ."
    own, theirs = (Counter(form for form, _ in one.loop_limits) for one in (trial, same))
    for side, forms in ((trial, own - theirs), (same, theirs - own)):
        if place := next((place for form, place in side.loop_limits if form in forms), ""):
            return f"The two loops differ in a condition ({place}), which may first count at a later step."
    # Other random numbers would excuse a dropout or an augmentation that is gone.
    step = trial.first_other_draw(same)
    if step is not None and trial.loads_like(same) and not _have_equal_losses(trial, same):
        return f"By step {step} it has drawn other random numbers, so only a gross change shows."
    return ""


def _have_equal_losses(trial: Training, same: Training) -> bool:
    count = min(len(trial.losses), len(same.losses))
    own, theirs = (np.array(one.losses[:count], float) for one in (trial, same))
    return np.allclose(own, theirs, rtol=1e-4, equal_nan=True)
