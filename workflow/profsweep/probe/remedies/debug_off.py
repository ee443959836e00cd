"""Debugging aids that were left on: anomaly detection, variables that make every launch wait, and tracemalloc."""

from __future__ import annotations

import os
import tracemalloc
from collections.abc import Callable
from typing import Any

from .. import places
from ..imports import Stand, around
from ..program import Note, Program

_VARIABLES = {
    "CUDA_LAUNCH_BLOCKING": "1",
    "HIP_LAUNCH_BLOCKING": "1",
    "PYTORCH_NO_CUDA_MEMORY_CACHING": "1",
    "TORCH_DISTRIBUTED_DEBUG": "DETAIL",
}
_ANOMALIES = "turn anomaly detection off"


def apply(program: Program, value: bool | None) -> Callable[[], Note]:
    torch = program.torch
    found: dict[str, places.Place] = {}

    def detect_anomalies(original: Any, on: bool, /, *args: Any, **kwargs: Any) -> None:
        if on and _ANOMALIES not in found:
            found[_ANOMALIES] = places.NOWHERE if "lightning" in str(places.frameworks_between()) else places.caller()
        original(on and not value, *args, **kwargs)

    def is_kept(name: str, text: str, place: places.Place) -> bool:
        if is_aid := _VARIABLES.get(name) == text.upper():
            found.setdefault(f"do not set {name}", place)
        return not (is_aid and value)

    def set_variable(original: Any, name: Any, text: Any, /) -> None:
        if is_kept(os.fsdecode(name), os.fsdecode(text), places.caller()):
            original(name, text)

    def stop_tracing() -> None:
        if tracemalloc.is_tracing():
            found["do not start tracemalloc"] = places.NOWHERE
            if value:
                tracemalloc.stop()

    def tell() -> Note:
        edits = {text: (*place, text) for text, place in found.items()}
        if found.get(_ANOMALIES) == places.NOWHERE and (own := program.by_trainer(lightning="detect_anomaly=False")):
            edits[_ANOMALIES] = own.edits[0]
        return Note(edits=tuple(edits.values())) if found else Note("no debugging aid is on", in_force=True)

    for name in _VARIABLES:
        if not is_kept(name, os.environ.get(name, ""), places.NOWHERE):
            del os.environ[name]
            if torch.distributed.is_available():  # it has read its variable by now
                torch.distributed.set_debug_level_from_env()
    around(torch, "set_anomaly_enabled", detect_anomalies)
    os.putenv = Stand(os.putenv, set_variable)
    return program.after_first_step(stop_tracing, tell)
