"""Processes that load a validation's batches."""

from __future__ import annotations

from collections.abc import Callable

from ....hooks import Feature
from ..program import Loader, Note, Program
from .loader_workers import note_on, set_workers


def apply(program: Program, feature: Feature, value: int | None) -> Callable[[], Note]:
    def change(loader: Loader) -> None:
        if not loader.has_gradients:
            set_workers(loader, value)

    def tell() -> Note:
        if loaders := program.validation_loaders:
            return note_on(program, loaders, value)
        # One may yet come, after the window.
        return Note("no validation was seen to read a DataLoader", in_force=value is not None)

    program.at_loader.append(change)
    return tell
