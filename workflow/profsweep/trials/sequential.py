"""The ratio of two sides' times, with an interval that holds however often it is looked at.

An ordinary 95% interval that is looked at after each pair excludes the truth sooner or later. This is Lai's confidence
sequence for a mean of unknown variance, in the form that Wang and Ramdas give (Sequential Analysis 44, 2025).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# Less than 5%, since a busy node's times have heavier tails than the formula assumes.
_ALPHA = 0.03
# The sequence's one free number. The first is narrowest after some tens of pairs, and the second after a few.
FOR_TURNS, FOR_RUNS = 1.0, 0.1


class Ratio(NamedTuple):
    value: float
    error: float
    """Half the interval's width, as a share of the value. Infinite while there are too few pairs."""


def ratio_of(new: Sequence[float], base: Sequence[float], precision: float = FOR_TURNS) -> Ratio:
    """That of the sums, so that rare slow steps count as much as they cost."""
    over, under = np.array(new), np.array(base)
    value = float(over.sum() / under.sum())
    scatter = float(np.std((over - value * under) / over.mean()))
    weight = (len(new) + precision**2) / precision**2
    level = (_ALPHA**2 / weight) ** (1 / len(new))
    if level * weight <= 1:
        return Ratio(value, math.inf)
    return Ratio(value, scatter * math.sqrt(weight * (1 - level) / (level * weight - 1)))
