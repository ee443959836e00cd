"""What the probe has seen of a training, on rank 0. None stands for a number that is not finite."""

from typing import Self

import msgspec

Numbers = list[float | None]


class Pass(msgspec.Struct):
    """One over the training's data set. The lists have a digest of each of its first batches."""

    order: list[int]
    """Of the samples' indices."""
    content: list[int]
    is_stream: bool = False
    size: int = 0
    """Of a batch, where the loader makes them."""


class Tensor(msgspec.Struct):
    """Some numbers of a tensor that an optimizer has."""

    size: int
    start: Numbers
    moves: list[Numbers]
    """How far they are from their start, after each of `Training.moved_after`."""
    settings: dict[str, float | bool | list[float]] = {}
    """The optimizer's, such as the weight decay."""


class DataSet(msgspec.Struct):
    """Each text names a thing that it holds, or is empty."""

    trains: bool = True
    workers: int = 0
    persistent: bool = False
    is_stream: bool = False
    generator: str = ""
    seeds_workers: bool = False
    changes_as_read: str = ""
    seen_changed: str = ""
    """By the main process, after the first batches."""
    reads_changed: bool = False
    """Making a sample reads that, and it is a plain value, which cannot be in shared memory."""
    changed_in_source: str = ""
    open_file: str = ""


class Training(msgspec.Struct):
    losses: Numbers = []
    """A step's, unscaled and summed over its backward passes."""
    rates: list[list[float]] = []
    """The learning rates of each step."""
    tensors: list[Tensor] = []
    moved_after: list[int] = []
    uncleared: int = 0
    """The tensors whose gradients a step begins with."""
    draws: list[tuple[int, int]] = []
    """Counts of steps, each with a digest of the random generators."""
    modes: list[tuple[int, dict[str, float]]] = []
    """The same with the models' and the schedulers' settings."""
    inputs: list[list[Numbers]] = []
    """For each of the model's first calls, its tensors; for each of those, a number for each sample."""
    passes: dict[str, Pass] = {}
    """By the numbers of the data set and of the pass."""
    data_sets: list[DataSet] = []

    workers: int = -1
    samples: float = 0
    """In a step. Here and below, 0 is unknown."""
    epoch_batches: int = 0
    total_steps: float = 0
    loop_limits: list[tuple[str, str]] = []
    """See probe/loops.py."""
    steps: int = 0
    """Those that it has made."""
    has_finished: bool = False
    is_coarse: bool = False
    """It computes in 16 bits or TF32."""
    skips: list[tuple[int, ...]] = []
    """Each order to skip ahead, which begins with its step."""
    epochs: list[int] = []
    """The steps before each."""

    def as_far_as_alike(self, other: "Training") -> Self:
        """Without what came after the two were first cut short in different ways."""
        steps = min(len(self.losses), len(other.losses)) or 10**9
        for place in range(max(len(self.skips), len(other.skips))):
            if (own := self.skips[place : place + 1]) != (theirs := other.skips[place : place + 1]):
                steps = min(steps, *(skip[0] for skip in (*own, *theirs)))
                break
        # A stream's workers may each end with a smaller batch.
        steps = min([steps, *(min(pair) for pair in zip(self.epochs, other.epochs, strict=False) if len({*pair}) > 1)])
        epochs, marks = sum(start < steps for start in self.epochs) or 1, sum(n <= steps for n in self.moved_after)
        return msgspec.structs.replace(
            self,
            losses=self.losses[:steps],
            rates=self.rates[:steps],
            moved_after=self.moved_after[:marks],
            tensors=[msgspec.structs.replace(one, moves=one.moves[:marks]) for one in self.tensors],
            draws=[draw for draw in self.draws if draw[0] <= steps],
            modes=[noted for noted in self.modes if noted[0] < steps],
            passes={key: own for key, own in self.passes.items() if int(key.partition(".")[2]) < epochs},
        )

    def loads_like(self, other: "Training") -> bool:
        """The random numbers of a data set depend on how many workers there are."""
        own, theirs = (
            [(one.workers, one.persistent) for one in side.data_sets if one.trains] for side in (self, other)
        )
        return own == theirs

    def draws_like(self, other: "Training") -> bool:
        """Whether both have had the same random numbers."""
        return self.loads_like(other) and self.first_other_draw(other) is None

    def first_other_draw(self, other: "Training") -> int | None:
        """The count of steps at which the generators are first seen to differ."""
        # What was drawn before the training began matters only if the first batch came of it.
        first = 1 if self.losses[:1] == other.losses[:1] else 0
        pairs = zip(self.draws, other.draws, strict=False)
        return next((one[0] for one, two in pairs if one[0] >= first and one != two), None)
