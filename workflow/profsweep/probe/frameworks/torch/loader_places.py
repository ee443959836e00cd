"""The lines of the user's code that make the loaders and the trainer."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from ... import places
from ...hooks import Call, Hook
from ...imports import after_import
from ...parts import Probe

_SETTINGS = {
    "trainer": (
        "lightning.pytorch:Trainer.__init__",
        "pytorch_lightning:Trainer.__init__",
        "transformers.training_args:TrainingArguments.__post_init__",
    ),
    "checkpoint": (
        "lightning.pytorch:callbacks.ModelCheckpoint.__init__",
        "pytorch_lightning:callbacks.ModelCheckpoint.__init__",
    ),
}


class Made(NamedTuple):
    spot: places.Spot
    by_trainer: bool
    """That of Transformers, whose settings say how."""


class LoaderPlaces:
    def __init__(self, probe: Probe) -> None:
        self._events = probe.events
        self.feature = probe.hooks.feature("places_to_edit")
        self._made: weakref.WeakKeyDictionary[Any, Made] = weakref.WeakKeyDictionary()
        self._first: dict[int, places.Spot] = {}
        """By the id of the data set."""
        self.feature.install(Hook("torch:utils.data.DataLoader.__init__", self._make_loader))
        for kind, targets in _SETTINGS.items():
            for target in targets:
                after_import(target.partition(":")[0], partial(self._watch, kind, target))

    def of(self, loader: Any) -> Made | None:
        return self._made.get(loader)

    def _watch(self, kind: str, target: str, module: Any) -> None:
        self.feature.install(Hook(target, partial(self._note_settings, kind)))

    def _note_settings(self, kind: str, call: Call) -> None:
        self._events.trainers_spots[kind] = places.callers_spot()

    def _make_loader(self, call: Call) -> Iterator[None]:
        yield
        loader = call.args[0]
        through, here = places.frameworks_between(), places.callers_spot()
        first = self._first.setdefault(id(getattr(loader, "dataset", None)), here)
        # Accelerate and Lightning make the user's loader again.
        self._made[loader] = Made(first if through - {"torch"} else here, "transformers" in through)
