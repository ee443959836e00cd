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
        loaders = [*program.training_loaders, *program.validation_loaders]
        if not loaders:
            return NO_LOADER
        restarting = [loader for loader in loaders if not loader.own["persistent_workers"]]
        if not restarting:
            return Note("the loader's workers are persistent already", in_force=True)
        # The edits hold once another remedy has given it workers.
        edits = program.loader_edits(restarting, "persistent_workers", "True")
        has_workers = any(loader.now["num_workers"] for loader in restarting)
        return edits if has_workers else edits._replace(obstacle="the loader has no workers")

    program.at_loader.append(change)
    return tell
