"""The PyTorch profiler."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

from .. import protocol
from ..frameworks.torch import compat
from ..hooks import Call, Hook
from ..imports import after_import
from ..parts import Probe
from . import Tracer

_MOST_ALLOCATIONS = 300_000
_OWN_PROFILER = (
    "The program runs a PyTorch profiler of its own, and a process can have only one. "
    "Turn it off, or set `torch.collect` to a pattern that matches its trace files."
)


class TorchTracer(Tracer):
    step_prefix = "ProfilerStep#"

    def __init__(self, probe: Probe, options: Mapping[str, Any], raw: str) -> None:
        if "torch" not in sys.modules:
            raise RuntimeError(
                "profiler `torch` needs a PyTorch program; use `xprof` for JAX or TensorFlow, else `nsys`"
            )
        self._torch, self._raw = sys.modules["torch"], raw
        if not self._torch.autograd.kineto_available():
            raise RuntimeError("this PyTorch was built without its profiler, Kineto")
        self._feature = probe.hooks.feature("ranks_in_trace")
        options = {name: value for name, value in options.items() if name not in ("if_pytorch", "memory_snapshot")}
        self._profile = self._torch.profiler.profile(**options)
        self._ranges: list[Any] = []

    def prepare(self) -> None:
        self._profile.prepare_trace()

    def start(self, rank: int) -> None:
        self._profile.start_trace()

    def push(self, name: str) -> None:
        self._ranges.append(self._torch.autograd.profiler.record_function(name).__enter__())

    def pop(self) -> None:
        if self._ranges:
            self._ranges.pop().__exit__(None, None, None)

    def stop(self, rank: int, world: int) -> None:
        # PyTorch names the rank only where torch.distributed was running at the start. HTA needs it in each file.
        info = self._feature.attempt(lambda: compat.DISTRIBUTED_INFO.of(self._profile)())
        info = info or {"rank": rank, "world_size": world}
        self._profile.add_metadata_json("distributedInfo", json.dumps(info, default=str))
        self._profile.stop_trace()
        unfinished = os.path.join(self._raw, f".rank{rank}.json")
        self._profile.export_chrome_trace(unfinished)
        os.replace(unfinished, os.path.join(self._raw, f"rank{rank}.pt.trace.json"))


def create(probe: Probe, raw: str) -> Tracer:
    return TorchTracer(probe, probe.job.task.tracer_options, raw)


def attach(probe: Probe) -> None:
    after_import("torch", lambda torch: _refuse_second_profiler(probe))
    if probe.job.task.tracer_options.get("memory_snapshot"):
        after_import("torch", lambda torch: _take_memory_snapshot(probe, torch))


def _refuse_second_profiler(probe: Probe) -> None:
    """A second profiler in one process loses events or crashes it."""
    running: set[int] = set()

    def prepare(call: Call) -> None:
        if running - {id(call.args[0])}:
            probe.events.failed.tell(_OWN_PROFILER)
        running.add(id(call.args[0]))

    probe.hooks.feature("second_profiler").install(
        Hook(compat.PREPARE_TRACE, prepare),
        Hook("torch:autograd.profiler.profile.__exit__", lambda call: running.discard(id(call.args[0]))),
    )


def _take_memory_snapshot(probe: Probe, torch: Any) -> None:
    if not compat.DUMP_SNAPSHOT.is_expected:
        probe.link.warn(protocol.notice("snapshot_needs_newer_torch", version=str(torch.__version__)))
        return
    feature = probe.hooks.feature("memory_snapshot")

    def prepare() -> None:
        """From when the program starts its GPU, so that the weights have lines too. Doing so sooner would start it."""
        compat.DUMP_SNAPSHOT.get()
        options = {"context": "alloc", "stacks": "python", "max_entries": _MOST_ALLOCATIONS}
        compat.WHEN_CUDA_STARTS.get()(feature.guarded(partial(compat.RECORD_ALLOCATIONS.get(), **options)))

    def save(is_finished: bool) -> None:
        rank, raw = probe.link.record["rank"], os.path.join(probe.link.folder, "raw")
        if not torch.cuda.is_initialized():
            probe.link.warn(protocol.notice("snapshot_without_gpu"))
        elif is_finished and os.path.exists(os.path.join(raw, f"rank{rank}.pt.trace.json")):
            unfinished = os.path.join(raw, f".rank{rank}.pickle")
            compat.DUMP_SNAPSHOT.get()(unfinished)
            os.replace(unfinished, os.path.join(raw, f"rank{rank}.memory.pickle"))

    feature.attempt(prepare)
    probe.events.window_closed.listen(feature.guarded(save))
