"""Whether a trial trains on the same data: its loader's batches, and what its model is given."""

from collections.abc import Iterator

import numpy as np

from profsweep.trials.training.account import Numbers, Pass, Training

# A sample's number may be off by this share of their scatter, as after a cast to 16 bits.
_ROUNDING = 0.02
_FEWEST_CALLS = 3


def repeated_by_workers(trial: Training, same: Training) -> str:
    firsts = max(trial.workers, same.workers) * (trial.workers != same.workers)
    for own, theirs in _alike(trial, same):
        count = min(firsts, len(own.content), len(theirs.content))
        if (lacking := len(set(theirs.content[:count])) - len(set(own.content[:count]))) > 0:
            return "Its workers repeat each other's samples: the data set does not shard itself among them."
        if lacking < 0:
            return "It sees other data: the program's own workers repeat each other's samples."
    return ""


def dropped_samples(trial: Training, same: Training) -> str:
    """A smaller batch goes on with the samples that it has no room for. Here each batch loses some."""
    calls = [(own[0], theirs[0]) for own, theirs in zip(trial.inputs, same.inputs, strict=False) if own and theirs]
    # Where samples cannot be told apart, any smaller batch looks like a part of the larger one.
    are_distinct = len({sample for _, theirs in calls for sample in theirs}) > sum(len(one) for _, one in calls) / 2
    smaller = [(own, theirs) for own, theirs in calls if len(own) < len(theirs)]
    if are_distinct and len(smaller) >= _FEWEST_CALLS and all(set(own) <= set(theirs) for own, theirs in calls):
        own, theirs = smaller[0]
        return f"Its model is given only {len(own)} of each batch's {len(theirs)} samples."
    return ""


def other_length(trial: Training, same: Training) -> str:
    has_stream = any(own.is_stream for own in same.passes.values())
    slack = max(trial.workers, same.workers, 0) if has_stream else 0  # each worker may end with a smaller batch
    own, theirs = (one.epoch_batches for one in (trial, same))
    if own and theirs and abs(own - theirs) > slack and any(_alike(trial, same)):
        return f"Its epoch has {own:,} batches, not {theirs:,}."
    if trial.total_steps and same.total_steps and abs(trial.total_steps / same.total_steps - 1) > 0.01:
        return f"Its training has {trial.total_steps:,.0f} steps, not {same.total_steps:,.0f}."
    if trial.skips == same.skips and trial.has_finished and trial.steps + slack < same.steps:
        return f"It ends after {trial.steps:,} steps, where the other goes on."
    return ""


def other_samples(trial: Training, same: Training, chance: Training) -> str:
    if _agree(same, chance, "order") and not _agree(same, trial, "order"):
        return "It draws other samples."
    streams = [passes for passes in _alike(same, chance) if passes[0].is_stream]
    if streams and trial.workers > 1 >= same.workers:
        first, second = (own.content for own in streams[0])
        if len(set(first)) == 1 or (first[:1] != second[:1] and not same.workers):
            return (
                "Its workers may repeat each other's samples: this stream's batches cannot be told by their contents."
            )
    return ""


def other_contents(trial: Training, same: Training, chance: Training) -> str:
    """Only of what two runs of the program agree in."""
    if not _is_comparable(trial, same):
        return ""
    if _agree(same, chance, "content") and not _agree(same, trial, "content"):
        return "Its batches hold other data."
    for calls in zip(trial.inputs, same.inputs, chance.inputs, strict=False):
        for place, (own, theirs, others) in enumerate(zip(*calls, strict=False), 1):
            if len(own) == len(theirs) and _is_near(others, theirs) and not _is_near(own, theirs):
                return f"Its model is given other data, in its tensor number {place}."
    return ""


def begins_otherwise(trial: Training, same: Training) -> bool:
    """Whether even the first batch differs, as it does where it has another type or layout."""
    firsts = [own.content[:1] != theirs.content[:1] for own, theirs in _alike(trial, same)]
    return any(firsts[:1]) or not all(_inputs_agree(trial, same)[:1])


def is_confirmed(trial: Training, same: Training) -> bool:
    """Whether the two are known to have had the same samples, perhaps with other augmentation."""
    passes, inputs = list(_alike(trial, same)), _inputs_agree(trial, same)
    if passes and not passes[0][0].is_stream:
        return _agree(same, trial, "order")
    return (bool(passes) and _agree(same, trial, "content")) or (bool(inputs) and all(inputs))


def _is_comparable(trial: Training, same: Training) -> bool:
    """Workers make a stream's batches of other samples, and a program may seed each worker by its number."""
    has_stream = any(own.is_stream for own in same.passes.values())
    return trial.workers == same.workers or not (has_stream or same.workers > 0)


def _inputs_agree(trial: Training, same: Training) -> list[bool]:
    calls = zip(trial.inputs, same.inputs, strict=False)
    return [len(own) == len(theirs) and all(map(_is_near, own, theirs)) for own, theirs in calls if theirs]


def _is_near(own: Numbers, theirs: Numbers) -> bool:
    ours, others = np.nan_to_num(np.array(own, float)), np.nan_to_num(np.array(theirs, float))
    return ours.shape == others.shape and np.allclose(ours, others, rtol=1e-4, atol=_ROUNDING * others.std())


def _agree(one: Training, other: Training, digests: str) -> bool:
    lists = ([getattr(own, digests) for own in pair] for pair in _alike(one, other))
    return all(ours[: len(theirs)] == theirs[: len(ours)] for ours, theirs in lists)


def _alike(*trainings: Training) -> Iterator[list[Pass]]:
    """The passes that they all made, in batches of one size."""
    keys = (key for key in trainings[0].passes if all(key in one.passes for one in trainings))
    every = ([one.passes[key] for one in trainings] for key in keys)
    return (passes for passes in every if len({one.size for one in passes}) == 1)
