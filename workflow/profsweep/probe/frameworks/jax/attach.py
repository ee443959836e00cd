"""JAX's compilations and debugging aids. It has no steps to find, but a marker's function is often compiled."""

from __future__ import annotations

from collections import Counter
from typing import Any

from ... import places
from ...events import PAUSES, Counts
from ...hooks import Call, Hook
from ...parts import Probe
from ...suspects import DEBUGGING, Suspect
from ..named_marker import Marked, outside_marker
from . import compat

_AIDS = ("jax_debug_nans", "jax_debug_infs", "jax_disable_jit", "jax_check_tracer_leaks")


def attach(probe: Probe, jax: Any) -> None:
    probe.hooks.feature("framework_in_use").attempt(compat.BACKENDS.get)
    if probe.job.steps.marker:
        probe.hooks.feature("marker").install(Hook("jax:jit", _compile), Hook("jax:pmap", _compile))
    _Compilations(probe, jax)

    def add_suspects(suspects: list[Suspect]) -> None:
        suspects += [Suspect(DEBUGGING, name) for name in _AIDS if getattr(jax.config, name, False)]

    probe.events.suspecting.listen(probe.hooks.feature("suspects").guarded(add_suspects))


class _Compilations:
    def __init__(self, probe: Probe, jax: Any) -> None:
        self._probe, self._count, self._counted = probe, 0, 0
        self._again: Counter[tuple[places.Spot, str]] = Counter()
        self._feature = probe.hooks.feature("compilations")
        self._feature.attempt(lambda: jax.monitoring.register_event_duration_secs_listener(self._hear))
        probe.events.counting.listen(self._add_to)

    def _hear(self, event: str, seconds: float, **about: Any) -> None:
        if event.endswith("/backend_compile_duration") and self._probe.events.phase not in PAUSES:
            self._feature.attempt(self._note, str(about.get("fun_name", "")), seconds)

    def _note(self, name: str, seconds: float) -> None:
        self._count += 1
        if self._probe.events.count:
            self._again[places.callers_spot(), name] += seconds  # type: ignore[assignment]
            (((spot, function), _),) = self._again.most_common(1)
            self._probe.link.record["compiler"] = {"spots": [spot], "function": function}

    def _add_to(self, counts: Counts) -> None:
        counts.compilations += self._count - self._counted
        self._counted = self._count


def _compile(call: Call) -> None:
    if call.args and isinstance(call.args[0], Marked):
        call.wrap(outside_marker)
