"""Processes that load batches while the model computes."""

from __future__ import annotations

from collections.abc import Callable

from .... import protocol
from ....hooks import Feature
from ..program import NO_LOADER, Loader, Note, Program


def apply(program: Program, feature: Feature, value: int | None) -> Callable[[], Note]:
    def change(loader: Loader) -> None:
        if value:
            loader.now.update(num_workers=value, prefetch_factor=loader.own.get("prefetch_factor") or 2)
        elif value == 0:
            loader.now.update(num_workers=0, persistent_workers=False, timeout=0)

    def tell() -> Note:
        if not (loader := program.loader):
            return NO_LOADER
        own = loader.own["num_workers"]
        if value == own:
            return Note(f"the loader has {own} workers already", in_force=True, own=own)
        is_stream = isinstance(loader.own["dataset"], program.torch.utils.data.IterableDataset)
        if is_stream and max(value or 0, 1) > max(own, 1) and not program.probe.job.trial.kind:
            program.probe.link.warn(protocol.notice("workers_for_a_stream"))
        return program.loader_edit(f"num_workers={value}")._replace(own=own)

    program.at_loader.append(change)
    return tell
