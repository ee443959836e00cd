"""transfers."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from profsweep.analysis.arrays.grouping import NS_PER_MS, ratio, totals
from profsweep.analysis.rank.activity import Activity, exposed_ns
from profsweep.analysis.rank.model import Rank
from profsweep.analysis.tables import Frames, added
from profsweep.trace.model import WorkKind


def of_rank(rank: Rank, activities: Sequence[Activity]) -> Frames:
    rows = np.flatnonzero(rank.in_window & ~rank.kernel & (rank.work.kind != WorkKind.GRAPH))
    size, time = rank.work.bytes[rows], rank.duration_ns[rows] / NS_PER_MS
    exposed = exposed_ns(activities, rows)
    table = totals(
        {"name": rank.work.name[rows]},
        total_ms=time,
        exposed_ms=exposed / NS_PER_MS,
        bytes=np.maximum(size, 0),
        sized_ms=time * (size >= 0),
        sized=size >= 0,
    )
    return {"transfers": pd.DataFrame(table | {"name": rank.names[table["name"]]})}


def of_run(frames: Frames) -> Frames:
    table = added(frames["transfers"], ["name"], ["total_ms"])
    table.insert(1, "kind", pd.Series([_kind(name) for name in table["name"]], dtype=object))
    table.insert(2, "host_memory", pd.Series([_host_memory(name) for name in table["name"]], dtype=object))
    table["gb_per_s"] = ratio(table["bytes"], table.pop("sized_ms") * NS_PER_MS, 1)
    table["bytes"] = table["bytes"].where(table.pop("sized") > 0).astype("Int64")
    return {"transfers": table}


def _kind(name: str) -> str:
    if name.startswith("Memset"):
        return "memset"
    # An array is device memory.
    return found[0].replace("A", "D") if (found := re.search(r"\b[HDAP]to[HDAP]\b", name)) else "other"


def _host_memory(name: str) -> str:
    return next((kind for kind in ("pageable", "pinned", "managed") if kind in name.lower()), "")
