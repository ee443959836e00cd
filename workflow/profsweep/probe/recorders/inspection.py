"""A few steps after the window, under the PyTorch profiler: what modules and lines launch, and the operators' shapes.

Modules are followed by a trace function. Hooks or wrappers would have a compiled model compiled again.
"""

from __future__ import annotations

import os
import sys
from collections import Counter
from types import FrameType
from typing import Any

from .. import places, protocol
from ..frameworks.torch import compat
from ..frameworks.torch.forward import outermost_modules
from ..parts import Probe
from ..tracers.pytorch import TorchTracer
from .clocks import HostClock
from .timeline import Timeline

# A function that runs more lines than this is a loop in Python. From then on it counts for the line that called it.
_MOST_LINES = 100_000


class Inspection:
    """Only rank 0 traces. It gives way to the program's own profiler or debugger."""

    def __init__(self, probe: Probe) -> None:
        self._probe, self._feature = probe, probe.hooks.feature("modules")
        self._trace: _Trace | None = self._feature.attempt(self._start) if probe.link.record["rank"] == 0 else None

    def _start(self) -> _Trace | None:
        if compat.PROFILER_IS_ON.get()() or sys.gettrace():
            return None
        tracer = self._probe.job.task.tracer
        if tracer != "pytorch":
            os.write(2, f"{protocol.UNTRACED_SO_FAR}\n".encode())
        # It leaves the GPU to nsys: CUPTI serves only one.
        with_gpu = sys.modules["torch"].cuda.is_initialized() and tracer in ("", "pytorch")
        return _Trace(self._probe, with_gpu)

    def next_step(self, whole: bool) -> None:
        if self._trace:
            self._feature.attempt(self._trace.timeline.next_step, whole)

    def finish(self, whole: bool) -> None:
        if self._trace:
            self._trace.stop_following()
            self._probe.link.record["inspected"] = self._feature.attempt(self._trace.finish, whole)


class _Trace:
    """Each change of line or module leaves a mark of no length, since ranges would cross those of the program."""

    def __init__(self, probe: Probe, with_gpu: bool) -> None:
        torch = sys.modules["torch"]
        self._module_call = compat.MODULE_CALL.get().__code__
        # These two go past the dispatcher, where a mode of the program's would see them.
        self._begin_mark, self._end_mark = compat.BEGIN_RANGE.get(), compat.END_RANGE.get()
        self._code, self._by_line = places.OwnCode(), with_gpu
        self._names, self._tree = _name_modules(torch)
        self._marks: dict[tuple[tuple[places.Frame, ...], str], int] = {}
        self._modules = [""]
        self._lines: Counter[int] = Counter()
        self._frames = [frame for frame in places.frames() if self._code.name(frame.f_code.co_filename)][::-1]
        kinds = torch.profiler.ProfilerActivity
        options = {"record_shapes": True, "activities": [kinds.CPU, kinds.CUDA] if with_gpu else [kinds.CPU]}
        self._tracer = TorchTracer(probe, options, os.path.join(probe.link.folder, protocol.INSPECTION))
        self._tracer.prepare()
        self._tracer.start(0)
        self.timeline = Timeline(probe.events, HostClock(), self._tracer)
        if with_gpu:
            for frame in self._frames:
                frame.f_trace = self._in_own_code
        os.register_at_fork(after_in_child=self.stop_following)
        sys.settrace(self._on_call)

    def stop_following(self) -> None:
        if sys.gettrace() == self._on_call:
            sys.settrace(None)
        for frame in self._frames:
            frame.f_trace = None

    def finish(self, whole: bool) -> dict[str, Any]:
        """As the fields of trace.readers.probe.Inspected."""
        self.timeline.close(whole)
        self._tracer.stop(0, 1)
        return {
            "marks": [(self._code.text(stack[::-1]), module) for stack, module in self._marks],
            "modules": self._tree,
            "source": self._code.source(stack for stack, _ in self._marks),
        }

    def _on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        code = frame.f_code
        if code is self._module_call and (name := self._names.get(id(frame.f_locals.get("self")))):
            self._modules.append(name)
            self._mark()
            frame.f_trace_lines = False
            return self._in_module
        is_own = self._by_line and self._code.name(code.co_filename)
        if is_own and self._lines[id(code)] < _MOST_LINES:
            self._frames.append(frame)
            return self._in_own_code
        return None

    def _in_module(self, frame: FrameType, event: str, _: Any) -> None:
        if event == "return":
            self._modules.pop()
            self._mark()

    def _in_own_code(self, frame: FrameType, event: str, _: Any) -> None:
        key = id(frame.f_code)
        self._lines[key] += 1
        frame.f_trace_lines = self._lines[key] < _MOST_LINES
        if event == "return" or not frame.f_trace_lines:
            self._frames = [other for other in self._frames if other is not frame]
        self._mark()

    def _mark(self) -> None:
        frames = self._frames if self._by_line else ()
        stack = tuple([(frame.f_code.co_filename, frame.f_lineno or 0, frame.f_code.co_name) for frame in frames])
        number = self._marks.setdefault((stack, self._modules[-1]), len(self._marks))
        self._end_mark(self._begin_mark(f"{protocol.MARK}{number}"))


def _name_modules(torch: Any) -> tuple[dict[int, str], list[tuple[str, str, int]]]:
    """Each module's name by its id, and the name, class and parameters of all, in the order of their trees."""

    def size(module: Any) -> int:
        return sum(weight.numel() for weight in module.parameters() if not torch.nn.parameter.is_lazy(weight))

    names: dict[int, str] = {}
    tree = []
    taken: Counter[str] = Counter()
    for root in sorted(outermost_modules(torch), key=lambda root: (-size(root), not root.training)):
        prefix = type(root).__name__ if names else protocol.MODEL
        taken[prefix] += 1
        numbered = f"{prefix}_{taken[prefix]}" if taken[prefix] > 1 else prefix
        for name, module in root.named_modules(prefix=numbered):
            if names.setdefault(id(module), name) == name:
                tree.append((name, type(module).__name__, size(module)))
    return names, tree
