"""Harm that a loader's workers would do later than a short run can see, judged by what the data set holds."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from profsweep.trials.training.account import DataSet


class Hazard(NamedTuple):
    what: str
    condition: str
    """What makes the edit safe."""
    is_certain: bool
    is_worth_advice: bool = True


def of_edit(new: Sequence[DataSet], base: Sequence[DataSet]) -> Hazard | None:
    """The worst. The data sets of the training and those of validation are each in the order of their first use."""
    found: list[Hazard] = []
    for trains in (True, False):
        own, theirs = ([one for one in side if one.trains == trains] for side in (new, base))
        for after, before in zip(own, theirs, strict=False):
            found += _hazards(after, before, "The data set" if trains else "The validation's data set")
    return max(found, key=lambda hazard: hazard.is_certain, default=None)


def _hazards(after: DataSet, before: DataSet, name: str) -> Iterator[Hazard]:
    if not after.workers:
        return
    becomes_persistent = after.persistent and not (before.persistent and before.workers)
    if before.generator and after.generator and not after.seeds_workers and after.workers != before.workers:
        yield Hazard(
            f"{name} holds a random generator of its own, {after.generator}. Each worker gets a copy, and repeats the "
            "others' numbers.",
            "a `worker_init_fn` gives each worker's copy a seed of its own",
            is_certain=not before.workers,
        )
    if before.open_file and after.open_file and not before.workers:
        yield Hazard(
            f"{name} holds an open file, {after.open_file}. Workers would share their place in it.",
            "each worker opens the file for itself",
            is_certain=False,
        )
    if before.changes_as_read and not before.workers:
        yield Hazard(
            f"{name} changes {before.changes_as_read} as it is read, as a cache does. Workers would lose that.",
            "the training does not depend on it",
            is_certain=False,
            is_worth_advice=False,
        )
    if after.is_stream and not after.trains and after.workers > 1 >= before.workers:
        yield Hazard(f"{name} is a stream, which each worker may read whole.", "it shards itself", is_certain=False)
    if becomes_persistent and (changed := after.seen_changed or after.changed_in_source):
        yield Hazard(
            f"{name} has its {changed} changed by the main process. Persistent workers keep the first epoch's copy.",
            "no sample depends on it, or it is in shared memory",
            is_certain=after.reads_changed,
        )
