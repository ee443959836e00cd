"""NVTX ranges for Nsight Systems, one of which starts and stops its collection."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any

from ..imports import before
from ..nvtx import Nvtx
from ..protocol import CAPTURE_RANGE
from . import Tracer


class NvtxTracer(Tracer):
    """Options: `operator_ranges`, `record_shapes`, `triggers`, and `alone` where the report holds no other rank."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        self._nvtx = Nvtx()
        self._operators = ExitStack()

    def prepare(self) -> None:
        if self._options["triggers"]:
            self._capture = self._nvtx.start(CAPTURE_RANGE.encode())
        torch = sys.modules.get("torch")
        # Only CUDA builds have NVTX, and emit_nvtx must give way to a profiler of the program's own.
        has_ranges = torch and torch.cuda.is_initialized() and not torch.autograd._profiler_enabled()
        if torch and has_ranges and self._options.get("operator_ranges", True):
            shapes = self._options.get("record_shapes", False)
            with suppress(RuntimeError, AssertionError):  # a build without them still has its kernels traced
                self._operators.enter_context(torch.autograd.profiler.emit_nvtx(record_shapes=shapes))
            for kind, method in (("emit_nvtx", "__enter__"), ("profile", "_prepare_trace")):
                before(getattr(torch.autograd.profiler, kind), method, lambda _: self._operators.close())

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


def create(options: Mapping[str, Any], raw: str) -> Tracer:
    return NvtxTracer(options)
