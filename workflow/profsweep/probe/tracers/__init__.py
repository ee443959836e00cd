"""The part of a profiler that runs inside the training process. Each module here defines

def create(probe, raw) -> Tracer     a step before the window; its files go to the folder `raw`
def attach(probe)                    as Python starts, if it has hooks
"""

from __future__ import annotations

from importlib import import_module

from ..parts import Probe

NEEDS = {"pytorch": ("torch.profiler",), "xprof": ("jax", "tensorflow"), "ncu": ("torch", "jax", "tensorflow")}
"""The tracers that the probe starts even in a program without steps, once one of these has been imported."""


class Tracer:
    """Traces nothing, as under profiler `none`."""

    step_prefix = "profsweep:step#"

    def prepare(self) -> None:
        """Do the slow part of starting, a step ahead of the window where there is one."""

    def start(self, rank: int) -> None:
        pass

    def push(self, name: str) -> None:
        pass

    def pop(self) -> None:
        pass

    def stop(self, rank: int, world: int) -> None:
        pass


def attach(probe: Probe) -> None:
    if probe.job.task.tracer:
        module = import_module(f".{probe.job.task.tracer}", __package__)
        if hasattr(module, "attach"):
            module.attach(probe)


def load_tracer(name: str, probe: Probe, raw: str) -> Tracer:
    tracer: Tracer = import_module(f".{name}", __package__).create(probe, raw) if name else Tracer()
    return tracer
