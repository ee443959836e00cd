"""From the ranges that mark phases to the time in each, with every instant in at most one."""

from collections.abc import Mapping

import numpy as np

from profsweep.analysis.arrays.intervals import Spans
from profsweep.analysis.steps.markers import PAUSES, spans_of
from profsweep.trace.model import Array, RangeKind, Ranges


def backward_passes(ranges: Ranges, interruptions: Array) -> Spans:
    """A pass that shows only as autograd's operators lasts from the first of them to the last.

    So the gap between two of them counts too, unless one of the times in `interruptions` lies in it.
    """
    nodes, times = spans_of(ranges[ranges.kind == RangeKind.OPERATOR]), np.sort(interruptions)
    starts, ends = nodes.ends[:-1], nodes.starts[1:]
    is_quiet = np.searchsorted(times, starts, side="right") == np.searchsorted(times, ends)
    return spans_of(ranges) | Spans(starts[is_quiet], ends[is_quiet])


def without_overlap(marked: Mapping[str, Spans]) -> dict[str, Spans]:
    """An instant in several phases goes to the innermost. A validation or a checkpoint keeps all that it encloses."""
    apart = {}
    for phase, spans in marked.items():
        taken = Spans()
        for other, others in marked.items():
            if other in PAUSES and phase not in PAUSES:
                taken |= others
            elif other != phase and (other in PAUSES) == (phase in PAUSES):
                # Of two with the same times, any rule would do that gives them to one.
                taken |= _begun_within(others, spans, or_equal=other > phase)
        apart[phase] = spans - taken
    return apart


def _begun_within(inner: Spans, outer: Spans, or_equal: bool) -> Spans:
    """Those of `inner` that begin during one of `outer`. Of two that begin together, the shorter is the inner."""
    if not (inner and outer):
        return Spans()
    around = np.searchsorted(outer.starts, inner.starts, side="right") - 1
    is_shorter = inner.ends <= outer.ends[around] if or_equal else inner.ends < outer.ends[around]
    within = outer.contains(inner.starts) & ((inner.starts > outer.starts[around]) | is_shorter)
    return Spans(inner.starts[within], inner.ends[within])
