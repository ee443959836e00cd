"""Settings that are known to slow a training, and that the program has on."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from . import cores, places
from .hooks import Call, Hook
from .imports import after_import
from .parts import Probe

DEBUGGING, THREADS = "debugging_on", "too_many_threads"


class Suspect(NamedTuple):
    finding: str
    name: str
    """Its words are in analysis/knowledge/suspects.yaml."""
    spot: places.Spot = places.NO_SPOT
    switch: Callable[[bool], None] | None = None
    """Turns it off, or on again, while the program runs."""
    figures: dict[str, Any] | None = None
    side: str = DEBUGGING
    """Those of one side are turned off together."""


def gather(probe: Probe) -> list[Suspect]:
    found: list[Suspect] = []
    probe.events.suspecting.tell(found)
    return found


def attach(probe: Probe) -> None:
    """Those of Python itself. A framework adds its own."""
    feature = probe.hooks.feature("suspects")
    started_at = [places.NO_SPOT]

    def note_start(call: Call) -> None:
        started_at.append(places.callers_spot())

    def of_python(found: list[Suspect]) -> None:
        import tracemalloc

        if tracemalloc.is_tracing():  # it is not switched off: the program may take a snapshot
            found.append(Suspect(DEBUGGING, "tracemalloc", started_at[-1]))
        # A profiler of ours may use these too.
        if probe.job.profiler == "none" and (sys.gettrace() or sys.getprofile()):
            found.append(Suspect(DEBUGGING, "python_tracer"))

    def describe() -> None:
        probe.link.facts["cores"] = cores.usable()
        probe.link.record["suspects"] = [
            {"finding": one.finding, "name": one.name, "spot": one.spot, "side": one.side, **(one.figures or {})}
            for one in gather(probe)
        ]

    after_import("tracemalloc", lambda _: feature.install(Hook("tracemalloc:start", note_start)))
    probe.events.suspecting.listen(feature.guarded(of_python))
    probe.events.summing_up.listen(feature.guarded(describe))
