"""What one device does at each instant, and why it is idle when it does nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from profsweep.analysis import knowledge
from profsweep.analysis.arrays import grouping
from profsweep.analysis.arrays.intervals import Spans, capped_load
from profsweep.analysis.rank.model import Rank
from profsweep.analysis.rank.periods import Periods
from profsweep.trace.model import UNKNOWN, Array, Calls, WorkKind

# The clocks of the host and the GPU agree only to within some microseconds.
_CLOCK_SLACK_NS = 10_000
# No launch takes this long, even when traced, so the host was doing something else.
STALL_MS = 5


def call_kind(name: str) -> str:
    return knowledge.first_match("host", "calls", name) or "other"


def blocking_calls(rank: Rank) -> Calls:
    """Calls that wait for the device, in order of time. A copy of pageable memory does, even if it is called Async."""
    blocks = rank.names.where(rank.calls.name, lambda name: call_kind(name) == "sync")
    copies = np.flatnonzero((rank.work.kind == WorkKind.COPY) & rank.launches.tied)
    names = rank.work.name[copies]
    blocks[rank.launches.call[copies[rank.names.where(names, lambda name: "DtoD" in name)]]] = False
    blocks[rank.launches.call[copies[rank.names.where(names, lambda name: "Pageable" in name)]]] = True
    return rank.calls[blocks]


class Activity:
    """Measured a stretch of time at once, which keeps the arrays of a long trace small enough to be quick."""

    def __init__(self, rank: Rank, device: int, blocking: Calls) -> None:
        self.rank, self.device, self.blocking = rank, device, blocking
        self.periods = Periods(rank, device)
        self.ns: defaultdict[str, Array] = defaultdict(lambda: np.zeros(len(self.periods)))
        """For each state of the device, the time in it in each period."""
        self.sync_idle_ns = np.zeros(len(blocking))
        """For each blocking call, the idle time in the window that is put down to it."""
        self.exposed: list[tuple[Array, Array]] = []
        """Rows of copies and collectives, and what `exposed_ns` gives for them."""

        driving = np.flatnonzero(np.isin(blocking.thread, rank.driving_threads))
        self._driving = driving[np.argsort(blocking.end_ns[driving], kind="stable")]
        self._driving_ends = blocking.end_ns[self._driving]
        for rows, extent in self._stretches():
            self._measure(rows, extent)

    def _stretches(self) -> Iterator[tuple[Array, Spans]]:
        """Rows of work, and the time from the end of the rows before to their own end. No work crosses a cut."""
        work = self.rank.work
        rows = np.flatnonzero((work.device == self.device) & (self.rank.duration_ns > 0))
        begin, size = int(self.periods.starts.min()), grouping.SLICE_ROWS
        while len(rows) > size:
            reach = np.maximum.accumulate(work.end_ns[rows[:size]])
            if len(cuts := np.flatnonzero(work.start_ns[rows[1 : size + 1]] >= reach)):
                cut, end = cuts[-1] + 1, int(reach[cuts[-1]])
                yield rows[:cut], Spans.between(begin, end)
                rows, begin, size = rows[cut:], max(begin, end), grouping.SLICE_ROWS
            else:
                size *= 2
        yield rows, Spans.between(begin, int(self.periods.ends.max()))

    def _measure(self, rows: Array, extent: Spans) -> None:
        rank = self.rank
        starts, ends, kind = rank.work.start_ns[rows], rank.work.end_ns[rows], rank.work.kind[rows]

        def spans(chosen: Array) -> Spans:
            return Spans.union(starts[chosen], ends[chosen])

        graph, copy = kind == WorkKind.GRAPH, (kind == WorkKind.COPY) | (kind == WorkKind.MEMSET)
        computes, communicates = rank.compute[rows] | graph, rank.communication[rows]
        compute, communication, copies = spans(computes), spans(communicates), spans(copy)
        running = compute | communication
        idle = extent - Spans.union(starts, ends)
        states = {
            "compute": compute,
            "running": running,
            "useful": spans(computes & ~rank.moves_data[rows]),
            "graph": spans(graph),
            "tensor_core": spans(rank.tensor_core[rows]),
            "communication": communication,
            "hidden_communication": communication & compute,
            "copies": copies,
            "hidden_copies": copies & compute,
            "idle": idle,
            **self._idle_by_cause(idle, self._starved(idle, rows, starts)),
        }
        for state, during in states.items():
            self.ns[state] += self.periods.time_in(during)
        for chosen, cover in ((communicates, compute), (copy, running)):
            self.exposed.append((rows[chosen], _uncovered(starts[chosen], ends[chosen], cover)))
        self._measure_multiprocessors(rows, starts, ends)

    def _measure_multiprocessors(self, rows: Array, starts: Array, ends: Array) -> None:
        rank, device = self.rank, self.rank.devices[self.device]
        # AMD's traces give a grid in blocks or in threads, depending on the launch call.
        if not (device.capability and device.sm_count):
            return
        blocks = rank.work.blocks[rows]
        known = blocks > 0
        if rank.pauses and rank.window == "steps":
            known &= rank.step[rows] != UNKNOWN
        times = np.concatenate((self.periods.starts, self.periods.ends))
        before, after = np.split(capped_load(starts[known], ends[known], blocks[known] / device.sm_count, times), 2)
        self.ns["multiprocessors"] += after - before

    def _starved(self, idle: Spans, rows: Array, starts: Array) -> Spans:
        """The gaps at whose start the host had not yet finished launching the work that ends them."""
        rank = self.rank
        if not (len(rows) and len(rank.calls)):
            return Spans()
        following = np.searchsorted(starts, idle.ends)
        call = rank.launches.call[rows[np.minimum(following, len(rows) - 1)]]
        late = (following == len(rows)) | ((call != UNKNOWN) & (rank.calls.end_ns[call] > idle.starts))
        return Spans(idle.starts[late], idle.ends[late])

    def _idle_by_cause(self, idle: Spans, starved: Spans) -> dict[str, Spans]:
        # A call that blocked until the device ran dry cost at most the time it blocked: that is how far the host
        # could otherwise have got ahead.
        found = np.searchsorted(self._driving_ends, starved.starts - _CLOCK_SLACK_NS)
        gaps = np.flatnonzero(found < len(self._driving))
        gaps = gaps[self.blocking.start_ns[self._driving[found[gaps]]] < starved.starts[gaps]]
        call, dry = self._driving[found[gaps]], starved.starts[gaps]
        blocked = dry - self.blocking.start_ns[call]
        caught_up = np.clip(self.blocking.end_ns[call] + blocked, dry, starved.ends[gaps])

        loading = idle & (self.rank.loading or Spans())
        sync = Spans.union(dry, caught_up) - loading
        counted = sync & Spans.between(self.periods.starts[0], self.periods.ends[0])
        counted -= self.rank.pauses if self.rank.window == "steps" else Spans()
        np.add.at(self.sync_idle_ns, call, counted.within(dry, caught_up))
        launch = starved - (loading | sync)
        long = launch.ends - launch.starts > STALL_MS * grouping.NS_PER_MS
        stall = Spans(launch.starts[long], launch.ends[long])
        return {"idle_loading": loading, "idle_sync": sync, "idle_launch": launch, "idle_stall": stall}


def exposed_ns(activities: Sequence[Activity], rows: Array) -> Array:
    """For rows of work: the time of a collective beside no compute, or of a copy beside no kernel."""
    parts = [part for activity in activities for part in activity.exposed]
    # A last row, for work that took no time.
    known, values = map(np.concatenate, zip(*parts, ([np.iinfo(np.int64).max], [0]), strict=True))
    order = np.argsort(known, kind="stable")
    found = order[np.searchsorted(known, rows, sorter=order)]
    return np.where(known[found] == rows, values[found], 0)


def _uncovered(starts: Array, ends: Array, cover: Spans) -> Array:
    """Of each interval, in order of start. Time in which several are open goes to the earliest."""
    starts[1:] = np.clip(np.maximum.accumulate(ends)[:-1], starts[1:], ends[1:])
    uncovered: Array = ends - starts - cover.within(starts, ends)
    return uncovered
