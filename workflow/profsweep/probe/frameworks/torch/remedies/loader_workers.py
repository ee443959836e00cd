"""Processes that load batches while the model computes."""

from __future__ import annotations

from collections.abc import Callable

from .... import protocol
from ....edits import VALUE
from ....hooks import Feature
from ..program import NO_LOADER, Loader, Note, Program


def apply(program: Program, feature: Feature, value: int | None) -> Callable[[], Note]:
    def change(loader: Loader) -> None:
        if loader.has_gradients:
            set_workers(loader, value)

    program.at_loader.append(change)
    return lambda: note_on(program, program.training_loaders, value) if program.training_loaders else NO_LOADER


def set_workers(loader: Loader, value: int | None) -> None:
    if value:
        loader.now.update(num_workers=value, prefetch_factor=loader.own.get("prefetch_factor") or 2)
    elif value == 0:
        loader.now.update(num_workers=0, persistent_workers=False, timeout=0)


def note_on(program: Program, loaders: list[Loader], value: int | None) -> Note:
    own = loaders[0].own["num_workers"]
    if value == own:
        return Note(f"the loader has {own} workers already", in_force=True, own=own)
    is_stream = isinstance(loaders[0].own["dataset"], program.torch.utils.data.IterableDataset)
    if is_stream and max(value or 0, 1) > max(own, 1) and not program.probe.job.trial.kind:
        program.probe.link.warn(protocol.notice("workers_for_a_stream"))
    return program.loader_edits(loaders, "num_workers", VALUE)._replace(own=own)
