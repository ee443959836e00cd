"""The course of rank 0: its steps, and the pauses and epochs between them, as far as the job has seen them.

The task follows it to decide how to skip ahead, and saves it as course.json. The analysis projects it to the whole
training. Times are on the host's monotonic clock.
"""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from profsweep.capture.steady import Step


class Pass(NamedTuple):
    """A loader within a validation."""

    fetched: int
    ordered: int
    """Batches that its workers are still to deliver."""
    length: int
    runs_to_its_end: bool
    is_cut: bool
    batch_s: float
    """0 while that is unknown."""
    first_s: float
    last_s: float
    """When its first batch came, and its last so far."""


class Pause(NamedTuple):
    phase: str
    source: str
    """A part of the trainer, or the lines of the program that were running. Each source has its own period."""
    step: int
    """The steps before it."""
    within_epoch: bool
    seconds: float
    began_s: float = 0
    is_over: bool = True
    passes: Sequence[Pass] = ()

    @property
    def shortened(self) -> list[Pass]:
        """The passes that were not seen to their end, but whose length is known."""
        unfinished = [] if self.is_over else [one for one in self.passes[-1:] if one.runs_to_its_end]
        return [one for one in self.passes if one.is_cut or one in unfinished]

    @property
    def skipped_s(self) -> float:
        return sum(max(one.length - one.fetched, 0) * one.batch_s for one in self.shortened)


class Epoch(NamedTuple):
    step: int
    """The steps before it."""
    follows_cut: bool = False
    replays_from: int = 0
    replays_until: int = 0
    """Its batches between these have samples that the epoch before had."""
    lengths: Sequence[int] = ()
    """Of the loader of the epoch before, and of its own. 0 is unknown."""


class Condition(NamedTuple):
    """The lines of an `if` in the training loop that seems to validate or save now and then."""

    file: str
    first: int
    last: int


class Interval(NamedTuple):
    """How often a trainer pauses: after so many steps, epochs or seconds."""

    phase: str
    source: str
    steps: float = 0
    epochs: float = 0
    seconds: float = 0
    least: int = 1
    most: int = 1
    """The pauses that it makes each time."""
    also_at_end: bool = False


class Trainer(NamedTuple):
    steps: float
    epochs: float = 0
    most_s: float = 0
    """It stops at the first of these three, from where it is now. 0 is no limit."""
    epoch_steps: float = 0
    """0 if it does not know."""
    may_stop_early: bool = False
    intervals: Sequence[Interval] = ()
    earlier_steps: float = 0
    """Those of the checkpoint that it has resumed from."""

    def total_steps(self, epoch_steps: float) -> float:
        """0 if that is unknown."""
        if self.epochs and not epoch_steps:
            return 0
        return min(filter(None, (self.steps, self.epochs * epoch_steps)), default=0)


class Course:
    def __init__(self, entries: Iterable[Any] = ()) -> None:
        """Each entry is a step's list of fields, or a note's mapping."""
        self.steps: list[Step] = []
        self.pauses: list[Pause] = []
        self.epochs = [Epoch(0)]
        self.trainer: Trainer | None = None
        self.going_on: int | None = None
        """The count of steps at which the window and the inspection were over."""
        self.conditions: list[Condition] = []
        self.obeyed: dict[int, int] = {}
        """For the step that each order named, the count at which it was carried out."""
        self.extend(entries)

    def extend(self, entries: Iterable[Any]) -> None:
        for entry in entries:
            if isinstance(entry, list):
                self.steps.append(Step(entry[0], entry[1] or 1e-7, *entry[2:]))
            else:
                self._note(entry["note"], {name: value for name, value in entry.items() if name != "note"})

    def _note(self, kind: str, fields: Mapping[str, Any]) -> None:
        if kind == "pause":
            if self.pauses and not self.pauses[-1].is_over:
                del self.pauses[-1]  # this is news of the same
            self.pauses.append(Pause(**{**fields, "passes": [Pass(**one) for one in fields["passes"]]}))
        elif kind == "epoch":
            self.epochs.append(Epoch(**fields))
        elif kind == "trainer":
            self.trainer = Trainer(**{**fields, "intervals": [Interval(**one) for one in fields["intervals"]]})
        elif kind == "going_on":
            self.going_on = fields["step"]
            self.conditions = [Condition(**one) for one in fields.get("conditions", ())]
        elif kind == "obeyed":
            self.obeyed[fields["order"]] = fields["step"]

    @property
    def count(self) -> int:
        return self.steps[-1].number + 1 if self.steps else 0

    @property
    def pause_in_progress(self) -> Pause | None:
        return self.pauses[-1] if self.pauses and not self.pauses[-1].is_over else None

    @property
    def has_skipped(self) -> bool:
        return bool(self.obeyed) or any(one.is_cut for pause in self.pauses for one in pause.passes)

    def unmet_conditions(self) -> list[Condition]:
        """Those below which no pause has been seen."""
        seen = {line for pause in self.pauses for line in pause.source.split("\n")}
        return [
            one
            for one in self.conditions
            if not any(f"{one.file}:{line}" in seen for line in range(one.first, one.last + 1))
        ]

    def between(self, first: float, end: float) -> list[Step]:
        """The steps from number `first` to the one before `end`."""
        return self.steps[bisect.bisect_left(self.steps, (first,)) : bisect.bisect_left(self.steps, (end,))]

    def end_of(self, epoch: int) -> int:
        """The count of steps at its end, or so far."""
        return self.epochs[epoch + 1].step if epoch + 1 < len(self.epochs) else self.count

    def is_whole(self, epoch: int) -> bool:
        """It is over, and had every sample."""
        is_over = epoch + 1 < len(self.epochs)
        return is_over and not (self.epochs[epoch + 1].follows_cut or self.epochs[epoch].replays_until)
