"""The part of a profiler that runs inside the training process. Each module here defines `create`."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import Any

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


def load_tracer(name: str, options: Mapping[str, Any], raw: str) -> Tracer:
    tracer: Tracer = import_module(f".{name}", __package__).create(options, raw) if name else Tracer()
    return tracer
