"""XProf, through whichever of JAX and TensorFlow the program computes with."""

from __future__ import annotations

import glob
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from ..frameworks.in_use import other_framework
from ..parts import Probe
from . import Tracer

FILE = "plugins/profile/profsweep/rank{rank}.xplane.pb"
"""Under raw/, where `xprof --logdir` looks."""


class XprofTracer(Tracer):
    def __init__(self, options: Mapping[str, Any], raw: str) -> None:
        loaded = [name for name in ("jax", "tensorflow") if name in sys.modules]
        framework = other_framework() or ("torch" not in sys.modules and next(iter(loaded), ""))
        if not framework:
            raise RuntimeError(
                "profiler `xprof` needs JAX or TensorFlow; use `torch`, `nsys` or `none` for this program"
            )
        self._is_jax = framework == "jax"
        self._api = sys.modules[framework].profiler if self._is_jax else sys.modules[framework].profiler.experimental
        self._mark = self._api.TraceAnnotation if self._is_jax else self._api.Trace
        # Tracing each Python call would slow the steps severalfold.
        self._options, self._raw = {"python_tracer_level": 0, **options}, raw
        self._ranges: list[ExitStack] = []

    def start(self, rank: int) -> None:
        self._folder = tempfile.mkdtemp(dir=os.path.dirname(self._raw))
        if not self._is_jax:
            self._api.start(self._folder, self._api.ProfilerOptions(**self._options))
        elif hasattr(self._api, "ProfileOptions"):
            options = self._api.ProfileOptions()
            for name, level in self._options.items():
                setattr(options, name, level)
            self._api.start_trace(self._folder, profiler_options=options)
        else:
            self._api.start_trace(self._folder)

    def push(self, name: str) -> None:
        self._ranges.append(ExitStack())
        if name.startswith(self.step_prefix):  # XProf's own views know a step by these
            self._ranges[-1].enter_context(self._mark("train", step_num=int(name[len(self.step_prefix) :]), _r=1))
        self._ranges[-1].enter_context(self._mark(name))

    def pop(self) -> None:
        if self._ranges:
            self._ranges.pop().close()

    def stop(self, rank: int, world: int) -> None:
        (self._api.stop_trace if self._is_jax else self._api.stop)()
        target = os.path.join(self._raw, FILE.format(rank=rank))
        os.makedirs(os.path.dirname(target), exist_ok=True)
        for file in glob.glob(os.path.join(glob.escape(self._folder), "plugins/profile/*/*.xplane.pb")):
            os.replace(file, target)
        shutil.rmtree(self._folder)


def create(probe: Probe, raw: str) -> Tracer:
    return XprofTracer(probe.job.task.tracer_options, raw)
