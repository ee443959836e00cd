"""The PyTorch profiler."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping
from typing import Any

from . import Tracer


class TorchTracer(Tracer):
    step_prefix = "ProfilerStep#"

    def __init__(self, options: Mapping[str, Any], raw: str) -> None:
        if "torch" not in sys.modules:
            raise RuntimeError(
                "profiler `torch` needs a PyTorch program; use `xprof` for JAX or TensorFlow, else `nsys`"
            )
        self._torch, self._raw = sys.modules["torch"], raw
        options = {name: value for name, value in options.items() if name != "if_pytorch"}
        self._takes_snapshot = options.pop("memory_snapshot", False)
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
        info = getattr(self._profile, "_get_distributed_info", dict)() or {"rank": rank, "world_size": world}
        self._profile.add_metadata_json("distributedInfo", json.dumps(info, default=str))
        self._profile.stop_trace()
        unfinished = os.path.join(self._raw, f".rank{rank}.json")
        self._profile.export_chrome_trace(unfinished)
        os.replace(unfinished, os.path.join(self._raw, f"rank{rank}.pt.trace.json"))
        if self._takes_snapshot and self._torch.cuda.is_initialized():
            self._torch.cuda.memory._dump_snapshot(unfinished)
            os.replace(unfinished, os.path.join(self._raw, f"rank{rank}.memory.pickle"))


def create(options: Mapping[str, Any], raw: str) -> Tracer:
    return TorchTracer(options, raw)
