"""Whether a trial's losses part from the program's."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from profsweep.trials.training.account import Training
from profsweep.wording import number

Losses = NDArray[np.float64]

FEWEST = 5
# A trial's losses may be this share off, and those that the program has this share of its steps sooner or later.
_ROUNDING, _LAG = 0.01, 0.1
# Below this share of the first loss, float32 itself is noise.
_NOTHING = 1e-9
# Rounding grows slowly. Losses that were equal to the last digit for so many steps do not jump by this share.
_EQUAL_STEPS, _JUMP = 10, 1e-3


def not_finite(trial: Training, same: Training) -> str:
    if None in trial.losses and None not in same.losses:
        return f"Its loss is not finite at step {trial.losses.index(None)}."
    return ""


def parting(trial: Training, same: Training, chance: Training) -> str:
    count = min(len(one.losses) for one in (trial, same, chance))
    own, theirs, others = (np.array(one.losses[:count], float) for one in (trial, same, chance))
    if trial.draws_like(same) and (jump := _jump(own, theirs, others)):
        return jump
    finite = np.isfinite(own + theirs + others)
    return _drift(own[finite], theirs[finite], others[finite])


def _jump(trial: Losses, same: Losses, chance: Losses) -> str:
    step = next((int(at) for at in np.flatnonzero(np.abs(trial - same) > 0)), 0)
    if step < _EQUAL_STEPS or chance[step] != same[step] or abs(trial[step] - same[step]) < _JUMP * abs(same[step]):
        return ""
    return f"Its losses are the same until step {step}, and then not: {trial[step]:.5g} against {same[step]:.5g}."


def _drift(trial: Losses, same: Losses, varied: Losses) -> str:
    # Each stretch is as long as all before it.
    edges = [FEWEST << power for power in range(20) if 1.5 * (FEWEST << power) <= len(same)]
    for start, end in pairwise([0, *edges, len(same)]):
        if end - start > 2 and _is_apart(trial, same, varied, start, end):
            own, theirs = trial[start:end].mean(), same[start:end].mean()
            stalls = (
                start and abs(trial[start // 2 : start].mean() - own) < (same[start // 2 : start].mean() - theirs) / 5
            )
            what = "Its loss stalls" if stalls else "Its losses part from the program's"
            return f"{what}: {number(own)} against {number(theirs)} over steps {start} to {end - 1}."
    return ""


def _is_apart(trial: Losses, same: Losses, varied: Losses, start: int, end: int) -> bool:
    """Other random numbers and rounding scatter the losses about the program's. A fault moves their mean."""
    own, chance, level = (trial - same)[start:end], (varied - same)[start:end], same[start:end].mean()
    scatter = min(own.std(), 1.5 * max(chance.std(), np.diff(same[start:end]).std() / math.sqrt(2)))
    # What other random numbers do to the mean counts only as far as the trial scatters as they do.
    likeness = min(own.std() / chance.std(), 1) if chance.std() else 1
    # The stretch before this one is half as far into the training. A positive loss tends to fall by factors.
    earlier = same[start // 2 : start].mean() if start else level
    lag = abs(level * ((earlier / level) ** (2 * _LAG) - 1) if earlier > level > 0 else 2 * _LAG * (earlier - level))
    allowed = scatter * (0.5 + 4 / math.sqrt(end - start)) + 2 * likeness * abs(chance.mean()) + lag
    return bool(abs(own.mean()) > allowed + _ROUNDING * np.abs(same[start:end]).mean() + _NOTHING * abs(same[0]))
