"""The optimizer runs on the IPU, so a step is one call of the compiled model."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ... import cycle
from ...hooks import Call, Hook
from ...parts import Probe
from ..common import in_validation, steps_feature
from . import compat


def attach_popart(probe: Probe, popart: Any) -> None:
    """PopART and PopXL have no step to hook. Being known is enough for a process to be ended in good order."""


def attach(probe: Probe, poptorch: Any) -> None:
    events, validation, trains = probe.events, probe.hooks.feature("validation"), False

    def is_training(executor: Any) -> bool:
        """Where that cannot be told, every call is a step."""
        return validation.attempt(compat.IS_TRAINING.of, executor) is not False

    def create(call: Call) -> Iterator[None]:
        nonlocal trains
        yield
        if not call.raised:
            trains = trains or is_training(call.args[0])

    def run(call: Call) -> Iterator[None]:
        # In a program that does not train, inference makes the steps.
        if trains and not is_training(call.args[0]):
            yield from in_validation(events)(call)
            return
        events.begin()
        yield
        if not call.raised:
            events.update(cycle.OPTIMIZER, id(call.args[0]))

    steps_feature(probe).install(
        Hook("poptorch:PoplarExecutor.__init__", create), Hook("poptorch:PoplarExecutor.__call__", run)
    )
