"""timeline: the events of a typical step of each rank, few enough to draw."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from profsweep.analysis.arrays.grouping import NS_PER_MS, group, slices
from profsweep.analysis.gpu.kernel_names import short_name
from profsweep.analysis.rank.activity import Activity, blocking_calls
from profsweep.analysis.rank.model import Rank
from profsweep.analysis.tables import Frames, collectives
from profsweep.analysis.tables.host import user_ranges
from profsweep.analysis.tables.operators import launcher_labels, launcher_names
from profsweep.trace.model import UNKNOWN, Array, Calls, Interner, Ranges, Work, WorkKind

MAX_ROWS = 3000
# Of the ranks after these only the straggler is kept. Any may turn out to be it, so each is drawn, but coarsely.
FIRST_RANKS, _COARSE_ROWS = 8, 300
_KINDS = ("phase", "range", "op", "call", "sync", "kernel", "tensor_core", "communication", "copy", "graph")
_PHASE, _RANGE, _OP, _CALL, _SYNC, _KERNEL, _TENSOR_CORE, _COMMUNICATION, _COPY, _GRAPH = range(len(_KINDS))


def of_rank(rank: Rank, activities: Sequence[Activity]) -> Frames:
    return {"timeline": _of_typical_step(rank, MAX_ROWS if rank.first or rank.number < FIRST_RANKS else _COARSE_ROWS)}


def of_run(frames: Frames) -> Frames:
    events, kept = frames["timeline"], list(frames["ranks"]["rank"])
    if len(kept) > FIRST_RANKS:
        kept = [*kept[:FIRST_RANKS], *collectives.of_run(frames)["ranks"].query("straggler")["rank"]]
    return {"timeline": events[events["rank"].isin(kept)].reset_index(drop=True)}


def _of_typical_step(rank: Rank, most: int) -> pd.DataFrame:
    step, (start, end) = None, rank.bounds_ns
    if rank.steps:
        counted = np.flatnonzero(rank.steps.selected)
        lengths = np.diff(rank.steps.edges_ns)[counted]
        step = int(counted[np.argsort(lengths, kind="stable")[(len(counted) - 1) // 2]])
        start, end = rank.steps.edges_ns[step : step + 2].tolist()

    events = _Events(rank, start, end, most)
    columns, cell = events.columns(), events.cell
    columns = _merged(columns, cell) if len(columns["lane"]) > most else columns
    while len(columns["lane"]) > most and cell <= end - start:
        cell *= 2
        columns = _merged(columns, cell)
    order = np.lexsort((-columns["end"], columns["start"], columns["lane"]))[:most]
    columns = {name: values[order] for name, values in columns.items()}

    names = np.append(rank.names.all[:-1], list(rank.phase_spans))[columns["name"]]
    on_gpu = np.isin(columns["kind"], (_KERNEL, _TENSOR_CORE, _COMMUNICATION))
    names[on_gpu] = [short_name(name) for name in names[on_gpu]]
    table = {
        "step": pd.array([step] * len(order), "Int64"),
        "lane": np.array(list(events.lanes), object)[columns["lane"]],
        "kind": np.array(_KINDS, object)[columns["kind"]],
        "name": names,
        "start_ms": columns["start"] / NS_PER_MS,
        "duration_ms": (columns["end"] - columns["start"]) / NS_PER_MS,
        "events": columns["events"],
        "thread": pd.arrays.IntegerArray(columns["thread"].astype(np.int64), columns["thread"] == UNKNOWN),
        "op": np.where(columns["kind"] >= _KERNEL, launcher_labels(rank, columns["op"]), ""),
    }
    return pd.DataFrame(table)


class _Events:
    def __init__(self, rank: Rank, start: int, end: int, most: int) -> None:
        self.start, self.end, self.most = start, end, most
        self.cell = max((end - start) // (4 * most), 1)
        self.lanes: Interner[str] = Interner()
        self.parts: list[dict[str, Array]] = []

        for number, spans in enumerate(rank.phase_spans.values(), len(rank.trace.names)):
            self.add("phases", _PHASE, Ranges.of(start_ns=spans.starts, end_ns=spans.ends, name=number))
        ranges = user_ranges(rank)
        ranges = ranges[~rank.names.where(ranges.name, lambda name: name.startswith("profsweep:"))]
        self.add("ranges", _RANGE, ranges, ranges.thread)
        outermost = rank.operators.ranges[rank.operators.parent == UNKNOWN]
        for thread in (with_operators := np.unique(outermost.thread)):
            self.add(f"thread {thread}", _OP, outermost[outermost.thread == thread], thread)
        # A thread without operators shows its calls to the GPU instead.
        calls = rank.calls[: int(np.searchsorted(rank.calls.start_ns, end))]
        for rows in slices(len(calls)):
            threads = calls.thread[rows]
            for thread in np.setdiff1d(pd.unique(threads[calls.end_ns[rows] > start]), with_operators):
                self.add(f"thread {thread}", _CALL, calls[rows][threads == thread], thread)
        blocking = blocking_calls(rank)
        self.add("sync", _SYNC, blocking, blocking.thread)

        for rows in slices(len(rank.work)):
            self._add_work(rank, rows)

    def _add_work(self, rank: Rank, rows: slice) -> None:
        work = rank.work[rows]
        if not (shown := (work.end_ns > self.start) & (work.start_ns < self.end)).any():
            return
        kinds = np.select(
            [rank.communication[rows], rank.tensor_core[rows], rank.kernel[rows], work.kind == WorkKind.GRAPH],
            np.array([_COMMUNICATION, _TENSOR_CORE, _KERNEL, _GRAPH], np.int8),
            np.int8(_COPY),
        )[shown]
        work, ops = work[shown], launcher_names(rank, rows.start + np.flatnonzero(shown))
        codes, sample = group(work.device, work.stream)
        for code in np.lexsort((work.stream[sample], work.device[sample])):
            own = work[codes == code]
            self.add(f"GPU {own.device[0]} stream {own.stream[0]}", kinds[codes == code], own, op=ops[codes == code])

    def add(
        self,
        lane: str,
        kind: int | Array,
        rows: Ranges | Calls | Work,
        thread: int | Array = UNKNOWN,
        op: int | Array = UNKNOWN,
    ) -> None:
        shown = (rows.end_ns > self.start) & (rows.start_ns < self.end)
        if count := int(shown.sum()):
            part = {
                "lane": np.full(count, self.lanes[lane], np.int32),
                "kind": np.broadcast_to(np.asarray(kind, np.int8), len(shown))[shown],
                "thread": np.broadcast_to(thread, len(shown))[shown],
                "op": np.broadcast_to(op, len(shown))[shown],
                "name": rows.name[shown],
                "start": np.maximum(rows.start_ns[shown] - self.start, 0),
                "end": np.minimum(rows.end_ns[shown], self.end) - self.start,
                "events": np.ones(count, np.int32),
            }
            self.parts.append(_merged(part, self.cell) if count > self.most else part)

    def columns(self) -> dict[str, Array]:
        names = ("lane", "kind", "thread", "op", "name", "start", "end", "events")
        return {
            name: np.concatenate([np.empty(0, np.int8), *(part.pop(name) for part in self.parts)]) for name in names
        }


def _merged(columns: dict[str, Array], cell: int) -> dict[str, Array]:
    """Events shorter than a cell of time join the others of their lane and kind there, under the longest one's name."""
    length = columns["end"] - columns["start"]
    place = np.where(length < cell, columns["start"] // cell, -1 - np.arange(len(length)))
    codes, sample = group(columns["lane"], columns["kind"], columns["thread"], place)
    merged = {name: values[sample] for name, values in columns.items()}
    np.minimum.at(merged["start"], codes, columns["start"])
    np.maximum.at(merged["end"], codes, columns["end"])
    longest = np.zeros(len(sample), np.int64)
    np.maximum.at(longest, codes, length)
    leads = length == longest[codes]
    for name in ("name", "op"):
        merged[name][codes[leads]] = columns[name][leads]
    return merged | {"events": np.bincount(codes, columns["events"]).astype(np.int32)}
