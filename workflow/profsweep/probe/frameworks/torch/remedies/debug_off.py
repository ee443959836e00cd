"""Debugging aids that were left on: anomaly detection, variables that make every launch wait, and tracemalloc."""

from __future__ import annotations

import os
import tracemalloc
from collections.abc import Callable

from .... import places
from ....hooks import Call, Feature, Hook
from ..program import Note, Program

_VARIABLES = {
    "CUDA_LAUNCH_BLOCKING": "1",
    "HIP_LAUNCH_BLOCKING": "1",
    "PYTORCH_NO_CUDA_MEMORY_CACHING": "1",
    "TORCH_DISTRIBUTED_DEBUG": "DETAIL",
}
_ANOMALIES = "turn anomaly detection off"


def apply(program: Program, feature: Feature, value: bool | None) -> Callable[[], Note]:
    torch = program.torch
    found: dict[str, places.Place] = {}

    def detect_anomalies(call: Call) -> None:
        if call.argument(0, "enabled") and _ANOMALIES not in found:
            found[_ANOMALIES] = places.NOWHERE if "lightning" in str(places.frameworks_between()) else places.caller()
        if value:
            call.set_argument(0, "enabled", False)

    def is_kept(name: str, text: str, place: places.Place) -> bool:
        if is_aid := _VARIABLES.get(name) == text.upper():
            found.setdefault(f"do not set {name}", place)
        return not (is_aid and value)

    def set_variable(call: Call) -> None:
        name, text = map(os.fsdecode, call.args)
        if not is_kept(name, text, places.caller()):
            call.function = lambda *_: None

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
    feature.install(Hook("torch:set_anomaly_enabled", detect_anomalies), Hook("os:putenv", set_variable))
    return program.after_first_step(stop_tracing, tell)
