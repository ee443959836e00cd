"""Drops events whose times cannot be true."""

import numpy as np

from profsweep.results.notices import notice
from profsweep.trace.model import Trace

# CUPTI writes 0 for a time that it lost. Only a clock that starts with the trace has real events that early.
_CLOCK_STARTED_EARLIER_NS = 60 * 10**9
# No event outlasts the start of the last one by a day.
_OVERHANG_NS = 86_400 * 10**9


def drop_lost_times(trace: Trace) -> None:
    groups = {name: getattr(trace, name) for name in ("work", "calls", "ranges")}
    latest = np.iinfo(np.int64).max
    earliest = min(int(rows.start_ns.min(initial=latest, where=rows.start_ns > 0)) for rows in groups.values())
    zero_is_lost = _CLOCK_STARTED_EARLIER_NS < earliest < latest
    last_start = max((int(rows.start_ns.max()) for rows in groups.values() if len(rows)), default=0)
    last_end = min(last_start + _OVERHANG_NS, latest)
    lost = 0
    for name, rows in groups.items():
        bad = (rows.end_ns < rows.start_ns) | (rows.end_ns > last_end) | ((rows.start_ns == 0) & (rows.end_ns == 0))
        if zero_is_lost:
            # nsys counts from the start of the capture, so a range that was open by then begins before 0.
            bad |= rows.start_ns == 0 if trace.profiler == "nsys" else rows.start_ns <= 0
        lost += int(bad.sum())
        setattr(trace, name, rows[~bad])
    if zero_is_lost:
        trace.memory = trace.memory[trace.memory.time_ns != 0]
    if lost:
        trace.warnings.append(notice("lost_timestamps", events=lost))
