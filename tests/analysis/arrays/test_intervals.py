"""Against sets of whole instants, which are too simple to be wrong."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from profsweep.analysis.arrays.intervals import Spans, capped_load

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=200)
INTERVALS = st.lists(st.tuples(st.integers(-20, 40), st.integers(0, 15)), max_size=10)
TIMES = np.arange(-25, 60)


def bounds(intervals):
    starts, lengths = np.array(intervals, np.int64).reshape(-1, 2).T
    return starts, starts + lengths


def instants(starts, ends):
    return {instant for start, end in zip(starts, ends, strict=True) for instant in range(start, end)}


@SEEDED
@given(INTERVALS, INTERVALS)
def test_set_operations_equal_those_on_instants(first, second):
    a, b = Spans.union(*bounds(first)), Spans.union(*bounds(second))
    x, y = instants(*bounds(first)), instants(*bounds(second))
    for spans, expected in ((a, x), (a | b, x | y), (a & b, x & y), (a - b, x - y)):
        assert instants(spans.starts, spans.ends) == expected
        assert spans.length() == len(expected)
        assert (spans.ends > spans.starts).all()
        assert (spans.starts[1:] >= spans.ends[:-1]).all()
        assert list(spans.contains(TIMES)) == [time in expected for time in TIMES]
        assert list(spans.before(TIMES)) == [sum(instant < time for instant in expected) for time in TIMES]


@SEEDED
@given(INTERVALS, st.lists(st.floats(0.01, 3), min_size=10, max_size=10))
def test_capped_load_is_the_sum_over_instants(intervals, loads):
    (starts, ends), loads = bounds(intervals), np.array(loads[: len(intervals)])
    levels = [min(1, loads[(starts <= time) & (time < ends)].sum()) for time in TIMES]
    assert capped_load(starts, ends, loads, TIMES) == pytest.approx(np.cumsum(levels) - levels, abs=1e-4)
