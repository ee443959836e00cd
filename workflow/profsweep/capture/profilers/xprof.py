"""XProf, the profiler inside JAX and TensorFlow, which the probe runs. Settings go to its options."""

from __future__ import annotations

from typing import Any

from profsweep.capture.probes import Probes
from profsweep.capture.profilers import Profiler
from profsweep.probe.tracers.xprof import FILE


class Xprof(Profiler):
    tracer = "xprof"
    artefact = FILE

    def tracer_options(self) -> dict[str, Any]:
        return {name: int(level) for name, level in self.settings.items()}

    def start(self, probes: Probes) -> bool:
        return probes.open_window()


PROFILER = Xprof
