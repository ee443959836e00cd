import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from profsweep.analysis.arrays.grouping import Names
from profsweep.analysis.arrays.nesting import Nesting
from profsweep.trace.model import Ranges


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 20), st.integers(1, 2)), min_size=1, max_size=15))
def test_parents_and_innermost_ranges_equal_those_of_a_plain_search(rows):
    starts, lengths, threads = np.array(rows).T
    nesting = Nesting(Ranges.of(start_ns=starts, end_ns=starts + lengths, thread=threads, name=0), Names(["a"]))
    ranges = nesting.ranges

    def last_around(thread, start, end, among):
        around = (ranges.thread == thread) & (ranges.start_ns <= start) & (ranges.end_ns >= end)
        return max(np.flatnonzero(around[:among]), default=-1)

    own = zip(ranges.thread, ranges.start_ns, ranges.end_ns, range(len(ranges)), strict=True)
    assert list(nesting.parent) == [last_around(*row) for row in own]
    times = np.arange(-1, 52)
    for thread in (1, 2, 3):
        found = nesting.innermost(np.full(len(times), thread), times, times)
        assert list(found) == [last_around(thread, time, time, None) for time in times]
