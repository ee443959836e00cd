"""The PyTorch profiler, which the probe runs inside the program. Settings go to torch.profiler.profile."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

from profsweep.capture.probes import Probes
from profsweep.capture.profilers import Profiler, compress, put
from profsweep.probe.protocol import Notice


class Torch(Profiler):
    tracer = "pytorch"
    artefact = "rank{rank}.pt.trace.json.gz"

    def tracer_options(self) -> dict[str, Any]:
        return self.settings

    def start(self, probes: Probes) -> bool:
        return probes.open_window()

    def publish(self, raw: Path) -> list[Notice]:
        for trace in self.raw.glob("rank*.json"):
            put(trace, raw / f"{trace.name}.gz", compress)
        for snapshot in self.raw.glob("rank*.pickle"):
            put(snapshot, raw / snapshot.name, shutil.move)
        return []


PROFILER = Torch
