"""A loader's workers live on from one epoch to the next."""

from __future__ import annotations

from collections.abc import Callable

from ....hooks import Feature
from ..program import NO_LOADER, Loader, Note, Program


def apply(program: Program, feature: Feature, value: bool | None) -> Callable[[], Note]:
    def change(loader: Loader) -> None:
        if value and loader.now["num_workers"]:
            loader.now["persistent_workers"] = True

    def tell() -> Note:
        if not (loader := program.loader):
            return NO_LOADER
        if not loader.now["num_workers"]:
            return Note("the loader has no workers")
        if loader.own["persistent_workers"]:
            return Note("the loader's workers are persistent already", in_force=True)
        return program.loader_edit("persistent_workers=True")

    program.at_loader.append(change)
    return tell
