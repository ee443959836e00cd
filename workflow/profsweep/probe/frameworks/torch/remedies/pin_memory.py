"""Batches in page-locked memory, from which a GPU copies faster."""

from __future__ import annotations

from collections.abc import Callable

from ....hooks import Feature
from ..program import NO_GPU, NO_LOADER, Loader, Note, Program


def apply(program: Program, feature: Feature, value: bool | None) -> Callable[[], Note]:
    def change(loader: Loader) -> None:
        if value and program.torch.cuda.is_available():
            loader.now["pin_memory"] = True

    def tell() -> Note:
        if not program.on_gpu:
            return NO_GPU
        loaders = [*program.training_loaders, *program.validation_loaders]
        if not loaders:
            return NO_LOADER
        if unpinned := [loader for loader in loaders if not loader.own["pin_memory"]]:
            return program.loader_edits(unpinned, "pin_memory", "True")
        return Note("the loader pins its batches already", in_force=True)

    program.at_loader.append(change)
    return tell
