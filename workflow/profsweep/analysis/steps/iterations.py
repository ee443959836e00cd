"""Tells which optimizer calls end an iteration, where a program makes several in each.

ZeRO steps one optimizer for each slice of the weights, a hook may step one for each parameter during the backward
pass, and a GAN steps two whose ranges have one name.
"""

from collections.abc import Mapping

import numpy as np

from profsweep.analysis.arrays.intervals import Spans
from profsweep.analysis.steps.markers import spans_of
from profsweep.trace.model import Array, Ranges

# A longer cycle of unlike passes is rather training with some evaluation.
_LONGEST_CYCLE = 6


def last_calls(calls: Ranges, phases: Mapping[str, Ranges], model_ns: Array, any_ns: Array) -> Ranges:
    """`model_ns` is when the host began matrix work or a CUDA graph, and `any_ns` any operator or launch."""
    backward, forward = phases.get("backward", Ranges()), phases.get("forward", Ranges())
    busy = spans_of(calls) | spans_of(phases.get("optimizer", Ranges()))
    passes = np.r_[model_ns, forward.start_ns]
    if (in_backward := spans_of(backward)).contains(calls.start_ns).any():
        busy |= in_backward
    else:
        passes = np.r_[passes, backward.start_ns]
    if not len(passes := _outside(busy, passes)):
        passes = _outside(busy, any_ns)
        if not _between(calls, passes).any():
            return calls
    calls = calls[_before_a_pass(calls, _between(calls, passes) > 0)]
    loads = _between(calls, np.sort(phases.get("data", Ranges()).start_ns)) > 0
    return calls if loads.all() else calls[_ending_a_cycle(_between(calls, passes), loads)]


def _outside(spans: Spans, times: Array) -> Array:
    return np.sort(times[~spans.contains(times)])


def _between(calls: Ranges, times: Array) -> Array:
    """How many of the sorted times lie between each call and the next."""
    return np.diff(np.searchsorted(times, calls.start_ns))


def _before_a_pass(calls: Ranges, passed: Array) -> Array:
    sizes = np.diff(np.r_[-1, np.flatnonzero(passed), len(passed)])
    if len(sizes) > 1 and sizes.max() > (sizes[1:-1] if len(sizes) > 2 else sizes).min():
        # Uneven groups may come of lost records, so a gap that had room for a pass is taken to hold one.
        gaps = calls.start_ns[1:] - calls.end_ns[:-1]
        passed = passed | (2 * gaps > np.median(gaps[passed]))
    ends: Array = np.r_[np.flatnonzero(passed), len(passed)]
    sizes = np.diff(np.r_[-1, ends])
    cut_off = len(sizes) > 2 and sizes[-1] < sizes[1:-1].min()
    return ends[:-1] if cut_off else ends


def _ending_a_cycle(work: Array, loads: Array) -> slice:
    """Where the passes between calls differ, and come round again exactly. A cycle begins with its batch."""
    for period in range(1, min(_LONGEST_CYCLE, len(work) // 2) + 1):
        if (work[period:] == work[:-period]).all():
            return slice(int(loads.argmax()) % period if loads.any() else period - 1, None, period)
    return slice(None)
