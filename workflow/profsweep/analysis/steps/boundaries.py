"""Turns markers into steps that tile the time, and chooses those that count.

The host can run far ahead of the GPU, so a step ends when both its marker and the work it launched have ended.
"""

from dataclasses import dataclass, field

import numpy as np

from profsweep.analysis.arrays.grouping import Names
from profsweep.analysis.gpu.launches import Launches
from profsweep.analysis.options import Options
from profsweep.analysis.steps.markers import Markers, number_of
from profsweep.results.notices import Notice, notice
from profsweep.trace.model import Array, RangeKind, Trace
from profsweep.trace.naming import SYNCED

# A lag or a gap this small a part of a step leaves the first step as good as the others.
_NEGLIGIBLE = 0.05
# A last step with less than this share of the events of the least of the others was cut off by the end of the capture.
_COMPLETE = 0.8


@dataclass
class Steps:
    markers: Markers
    edges_ns: Array
    """Step i runs from edge i to edge i + 1."""
    host_edges_ns: Array
    """What the host begins between these belongs to the step."""
    notes: list[str]
    """Why each step does not count; empty if it does."""
    warnings: list[Notice] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.notes)

    @property
    def selected(self) -> Array:
        return np.array([not note for note in self.notes])

    def at(self, times: Array, host: bool) -> Array:
        """The step of each time: -1 before the first, and their number after the last."""
        edges = self.host_edges_ns if host else self.edges_ns
        return (np.searchsorted(edges, times, side="right") - 1).astype(np.int32)


def tile(markers: Markers, trace: Trace, names: Names, launches: Launches) -> Steps:
    marks = markers.ranges
    ends = np.maximum.accumulate(marks.end_ns)
    period = float(np.median(np.diff(ends))) if len(marks) > 1 else float(ends[0] - marks.start_ns[0])
    gap = float(np.median(marks.start_ns[1:] - ends[:-1])) if len(marks) > 1 else 0
    spans_step = markers.kind in ("probe", "profiler") or gap <= _NEGLIGIBLE * period
    first = marks.start_ns[0] if spans_step else trace.ranges.start_ns.min()
    if not spans_step and len(trace.calls):
        first = min(first, trace.calls.start_ns[0])
    host_edges = np.r_[first, ends]
    steps = Steps(markers, launches.drained(host_edges), host_edges, [""] * len(marks))

    if markers.skips:
        steps.warnings.append(notice("step_numbers_jump", jumps=markers.skips))

    synced = names.where(trace.ranges.name[trace.ranges.kind == RangeKind.USER], SYNCED.__eq__).any()
    if (synced and spans_step) or (markers.kind == "probe" and not len(trace.work)):
        return steps
    _leave_out_unfinished(steps, trace, launches)
    if not spans_step:
        steps.notes[0] = "its start is unknown"
    elif not _backlog_known(steps, trace, launches):
        steps.notes[0] = "the GPU's backlog at its start is unknown"
    if steps.notes[0] and not steps.selected.any():
        steps.warnings.append(notice("only_one_step", doubt=steps.notes[0]))
        steps.notes[0] = ""
    return steps


def _backlog_known(steps: Steps, trace: Trace, launches: Launches) -> bool:
    """It is, if the launches before the step were recorded, or if the GPU keeps up with the host in every step."""
    if not len(trace.work):
        return True
    if launches.tied[0] and launches.start_ns[0] < steps.host_edges_ns[0]:
        return True
    # Work that runs before the first with a launch record is left over from before the capture.
    leftover = trace.work.end_ns[: launches.tied.argmax()].max(initial=steps.edges_ns[0]) - steps.edges_ns[0]
    lags, allowed = (steps.edges_ns - steps.host_edges_ns)[1:], _NEGLIGIBLE * np.diff(steps.edges_ns)
    return bool(leftover <= allowed[0] and (lags <= allowed).all())


def _leave_out_unfinished(steps: Steps, trace: Trace, launches: Launches) -> None:
    """Stopping PyTorch's profiler leaves a stub of a step, or steps whose kernels had not run yet."""
    if launches.tied.any():
        times = launches.start_ns[launches.tied]
    else:
        times = trace.ranges.start_ns[trace.ranges.kind == RangeKind.OPERATOR]
    events = np.bincount(steps.at(times, host=True) + 1, minlength=len(steps) + 2)[1:-1]
    if not events.any():
        return
    whole = int(np.flatnonzero(events)[-1]) + 1
    # The first step may have been cut too, so it is the measure only if there is no other.
    others = events[1 : whole - 1] if whole > 2 else events[: whole - 1]
    if steps.markers.kind == "profiler" and len(others) and events[whole - 1] < _COMPLETE * others.min():
        whole -= 1
    steps.notes[whole:] = ["the capture ended before it did"] * (len(steps) - whole)


def select(steps: Steps, names: Names, options: Options) -> str:
    """Apply the range of iterations, whose bounds count even if they would have been left out. Says if it cannot."""
    start, stop = options.iter_start, options.iter_stop
    if start is None and stop is None:
        return ""
    numbers = [number_of(name) for name in names[steps.markers.ranges.name]]
    if start is not None and start >= len(steps):
        if start not in numbers:
            return f"it has steps 0 to {len(steps) - 1}, and iter_start is {start}."
        steps.warnings.append(notice("range_is_of_markers", marker=steps.markers.name))
        start = numbers.index(start)
        stop = numbers.index(stop) if stop is not None and stop in numbers else None
    counted = np.flatnonzero(steps.selected)
    first = start if start is not None else min(counted[0], len(steps) if stop is None else stop)
    last = stop if stop is not None and stop < len(steps) else max(counted[-1], first)
    for step in range(len(steps)):
        steps.notes[step] = "" if first <= step <= last else steps.notes[step] or "outside the chosen range"
    return ""
