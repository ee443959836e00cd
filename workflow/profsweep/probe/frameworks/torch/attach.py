"""Puts the hooks into PyTorch together. Lightning and Transformers rely on them too."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ... import process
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
        if not loaders.is_fetching or process.is_in_signal_handler():  # a data set may keep a cache
            forward.end_validation()
            yield from in_checkpoint(probe.events)(call)

    saving = probe.hooks.feature("checkpoint_time")
    saving.install(Hook("torch:save", save))
    after_import("safetensors.torch", lambda module: saving.install(Hook((module, "save_file"), save)))
    after_import(compat.SHARDED, lambda _: saving.install(*(Hook(name, save) for name in compat.SHARDED_SAVES)))
    if job.trial.kind or job.apply:
        from . import remedies
        from .program import Program

        program = Program(probe, torch, forward, loaders, loader_places, aids, threads)
        remedies.attach(program)
        if job.trial.kind:
            _follow_training(probe, program, forward, loaders)


def _follow_training(probe: Probe, program: Any, forward: Forward, loaders: Loaders) -> None:
    from .batches import Batches
    from .data_sets import DataSets
    from .inputs import Inputs
    from .losses import Losses
    from .modes import Modes
    from .resuming import Resuming
    from .seeds import Seeds
    from .weights import Weights

    torch = program.torch
    Losses(probe, torch)
    Modes(probe, program)
    Inputs(probe, torch, forward)
    Batches(probe, torch, loaders, Seeds(probe, torch))
    DataSets(probe, torch, loaders)
    Resuming(probe, program, Weights(probe, torch))
