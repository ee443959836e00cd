"""NVTX ranges for Nsight Systems, one of which starts and stops its collection."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any

from ..frameworks.torch import compat
from ..hooks import Hook
from ..parts import Probe
from ..protocol import CAPTURE_RANGE
from . import Tracer
from .nvtx import Nvtx


class NvtxTracer(Tracer):
    """Options: `operator_ranges`, `record_shapes`, `triggers`, and `alone` where the report holds no other rank."""

    def __init__(self, probe: Probe, options: Mapping[str, Any]) -> None:
        self._options, self._feature = options, probe.hooks.feature("operator_ranges")
        self._nvtx = Nvtx()
        self._operators = ExitStack()

    def prepare(self) -> None:
        if self._options["triggers"]:
            self._capture = self._nvtx.start(CAPTURE_RANGE.encode())
        torch = sys.modules.get("torch")
        # Only CUDA builds have NVTX.
        if torch and torch.cuda.is_initialized() and self._options.get("operator_ranges", True):
            self._feature.attempt(self._mark_operators, torch)

    def _mark_operators(self, torch: Any) -> None:
        """emit_nvtx must give way to a profiler of the program's own, now or later."""
        if compat.PROFILER_IS_ON.get()():
            return
        ranges = torch.autograd.profiler.emit_nvtx(record_shapes=self._options.get("record_shapes", False))
        self._feature.install(
            Hook("torch:autograd.profiler.emit_nvtx.__enter__", lambda call: self._operators.close()),
            Hook(compat.PREPARE_TRACE, lambda call: self._operators.close()),
        )
        if not self._feature.is_lost:
            with suppress(RuntimeError, AssertionError):  # a build without them still has its kernels traced
                self._operators.enter_context(ranges)

    def start(self, rank: int) -> None:
        self.push(f"profsweep:rank#{rank}")
        self.pop()

    def push(self, name: str) -> None:
        self._nvtx.push(name.encode())

    def pop(self) -> None:
        self._nvtx.pop()

    def stop(self, rank: int, world: int) -> None:
        self._operators.close()
        # The first rank to end the range would end it for all in the report. There the task stops nsys.
        if self._options["triggers"] and (world == 1 or self._options["alone"]):
            self._nvtx.end(self._capture)


def create(probe: Probe, raw: str) -> Tracer:
    return NvtxTracer(probe, probe.job.task.tracer_options)
