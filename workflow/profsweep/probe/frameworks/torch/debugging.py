"""PyTorch's debugging aids, and the lines that turn them on."""

from __future__ import annotations

import os
from typing import Any

from ... import places
from ...hooks import Call, Hook
from ...parts import Probe
from ...suspects import DEBUGGING, Suspect
from . import compat

ANOMALIES = "anomaly_detection"
VARIABLES = {
    "CUDA_LAUNCH_BLOCKING": "1",
    "HIP_LAUNCH_BLOCKING": "1",
    "PYTORCH_NO_CUDA_MEMORY_CACHING": "1",
    "TORCH_DISTRIBUTED_DEBUG": "DETAIL",
}


class Aids:
    def __init__(self, probe: Probe, torch: Any) -> None:
        self._probe, self._events, self._torch = probe, probe.events, torch
        self.found = {name: places.NO_SPOT for name, on in VARIABLES.items() if os.environ.get(name, "").upper() == on}
        """Those that the program has turned on at any time."""
        self.are_by_lightning = False
        self.are_held_off = False
        """The program's attempts to turn one on do nothing."""
        self._set_anomalies = torch.set_anomaly_enabled
        self._asked_at = -2
        """The last step in which the program turned anomaly detection on."""
        self._were_anomalies_on = self._was_profiling = False
        self.feature = probe.hooks.feature("suspects")
        self.feature.install(Hook("torch:set_anomaly_enabled", self._detect), Hook("os:putenv", self._set_variable))
        if hasattr(os.environ, "putenv"):  # in Python 3.8 it has its own reference to that function
            self.feature.install(Hook((os.environ, "putenv"), self._set_variable))
        probe.events.window_preparing.listen(self.feature.guarded(self._note_profiler))
        probe.events.suspecting.listen(self.feature.guarded(self._add_suspects))

    def _detect(self, call: Call) -> None:
        if not call.argument(0, "enabled"):
            return
        self._asked_at = self._events.count
        if ANOMALIES not in self.found:
            self.are_by_lightning = "lightning" in str(places.frameworks_between())
            self.found[ANOMALIES] = (
                self._events.trainers_spots["trainer"] if self.are_by_lightning else places.callers_spot()
            )
        if self.are_held_off:
            call.set_argument(0, "enabled", False)

    def _set_variable(self, call: Call) -> None:
        name, text = map(os.fsdecode, call.args)
        if VARIABLES.get(name) == text.upper():
            self.found.setdefault(name, places.callers_spot())
            if self.are_held_off:
                call.function = lambda *_: None

    def _note_profiler(self, is_short: bool) -> None:
        self._was_profiling = self._is_profiling()

    def _is_profiling(self) -> bool:
        return self._probe.job.profiler == "none" and bool(compat.PROFILER_IS_ON.get()())

    def _add_suspects(self, suspects: list[Suspect]) -> None:
        if self._was_profiling and self._is_profiling():
            suspects.append(Suspect(DEBUGGING, "torch_profiler"))
        if self.are_held_off:
            return
        if self._torch.is_anomaly_enabled() or self._asked_at >= self._events.count - 1:
            suspects.append(Suspect(DEBUGGING, ANOMALIES, self.found.get(ANOMALIES, places.NO_SPOT), self._switch))
        on_gpu = getattr(self._events.device, "type", "cpu") != "cpu"
        has_ranks = (self._probe.link.record.get("world") or 1) > 1
        for name, text in VARIABLES.items():
            if os.environ.get(name, "").upper() == text and (has_ranks if "DISTRIBUTED" in name else on_gpu):
                suspects.append(Suspect(DEBUGGING, name, self.found.get(name, places.NO_SPOT)))

    def _switch(self, is_on: bool) -> None:
        """A program may turn it on once, or for each step."""
        self.are_held_off = not is_on
        if not is_on:
            self._were_anomalies_on = self._torch.is_anomaly_enabled()
        self._set_anomalies(is_on and self._were_anomalies_on, self._torch.is_anomaly_check_nan_enabled())
