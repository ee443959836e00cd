"""Hooks into training frameworks, which tell events.py what the program does.

Each folder has an attach.py, whose functions run once the program has imported the module that `_ATTACH` names. Its
compat.py has every private name of the framework that the probe uses.
"""

from __future__ import annotations

from functools import partial
from importlib import import_module
from types import ModuleType

from ..imports import after_import
from ..parts import Probe

_ATTACH = {
    "torch": "torch:attach",
    "lightning.pytorch": "lightning:attach",
    "pytorch_lightning": "lightning:attach",
    "transformers.trainer": "transformers:attach_trainer",
    "accelerate.data_loader": "transformers:attach_accelerate",
    "keras": "keras:attach",
    "tf_keras": "keras:attach",
    "tensorflow": "tensorflow:attach",
    "popart": "poptorch:attach_popart",
    "poptorch": "poptorch:attach",
    "jax": "jax:attach",
    "safetensors": "safetensors:attach",
}


def attach(probe: Probe) -> None:
    probe.link.facts["remedies"] = {
        name: {"obstacle": "PyTorch is not used", "asked": True} for name in probe.job.apply
    }
    if probe.job.trial.kind:
        import_module(".seeding", __package__).attach(probe)
        probe.events.accounting.listen(probe.hooks.feature("reading_loops").guarded(partial(_read_loops, probe)))
    for module, function in _ATTACH.items():
        after_import(module, partial(_attach_to, probe, function))
    if probe.job.steps.marker:
        import_module(".named_marker", __package__).attach(probe)


def _read_loops(probe: Probe) -> None:
    from .. import loops

    if "left_off" not in probe.link.record:  # a program that has ended is in no loop
        probe.link.facts.update(loop=loops.progress(), loop_limits=loops.limits())


def _attach_to(probe: Probe, function: str, module: ModuleType) -> None:
    folder, name = function.split(":")

    def run() -> None:
        getattr(import_module(f".{folder}.attach", __package__), name)(probe, module)

    probe.hooks.feature("framework").attempt(run)
    probe.link.register()
