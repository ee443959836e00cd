"""What DLProf needs inside the program: its PyTorch plug-in, emit_nvtx, and an exit that nsys sees."""

from __future__ import annotations

import ctypes
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

from .. import protocol
from ..frameworks.torch import compat
from ..hooks import Call, Hook
from ..imports import after_import
from ..parts import Probe
from . import Tracer
from .nsys import NvtxTracer

PLUG_IN = "nvidia_dlprof_pytorch_nvtx"
# A process whose window is over puts its id in this folder of the task's, and then leaves on this signal.
LEAVING_FOLDER = "leaving"
LEAVE_SIGNAL = signal.SIGPWR


def attach(probe: Probe) -> None:
    if probe.job.task.tracer_options["mode"] == "pytorch":
        after_import("torch", probe.hooks.feature("framework").guarded(lambda torch: _attach_to_torch(probe, torch)))


def _attach_to_torch(probe: Probe, torch: Any) -> None:
    if not str(torch.__version__).startswith(("0.", "1.")):
        probe.events.failed.tell(
            f"DLProf supports only PyTorch below 2.0, and the program has {torch.__version__}. "
            "Use profiler `nsys`, which gives the same panels."
        )
        return
    plug_in = _PlugIn(probe)
    probe.events.first_boundary.listen(plug_in.start)

    def enter(call: Call) -> None:
        # Two cannot nest, and a program that was written for DLProf has its own.
        if compat.PROFILER_IS_ON.get()():
            call.args[0].enabled = False

    # It replaces PyTorch's functions, which breaks libraries that script them as they are imported. So it waits
    # until the program builds something.
    plug_in.feature.install(
        Hook("torch:utils.data.DataLoader.__init__", plug_in.start),
        Hook("torch:optim.Optimizer.__init__", plug_in.start),
        Hook(compat.MODULE_APPLY, plug_in.start),
        Hook("torch:autograd.profiler.emit_nvtx.__enter__", enter),
    )


class _PlugIn:
    """Started once, by us or by the program: a second start would mark each call twice."""

    def __init__(self, probe: Probe) -> None:
        self._link, self.feature = probe.link, probe.hooks.feature("operator_ranges")
        self._tried = self._started = False
        after_import(PLUG_IN, lambda _: self.feature.install(Hook(f"{PLUG_IN}:init", self._once)))

    def _once(self, call: Call) -> None:
        if self._started:
            call.function = lambda *args, **kwargs: None
        self._started = True

    def start(self, call: Call | None = None) -> None:
        if self._tried:
            return
        self._tried = True
        try:
            import_module(PLUG_IN).init()
        except Exception as error:
            self._link.warn(protocol.notice("no_dlprof_plug_in", cause=f"{type(error).__name__}: {error}"))


class DlprofTracer(NvtxTracer):
    def __init__(self, probe: Probe) -> None:
        mode = probe.job.task.tracer_options["mode"]
        super().__init__(probe, {"triggers": False, "operator_ranges": mode == "pytorch"})
        self._leaving = os.path.join(probe.link.folder, LEAVING_FOLDER, str(os.getpid()))
        self._open: list[int] = []

    # The plug-in pushes and pops around calls in which a step or phase may end, so ours keep off that stack.
    def push(self, name: str) -> None:
        self._open.append(self._nvtx.start(name.encode()))

    def pop(self) -> None:
        if self._open:
            self._nvtx.end(self._open.pop())

    def stop(self, rank: int, world: int) -> None:
        super().stop(rank, world)
        # C's exit runs the handlers in which nsys saves its buffers, and none of Python's, which may save checkpoints.
        with suppress(ValueError):  # off the main thread
            signal.signal(LEAVE_SIGNAL, lambda *_: ctypes.PyDLL(None).exit(0))
            open(self._leaving, "w").close()


def create(probe: Probe, raw: str) -> Tracer:
    if (
        probe.job.task.tracer_options["mode"] == "pytorch"
        and "torch" not in sys.modules
        and "tensorflow" in sys.modules
    ):
        raise RuntimeError("`dlprof.mode` is pytorch; set it to tensorflow1 or tensorflow2 for this program")
    # DLProf decides how nsys runs. Without NVTX there are no markers, but it may still have figures of its own.
    return DlprofTracer(probe) if os.environ.get("NVTX_INJECTION64_PATH") else Tracer()
