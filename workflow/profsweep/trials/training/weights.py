"""Whether a trial trains the same weights, and moves them as the program does.

A subtle change takes thousands of steps to show in the loss. In the updates, it shows in the first two.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from profsweep.trials.training.account import Tensor, Training
from profsweep.wording import count

# A tensor's distance is that between its two moves, as a share of the program's.
# The usual tensor's may be so large after the first update: in float32, and for the closest tenth in 16 bits.
_FIRST_DISTANCE, _COARSE_DISTANCE = 0.1, 0.7
# After the second, the closest tensor's may be so large, or the usual one's so many times what it was.
_SECOND_DISTANCE, _GROWTH = 0.05, 20
# All weights together may have moved this share more or less, and this share of their distance besides.
_SIZE, _SIZE_BY_DISTANCE = 0.02, 0.15
# What two runs of the program differ by counts so many times, since they show it only once.
_BY_CHANCE = 3
_CLOSE = _HARDLY = 1e-3

Moves = list[NDArray[np.float64]]


def matched(trial: Training, same: Training) -> list[tuple[Tensor, Tensor]]:
    """Tensors are known by their size and their first numbers, since an edit may rename or regroup them."""
    theirs = defaultdict(list)
    for tensor in same.tensors:
        theirs[tensor.size].append(tensor)
    pairs = []
    for own in trial.tensors:
        starts = (np.array(one.start, float) for one in theirs[own.size])
        alike = (at for at, start in enumerate(starts) if _starts_alike(np.array(own.start, float), start))
        if (place := next(alike, None)) is not None:
            pairs.append((own, theirs[own.size].pop(place)))
    return pairs


def _starts_alike(own: NDArray[np.float64], theirs: NDArray[np.float64]) -> bool:
    """To within the rounding of 16 bits."""
    return own.shape == theirs.shape and np.allclose(own, theirs, rtol=0.01, atol=1e-7, equal_nan=True)


def start_alike(trial: Training, same: Training) -> bool:
    return len(matched(trial, same)) == len(trial.tensors) == len(same.tensors)


def other_model(trial: Training, same: Training) -> str:
    own, theirs = (sum(tensor.size for tensor in one.tensors) for one in (trial, same))
    if own == theirs or not (own and theirs):
        return ""
    if len(matched(trial, same)) == len(trial.tensors):
        lacking = len(same.tensors) - len(trial.tensors)
        return f"It no longer trains {lacking} of {count(len(same.tensors), 'weight tensor')}."
    return f"It trains {count(own, 'weight')}, not {theirs:,}."


def standing_still(trial: Training, same: Training) -> str:
    if any(map(_farthest, same.tensors)) and trial.moved_after and not any(map(_farthest, trial.tensors)):
        return "Its weights are no longer updated."
    return ""


def other_settings(trial: Training, same: Training) -> str:
    if trial.uncleared != same.uncleared and len(trial.tensors) == len(same.tensors):
        return (
            f"Its steps begin with old gradients in {count(trial.uncleared, 'weight tensor')}, not in {same.uncleared}."
        )
    for step, (own, theirs) in enumerate(zip(trial.rates, same.rates, strict=False)):
        if own and theirs and not (len(own) == len(theirs) and np.allclose(own, theirs, rtol=1e-4, atol=0)):
            return f"Its learning rate at step {step} is {_listed(own)}, not {_listed(theirs)}."
    for (step, modes), (_, usual) in zip(trial.modes, same.modes, strict=False):
        for name in sorted(modes.keys() & usual.keys()):
            if modes[name] != usual[name]:
                return f"At step {step}, its {name} is {modes[name]:g}, not {usual[name]:g}."
    for ours, others in matched(trial, same):
        for name in sorted(ours.settings.keys() & others.settings.keys()):
            if ours.settings[name] != others.settings[name]:
                return f"Its optimizer's `{name}` is {ours.settings[name]}, not {others.settings[name]}."
    return ""


def other_updates(trial: Training, same: Training, chance: Training) -> str:
    """All three start from the same weights."""
    pairs, by_chance = matched(trial, same), {id(theirs): own for own, theirs in matched(chance, same)}
    # A bias before a normalisation has only rounding for a gradient, and may or may not move by its last digit.
    least = _HARDLY * float(np.median([_farthest(one) for one in same.tensors]))
    moving = [
        own for own, theirs in pairs if min(_farthest(theirs), _farthest(by_chance.get(id(theirs), theirs))) > least
    ]
    if still := sum(not _farthest(own) for own in moving if own.moves):
        return f"It no longer updates {still} of {count(len(moving), 'weight tensor')}."
    marks = list(zip(_marks(trial, same), _marks(chance, same), strict=False))
    if trial.draws_like(same) and (fault := _other_direction(marks, trial, same)):
        return fault
    spread = max((abs(_size(others, theirs)) for _, (_, others, theirs) in marks), default=0)
    chances = max((_distance(others, theirs) for _, (_, others, theirs) in marks), default=0)
    for (steps, own, theirs), _ in marks:
        distance = _distance(own, theirs)
        # Chance counts only as far as the trial really differs as two runs of the program do.
        likeness = min(distance / chances, 1) if chances else 0
        if abs(size := _size(own, theirs)) > _SIZE + _SIZE_BY_DISTANCE * distance + _BY_CHANCE * likeness * spread:
            return f"After {count(steps, 'step')} its weights have moved {math.exp(size):.2f} times as far."
    return ""


def are_close(trial: Training, same: Training) -> bool:
    """Whether the first updates are the same but for the last digits."""
    first = list(_marks(trial, same))[:2]
    return bool(first) and all(np.median(_distances(own, theirs)) < _CLOSE for _, own, theirs in first)


def _other_direction(
    marks: list[tuple[tuple[int, Moves, Moves], tuple[int, Moves, Moves]]], trial: Training, same: Training
) -> str:
    # With the same first loss, the forward pass rounds as it did.
    is_coarse = (trial.is_coarse or same.is_coarse) and trial.losses[:1] != same.losses[:1]
    allowed = _FIRST_DISTANCE
    for place, ((steps, own, theirs), (_, others, again)) in enumerate(marks[:2]):
        distances, chances = _distances(own, theirs), float(np.median(_distances(others, again)))
        usual = float(np.median(distances))
        if place:  # a deep model magnifies rounding within a step, except in its last layers
            is_far = not is_coarse and min(distances) > _SECOND_DISTANCE and usual > allowed
        else:
            is_far = bool(np.quantile(distances, 0.1) > _COARSE_DISTANCE) if is_coarse else usual > allowed
        if is_far and usual > _BY_CHANCE * chances:
            return f"With the same random numbers, its update at step {steps - 1} differs by {usual:.0%}."
        allowed = _GROWTH * usual
    return ""


def _marks(trial: Training, same: Training) -> Iterator[tuple[int, Moves, Moves]]:
    """Each count of steps after which the program's weights had moved, with each tensor's move on both sides."""
    pairs = matched(trial, same)
    for place, steps in enumerate(trial.moved_after[: len(same.moved_after)]):
        own, theirs = ([np.nan_to_num(np.array(pair[side].moves[place], float)) for pair in pairs] for side in (0, 1))
        if any(move.any() for move in theirs):
            yield steps, own, theirs


def _distances(own: Moves, theirs: Moves) -> list[float]:
    return [_distance([one], [other]) for one, other in zip(own, theirs, strict=True) if other.any()]


def _distance(own: Moves, theirs: Moves) -> float:
    return float(np.linalg.norm(np.concatenate(own) - np.concatenate(theirs)) / np.linalg.norm(np.concatenate(theirs)))


def _size(own: Moves, theirs: Moves) -> float:
    """The logarithm of their ratio."""
    return math.log(max(float(np.linalg.norm(np.concatenate(own)) / np.linalg.norm(np.concatenate(theirs))), 1e-9))


def _farthest(tensor: Tensor) -> float:
    return max((math.inf if number is None else abs(number) for move in tensor.moves for number in move), default=0)


def _listed(rates: list[float]) -> str:
    return " and ".join(f"{rate:.4g}" for rate in rates[:3])
