"""What the probe learns of where the time goes: lines within the window, and modules and shapes after it."""

from __future__ import annotations

import os
import sys
from typing import Any

from . import places, protocol
from .lines import Sampler
from .timeline import Timeline

# A window of so few steps needs more samples, and cannot tell the little that they cost.
_FEW_STEPS = 50


class Insight:
    def __init__(self, folder: str, settings: protocol.Settings, record: dict[str, Any]) -> None:
        self._folder, self._settings, self._record = folder, settings, record
        self.sampler = Sampler()
        self.last_step = 0
        """While the program goes on after its window: the count of steps at which that ends."""
        self._code: places.OwnCode | None = None
        self._inspection: Any = None

    def prepare(self) -> None:
        settings, self._code = self._settings, places.OwnCode()
        if settings.lines:
            self.sampler.prepare(
                bool(settings.tracer) or (settings.window == "steps" and settings.record <= _FEW_STEPS)
            )

    def close(self, timeline: Timeline) -> None:
        if self._code:
            self._record.update(self.sampler.read(timeline, self._code))

    def goes_on(self, count: int, is_torchs: bool) -> bool:
        """Every rank gives the same answer."""
        if self._settings.inspect and is_torchs and self._settings.window not in ("epoch", "seconds"):
            self.last_step = count + protocol.INSPECTED_STEPS
            self._record.update(ran_on=True, inspecting=self._record["rank"] == 0)
        return bool(self.last_step)

    def inspect(self, first: int) -> Timeline | None:
        from .inspection import Inspection

        torch = sys.modules["torch"]
        # It gives way to the program's own profiler or debugger, and leaves the GPU to nsys: CUPTI serves only one.
        if self._record["rank"] or not self._code or torch.autograd._profiler_enabled() or sys.gettrace():
            return None
        with_gpu = torch.cuda.is_initialized() and self._settings.tracer in ("", "pytorch")
        if self._settings.tracer != "pytorch":
            os.write(2, f"{protocol.UNTRACED_SO_FAR}\n".encode())
        self._inspection = Inspection(self._folder, self._code, first, with_gpu)
        timeline: Timeline = self._inspection.timeline
        return timeline

    def finish(self, whole: bool) -> None:
        inspection, self._inspection, self.last_step = self._inspection, None, 0
        try:
            if inspection:
                self._record["inspected"] = inspection.finish(whole)
        finally:
            self._record["inspecting"] = False

    def after_fork(self) -> None:
        if self._inspection:
            sys.settrace(None)
