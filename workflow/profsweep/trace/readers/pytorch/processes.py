"""Parts a PyTorch trace that was merged from several processes.

Its GPU events name no process. Ranks reuse correlation ids, and nodes reuse device numbers too.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from profsweep.results.notices import notice
from profsweep.trace.model import Array, Calls, Interner, RangeKind, Ranges, Trace, Work
from profsweep.trace.naming import STEP_PREFIXES, named_rank
from profsweep.trace.readers.pytorch.events import CALLS, WORK
from profsweep.trace.readers.pytorch.format import Event
from profsweep.trace.readers.pytorch.json_stream import EventStream

# The clocks of the host and the GPU agree only to within some microseconds.
_CLOCK_SLACK_NS = 10_000


def split_merged(trace: Trace, process_of_thread: Sequence[str], path: Path) -> list[Trace]:
    labels = Interner[str]()
    process = labels.numbers(process_of_thread)
    ranges, calls, pids = trace.ranges, trace.calls, list(labels)
    # A rank calls the GPU or marks steps. Python frames and helpers such as loader workers do neither.
    markers = [number for number, name in enumerate(trace.names) if name.startswith(STEP_PREFIXES)]
    steps = ranges[np.isin(ranges.name, markers) & (ranges.kind != RangeKind.FRAME)]
    if _begin_twice(steps):
        trace.warnings.append(notice("processes_share_pid"))
    ranks = np.unique(process[np.union1d(np.flatnonzero(np.bincount(calls.thread)), steps.thread).astype(int)])
    if len(ranks) < 2:
        trace.process = pids[ranks[0]] if len(ranks) else ", ".join(sorted(pids))
        return [trace]

    own_calls = [calls[process[calls.thread] == rank] for rank in ranks]
    owner = _owners(trace, own_calls, path) if len(trace.work) else np.empty(0, int)
    parts = []
    for index, rank in enumerate(ranks):
        work = trace.work[owner == index]
        parts.append(
            replace(
                trace,
                rank=named_rank(pids[rank]),
                process=pids[rank],
                work=work,
                calls=own_calls[index],
                ranges=ranges[process[ranges.thread] == rank],
                memory=trace.memory[np.isin(trace.memory.device, work.device)],
                warnings=list(trace.warnings),
            )
        )
    return parts


def _begin_twice(steps: Ranges) -> bool:
    distinct = pd.DataFrame({"name": steps.name, "thread": steps.thread, "start": steps.start_ns}).drop_duplicates()
    return bool(distinct.duplicated(["name", "thread"]).any())


def _owners(trace: Trace, own_calls: list[Calls], path: Path) -> Array:
    """A lane of work goes to the process whose calls came before it and have not launched another lane."""
    work = trace.work
    delays = np.array([_delays(own, work) for own in own_calls])
    explained = np.isfinite(delays)
    lanes, in_blocks = _lanes(trace, path)
    # The order of a file that has one process after another is better evidence than clocks, which drift.
    enough = 0.5 if in_blocks else 1

    def likeliest(counts: Array) -> Array:
        return np.flatnonzero(counts >= enough * counts.max())

    owner, guessed = np.zeros(len(work), int), False
    spent = [np.empty(0, np.int64) for _ in own_calls]
    for rows in sorted(lanes, key=lambda rows: 0 if in_blocks else len(likeliest(explained[:, rows].sum(axis=1)))):
        free = explained[:, rows] & ~np.array([np.isin(work.correlation[rows], ids) for ids in spent])
        choices = likeliest((free if free.any() else explained[:, rows]).sum(axis=1))
        guessed |= len(choices) > 1
        # Processes may share a GPU.
        strays = ~explained[choices[0], rows] & free.any(axis=0) & (not in_blocks)
        owner[rows] = np.where(strays, np.where(free, delays[:, rows], np.inf).argmin(axis=0), choices[0])
        for index in np.unique(owner[rows]):
            spent[index] = np.r_[spent[index], work.correlation[rows[owner[rows] == index]]]
    if guessed:
        trace.warnings.append(notice("correlation_ids_collide", processes=len(own_calls)))
    return owner


def _lanes(trace: Trace, path: Path) -> tuple[list[Array], bool]:
    """Rows of work that seem to be one process's on one GPU, and whether the file has one process after another.

    Merged files are rare, so their order is found by reading them again rather than kept for every file.
    """
    work, blocks = trace.work, [""]
    places: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    pids = Interner[int | str]()
    for events in EventStream(path, Event):
        for event in events:
            if (category := event.cat.lower()) in WORK and event.ph == "X":
                places[WORK[category]].append((len(blocks), pids[event.pid]))
            elif category in (*CALLS, "cpu_op", "operator") and str(event.pid) != blocks[-1]:
                blocks.append(str(event.pid))
    place = np.zeros((len(work), 2), int)
    for kind, found in places.items():
        if len(found) == np.count_nonzero(work.kind == kind):
            place[work.kind == kind] = found
    in_blocks = len(set(blocks)) == len(blocks) and len(np.unique(place[:, 0])) > 1
    keys = pd.DataFrame({"block": place[:, 0], "pid": place[:, 1], "device": work.device, "id": work.correlation})
    if not in_blocks:
        # Only a graph launch starts several kernels, so any other id that comes again is another process's.
        launches = [number for number, name in enumerate(trace.names) if "GraphLaunch" in name]
        single = np.isin(work.correlation, trace.calls.correlation[~np.isin(trace.calls.name, launches)])
        keys["block"] = keys.groupby(["pid", "device", "id"]).cumcount() * single
    return [rows.index.to_numpy() for _, rows in keys.groupby(["block", "pid", "device"])], in_blocks


def _delays(calls: Calls, work: Work) -> Array:
    """How long after the call with its id each piece of work began; infinite if no such call came before it."""
    first = pd.Series(calls.start_ns).groupby(calls.correlation).min()
    if not len(first):
        return np.full(len(work), np.inf, np.float32)
    found = first.index.get_indexer(pd.Index(work.correlation))
    delays = work.start_ns - first.to_numpy()[found]
    return np.where((found >= 0) & (delays >= -_CLOCK_SLACK_NS), np.abs(delays), np.inf).astype(np.float32)
