"""Tells Nsight Compute, through CUDA's driver, to measure the window's first whole step."""

from __future__ import annotations

import ctypes

from ..parts import Probe
from . import Tracer


class NcuTracer(Tracer):
    def __init__(self) -> None:
        try:
            self._cuda = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise RuntimeError("profiler `ncu` needs an NVIDIA GPU, and this node has no driver for one") from error
        self._steps, self._measuring = 0, False

    def start(self, rank: int) -> None:
        self._call("cuProfilerStart")
        self._measuring = True

    def push(self, name: str) -> None:
        self._steps += name.startswith(self.step_prefix) - (name == "profsweep:unfinished")
        if self._steps > 1:
            self.stop(0, 0)

    def stop(self, rank: int, world: int) -> None:
        if self._measuring:
            self._measuring = False
            self._call("cuProfilerStop")

    def _call(self, function: str) -> None:
        """It needs a context. JAX and TensorFlow leave none on this thread, and there the first device's is used."""
        cuda, context = self._cuda, ctypes.c_void_p()
        cuda.cuCtxGetCurrent(ctypes.byref(context))
        borrowed = not context and not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        if borrowed:
            cuda.cuCtxPushCurrent_v2(context)
        error = getattr(cuda, function)()
        if borrowed:
            cuda.cuCtxPopCurrent_v2(ctypes.byref(context))
        if error:
            raise RuntimeError(f"profiler `ncu` needs a program that uses a GPU, and {function} gave error {error}")


def create(probe: Probe, raw: str) -> Tracer:
    return NcuTracer()
