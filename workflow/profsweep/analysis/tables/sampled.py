"""memory and counters."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from profsweep.analysis import knowledge
from profsweep.analysis.arrays.grouping import BYTES_PER_MB, NS_PER_MS, group, sums
from profsweep.analysis.rank.activity import Activity
from profsweep.analysis.rank.model import Rank
from profsweep.analysis.tables import Frames

MEMORY_POINTS = 400


def of_rank(rank: Rank, activities: Sequence[Activity]) -> Frames:
    return {"memory": _memory(rank), "counters": _counters(rank)}


def _memory(rank: Rank) -> pd.DataFrame:
    memory = rank.trace.memory
    memory = memory[(memory.time_ns >= rank.host_bounds_ns[0]) & (memory.time_ns <= rank.host_bounds_ns[1])]
    memory = memory[np.lexsort((memory.allocated_bytes, memory.time_ns, memory.device))]
    kept = np.zeros(len(memory), bool)
    level = np.where(memory.allocated_bytes >= 0, memory.allocated_bytes, memory.reserved_bytes)
    for device in np.unique(memory.device):
        # The highest and lowest of each stretch, so that the curve keeps its peaks.
        rows = np.flatnonzero(memory.device == device)
        for stretch in np.array_split(rows, min(len(rows), MEMORY_POINTS // 2)):
            kept[stretch[[level[stretch].argmin(), level[stretch].argmax()]]] = True
    memory = memory[kept]
    origin = min(rank.bounds_ns[0], int(memory.time_ns.min(initial=rank.bounds_ns[0])))
    return pd.DataFrame(
        {
            "device": memory.device,
            "time_ms": (memory.time_ns - origin) / NS_PER_MS,
            "allocated_mb": np.where(memory.allocated_bytes >= 0, memory.allocated_bytes / BYTES_PER_MB, np.nan),
            "reserved_mb": np.where(memory.reserved_bytes >= 0, memory.reserved_bytes / BYTES_PER_MB, np.nan),
        }
    )


def _counters(rank: Rank) -> pd.DataFrame:
    counters = rank.trace.counters
    inside = np.zeros(len(counters), bool)
    for device in rank.devices if len(counters) else ():
        start, end = rank.bounds_of(device)
        inside |= (counters.device == device) & (counters.time_ns >= start) & (counters.time_ns <= end)
    counters = counters[inside]
    codes, sample = group(counters.device, counters.name)
    samples, highest = np.bincount(codes), np.full(len(sample), -np.inf, np.float32)
    np.maximum.at(highest, codes, counters.value)
    table = {
        "device": counters.device[sample],
        "name": rank.names[counters.name[sample]],
        "mean": sums(codes, counters.value, len(sample)) / samples,
        "max": highest.astype(float),
        "samples": samples,
        "unit": rank.names.map(
            counters.name[sample], lambda name: knowledge.first_match("gpus", "counter_units", name)
        ),
    }
    return pd.DataFrame(table).sort_values(["device", "name"])


def of_run(frames: Frames) -> Frames:
    return {name: frames[name] for name in ("memory", "counters")}
