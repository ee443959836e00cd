"""Whether a trial is still the same training: its data, its weights and its losses, against the unchanged program's."""

import math
from collections.abc import Iterator
from itertools import pairwise

import msgspec
import numpy as np
from numpy.typing import NDArray

from profsweep.wording import number

Losses = NDArray[np.float64]

FEWEST_LOSSES = 5
# A trial's losses may be this share off, and those that the program has this share of its steps sooner or later.
_ROUNDING, _LAG = 0.01, 0.1
# Below this share of the first loss, float32 itself is noise.
_NOTHING = 1e-9


class Pass(msgspec.Struct):
    """One over the training's data set. The lists have a digest of each of its first batches."""

    order: list[int]
    """Of the samples' indices."""
    content: list[int]
    batches: int
    ended: bool
    is_stream: bool = False


class Training(msgspec.Struct):
    losses: list[float | None] = []
    """A step's, unscaled and summed over its backward passes. None is not finite."""
    start: float | None = None
    """A sum over the weights before the first update."""
    moved: list[int] | None = None
    """The places of the weight tensors that changed after the first update."""
    passes: dict[str, Pass] = {}
    """By the numbers of the data set and of the pass."""
    workers: int = -1

    @property
    def has_epochs(self) -> bool:
        return any(own.ended for own in self.passes.values())

    def starts_like(self, other: "Training") -> bool:
        return self.start is None or other.start is None or math.isclose(self.start, other.start, rel_tol=1e-5)


def fault(trial: Training, same: Training, varied: Training, best: Training) -> str:
    """What has changed, or nothing.

    `same` and `varied` are the unchanged program, the second with other random numbers. What differs between them is
    chance, and is not held against the trial. `best` has passed this check.
    """
    return fault_at_any_batch(trial, same) or (
        _other_data(trial, same, varied, best)
        or _other_weights(trial, same, varied)
        or _parting(*(np.array(one.losses, float) for one in (trial, same, varied)))
    )


def fault_at_any_batch(trial: Training, same: Training) -> str:
    """What is wrong even where the batch size differs."""
    if None in trial.losses and None not in same.losses:
        return f"Its loss is not finite at step {trial.losses.index(None)}."
    if same.moved and trial.moved == []:
        return "Its weights are no longer updated."
    firsts = max(trial.workers, same.workers) * (trial.workers != same.workers)
    for own, theirs in _alike(trial, same):
        count = min(firsts, len(own.content), len(theirs.content))
        if (lacking := len(set(theirs.content[:count])) - len(set(own.content[:count]))) > 0:
            return "Its workers repeat each other's samples: the data set does not shard itself among them."
        if lacking < 0:
            return "It sees other data: the program's own workers repeat each other's samples."
    return ""


def _alike(*trainings: Training) -> Iterator[list[Pass]]:
    """The passes that they all made."""
    keys = (key for key in trainings[0].passes if all(key in one.passes for one in trainings))
    return ([one.passes[key] for one in trainings] for key in keys)


def _other_data(trial: Training, same: Training, varied: Training, best: Training) -> str:
    def agree(one: Training, other: Training, digests: str) -> bool:
        lists = ([getattr(own, digests) for own in pair] for pair in _alike(one, other))
        return all(ours[: len(theirs)] == theirs[: len(ours)] for ours, theirs in lists)

    if agree(same, varied, "order") and not agree(same, trial, "order"):
        return "It draws other samples."
    streams = [passes for passes in _alike(same, varied) if passes[0].is_stream]
    # Workers make a stream's batches of other samples, and a program may seed each worker by its number.
    is_comparable = trial.workers == best.workers or not (streams or best.workers)
    if is_comparable and agree(same, varied, "content") and not agree(best, trial, "content"):
        return "Its batches hold other data: workers may share an open file or a generator, or miss a change of epoch."
    if streams and trial.workers > 1 >= same.workers:
        first, second = (own.content for own in streams[0])
        if len(set(first)) == 1 or (first[:1] != second[:1] and not same.workers):
            return (
                "Its workers may repeat each other's samples: this stream's batches cannot be told by their contents."
            )
    slack = max(trial.workers, same.workers, 0)  # each worker of a stream may end with a smaller batch
    for own, theirs, again in _alike(trial, same, varied):
        is_fixed = theirs.ended and again.ended and theirs.batches == again.batches
        more = own.batches - theirs.batches
        if is_fixed and (more > slack or (own.ended and -more > slack)):
            return f"Its epoch has {'' if own.ended else 'at least '}{own.batches} batches, not {theirs.batches}."
    return ""


def _other_weights(trial: Training, same: Training, varied: Training) -> str:
    if same.starts_like(varied) and not same.starts_like(trial):
        return "It starts from other weights. The program may resume from a file that an earlier trial wrote."
    moving = set(same.moved or ()) & set(varied.moved or ())
    still = moving - set(moving if trial.moved is None else trial.moved)
    # A shorter run may not have met the samples that reach some of them.
    is_shorter = len(trial.losses) < min(len(same.losses), len(varied.losses))
    if len(still) > is_shorter * len(moving) / 2:
        return f"{len(still)} of its {len(moving)} weight tensors are no longer updated."
    return ""


def _parting(trial: Losses, same: Losses, varied: Losses) -> str:
    count = min(len(trial), len(same), len(varied))
    finite = np.isfinite(trial[:count] + same[:count] + varied[:count])
    trial, same, varied = (losses[:count][finite] for losses in (trial, same, varied))
    # Each stretch is as long as all before it.
    edges = [FEWEST_LOSSES << power for power in range(20) if 1.5 * (FEWEST_LOSSES << power) <= len(same)]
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
