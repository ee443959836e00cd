"""Shortens events whose start is sound but whose length cannot be true, as ROCm's tracer gives now and then."""

import numpy as np
import pandas as pd

from profsweep.analysis.arrays.grouping import NS_PER_MS, Names
from profsweep.analysis.gpu.kernel_names import short_name
from profsweep.results.notices import notice
from profsweep.trace.model import UNKNOWN, Array, Calls, RangeKind, Ranges, Trace, Work, WorkKind
from profsweep.trace.naming import STEP_PREFIXES

# Neighbours on a stream overlap by microseconds, through rounding and programmatic dependent launch.
_SLACK_NS = NS_PER_MS
# Nothing but its namesakes speaks against the very last event, so it must be this many times as long as they are.
_OUTLIER = 100


def shorten_impossible(trace: Trace, names: Names) -> None:
    """With a warning for each guess. The work must be in order of time."""
    work, ranges = trace.work, trace.ranges
    if overruns := _overruns(work):
        rows = np.array(list(overruns))
        longest_ms, longest = _longest(work, rows, names)
        work.end_ns = work.end_ns.copy()
        for name in np.unique(work.name[rows]):
            own = rows[work.name[rows] == name]
            usual = _usual_ns(work, own)
            limits = np.array([overruns[row] for row in own])
            work.end_ns[own] = np.minimum(limits, work.start_ns[own] + usual) if usual else limits
        trace.warnings.append(notice("gpu_events_shortened", events=len(rows), longest_ms=longest_ms, name=longest))

    steps = np.flatnonzero(names.where(ranges.name, lambda name: name.startswith(STEP_PREFIXES)))
    steps = steps[np.lexsort((ranges.start_ns[steps], ranges.thread[steps]))]
    early, late = steps[:-1], steps[1:]
    spans = (ranges.thread[early] == ranges.thread[late]) & (ranges.end_ns[early] > ranges.end_ns[late] + _SLACK_NS)
    if (spans := spans & (ranges.name[early] != ranges.name[late])).any():
        longest_ms, longest = _longest(ranges, early[spans], names)
        trace.warnings.append(
            notice("step_markers_shortened", markers=spans.sum(), longest_ms=longest_ms, name=longest)
        )
        ranges.end_ns = ranges.end_ns.copy()
        ranges.end_ns[early[spans]] = ranges.start_ns[late[spans]]
    _shorten_last(trace, names)


def _overruns(work: Work) -> dict[int, int]:
    """Rows that outlast later work of their stream, and when the next starts."""
    single = work.kind != WorkKind.GRAPH
    long = single & (work.end_ns - work.start_ns > _SLACK_NS)
    found: dict[int, int] = {}
    for device in pd.unique(work.device[long]):
        here = single & (work.device == device)
        for stream in pd.unique(work.stream[long & here]):
            on_stream = np.flatnonzero(here & (work.stream == stream))
            places = np.flatnonzero(long[on_stream[:-1]])
            soonest_end = np.minimum.accumulate(work.end_ns[on_stream[::-1]])[::-1]
            places = places[work.end_ns[on_stream[places]] > soonest_end[places + 1] + _SLACK_NS]
            rows, following = on_stream[places], on_stream[places + 1]
            last = on_stream[np.searchsorted(work.start_ns[on_stream], work.end_ns[rows] - _SLACK_NS) - 1]
            # The branches of one graph launch do run side by side.
            apart = (work.correlation[last] != work.correlation[rows]) | (work.correlation[rows] == UNKNOWN)
            found |= zip(rows[apart].tolist(), work.start_ns[following[apart]].tolist(), strict=True)
    if not found:
        return found
    # Where most runs of a kernel do so, the tracer has not told its stream from another.
    overrunning = np.bincount(work.name[list(found)])
    habitual = (overrunning > 1) & (2 * overrunning > np.bincount(work.name)[: len(overrunning)])
    return {row: limit for row, limit in found.items() if not habitual[work.name[row]]}


def _shorten_last(trace: Trace, names: Names) -> None:
    """An event that alone more than doubles the trace, with no call or range that waits for it."""
    groups: list[Work | Calls | Ranges] = [rows for rows in (trace.work, trace.calls, trace.ranges) if len(rows)]
    if not groups:
        return
    events = max(groups, key=lambda rows: rows.end_ns.max())
    last = np.array([events.end_ns.argmax()])
    if isinstance(events, Ranges) and events.kind[last[0]] != RangeKind.OPERATOR:
        return
    end, first = int(events.end_ns[last[0]]), min(int(rows.start_ns.min()) for rows in groups)
    halfway = first + (end - first) // 2
    if sum(np.count_nonzero(rows.end_ns > halfway) for rows in groups) > 1:
        return
    if 0 < (usual := _usual_ns(events, last)) < (end - events.start_ns[last[0]] - _SLACK_NS) / _OUTLIER:
        longest_ms, longest = _longest(events, last, names)
        trace.warnings.append(notice("last_event_shortened", longest_ms=longest_ms, name=longest))
        events.end_ns = events.end_ns.copy()
        events.end_ns[last] = events.start_ns[last] + usual


def _usual_ns(events: Work | Calls | Ranges, rows: Array) -> int:
    """The median length of the others with these rows' name; 0 if there are none."""
    others = events.name == events.name[rows[0]]
    others[rows] = False
    return int(np.median(events.end_ns[others] - events.start_ns[others])) if others.any() else 0


def _longest(events: Work | Calls | Ranges, rows: Array, names: Names) -> tuple[float, str]:
    """The milliseconds and the name of the longest of these rows."""
    lengths = events.end_ns[rows] - events.start_ns[rows]
    return lengths.max() / NS_PER_MS, short_name(names[int(events.name[rows[lengths.argmax()]])])
