"""JAX has no steps to find, but the function that `steps.marker` names is often compiled afterwards."""

from __future__ import annotations

from typing import Any

from ...hooks import Call, Hook
from ...parts import Probe
from ..named_marker import Marked, outside_marker
from . import compat


def attach(probe: Probe, jax: Any) -> None:
    probe.hooks.feature("framework_in_use").attempt(compat.BACKENDS.get)
    if probe.job.steps.marker:
        probe.hooks.feature("marker").install(Hook("jax:jit", _compile), Hook("jax:pmap", _compile))


def _compile(call: Call) -> None:
    if call.args and isinstance(call.args[0], Marked):
        call.wrap(outside_marker)
