"""Puts the hooks into PyTorch together. Lightning and Transformers rely on them too."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...hooks import Call, Hook
from ...imports import after_import
from ...parts import Probe
from ..common import in_checkpoint
from . import compat, compiler
from .debugging import Aids
from .forward import Forward
from .loader import Loaders
from .loader_places import LoaderPlaces
from .loader_work import LoaderWork
from .steps import Steps
from .threads import Threads


def attach(probe: Probe, torch: Any) -> None:
    if not hasattr(torch, "nn"):
        raise ImportError(f"{torch.__file__} is not PyTorch")
    job, loaders = probe.job, Loaders(probe, torch)
    forward = Forward(probe, torch)
    Steps(probe, torch, forward, loaders)
    compiler.attach(probe, forward)
    loader_places, aids, threads = LoaderPlaces(probe), Aids(probe, torch), Threads(probe, torch)
    LoaderWork(probe, loaders, loader_places)
    loaders.before_pass = forward.feature.guarded(forward.before_loading)
    if job.capture.skip_ahead:
        from .skipping import Skipping

        Skipping(probe, torch, loaders)

    def save(call: Call) -> Iterator[None]:
        if not loaders.is_fetching:  # a data set may keep a cache
            forward.end_validation()
            yield from in_checkpoint(probe.events)(call)

    saving = probe.hooks.feature("checkpoint_time")
    saving.install(Hook("torch:save", save))
    after_import("safetensors.torch", lambda module: saving.install(Hook((module, "save_file"), save)))
    after_import(compat.SHARDED, lambda _: saving.install(*(Hook(name, save) for name in compat.SHARDED_SAVES)))
    if job.trial.kind:
        from .batches import Batches
        from .losses import Losses

        Losses(probe, torch)
        Batches(probe, torch, loaders)
    if job.trial.kind or job.apply:
        from . import remedies
        from .program import Program

        remedies.attach(Program(probe, torch, forward, loaders, loader_places, aids, threads))
