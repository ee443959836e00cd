"""Tells the traces of a run's ranks from those of helper processes, and from a rank's later windows."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from profsweep.results.notices import Notice, notice
from profsweep.trace.model import Array, RangeKind, Trace
from profsweep.trace.naming import named_rank

_STEP = re.compile(r"step|(?<![a-z])iter(ation)?(?![a-z])", re.IGNORECASE)
# What tensorboard_trace_handler calls a file: the worker, and the time of writing.
_WORKER = re.compile(r"(.+)\.\d{13,}\.pt\.trace\.json")
# How much a trace looks like a rank's. The first two add up.
_STATES_RANK, _MARKS_STEPS, _USES_GPU = 1, 2, 4


def first_windows(traces: Iterable[Trace], left_out: list[Notice]) -> Iterator[Trace]:
    """A schedule that repeats writes a file for each window, and what ran between them is in none."""
    seen: dict[tuple[object, ...], tuple[str, int, int]] = {}
    for trace in traces:
        groups = [rows for rows in (trace.work, trace.calls, trace.ranges) if len(rows)]
        start = min((int(rows.start_ns.min()) for rows in groups), default=0)
        end = max((int(rows.start_ns.max()) for rows in groups), default=0)
        host, worker = trace.system.get("host"), (found := _WORKER.match(trace.source)) and found[1]
        key = (host, worker, trace.process, trace.rank, named_rank(trace.source))
        source, first_start, first_end = seen.setdefault(key, (trace.source, start, end))
        # Containers reuse pids, but their ranks run at once. nsys restarts its clock, and has only the host to go by.
        apart = host if trace.profiler == "nsys" else start > first_end or end < first_start
        if trace.process and apart and source != trace.source:
            left_out.append(notice("later_window_left_out", file=trace.source, first=source))
        else:
            yield trace
        del trace, groups


def without_helpers(traces: Iterable[Trace], left_out: list[Notice]) -> Iterator[Trace]:
    """A helper looks less like a rank than another does, and has no rank of its own. Doubtful traces come last."""
    best, claimed, doubtful = 0, set(), []
    for trace in traces:
        best = max(best, likeness := _likeness(trace))
        if likeness == _USES_GPU or (likeness >= _MARKS_STEPS and named_rank(trace.source) is not None):
            claimed.add(_claim(trace))
            yield trace
        else:
            doubtful.append((likeness, trace))
        del trace
    for likeness, trace in sorted(doubtful, key=lambda pair: -pair[0]):
        if likeness == best or _claim(trace) not in {None, *claimed}:
            claimed.add(_claim(trace))
            yield trace
        else:
            lacks = "GPU work" if best == _USES_GPU else "steps" if likeness < _MARKS_STEPS <= best else "rank"
            if trace.process:
                left_out.append(
                    notice("helper_process_left_out", process=trace.process, file=trace.source, lacks=lacks)
                )
            else:
                left_out.append(notice("helper_file_left_out", file=trace.source, lacks=lacks))


def _claim(trace: Trace) -> int | None:
    return named_rank(trace.source) if trace.rank is None else trace.rank


def _likeness(trace: Trace) -> int:
    def names(column: Array) -> Iterator[str]:
        return (trace.names[number] for number in np.unique(column))

    if len(trace.work) or any("Launch" in name for name in names(trace.calls.name)):
        return _USES_GPU
    steps = any(map(_STEP.search, names(trace.ranges.name[trace.ranges.kind == RangeKind.USER])))
    return _MARKS_STEPS * steps + _STATES_RANK * (trace.rank is not None)
