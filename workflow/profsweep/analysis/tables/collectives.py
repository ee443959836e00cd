"""collectives and ranks: who waits for whom.

A collective ends on all its ranks at about the same time, so the rank on which it is shortest came last, and what it
takes longer on the others is waiting. Only durations are compared, never the clocks of different nodes.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from profsweep.analysis import knowledge
from profsweep.analysis.arrays.grouping import NS_PER_MS
from profsweep.analysis.rank.activity import Activity, exposed_ns
from profsweep.analysis.rank.model import Rank
from profsweep.analysis.tables import Frames, added
from profsweep.trace.model import UNKNOWN, Array, RangeKind

_KINDS = {
    "all_reduce": "all_?reduce",
    "all_gather": "all_?gather",
    "reduce_scatter": "reduce_?scatter",
    "all_to_all": "all_?to_?all",
    "send_recv": "send|recv",
    "broadcast": "broadcast|bcast",
    "barrier": "barrier",
    "reduce": "reduce",
}


def of_rank(rank: Rank, activities: Sequence[Activity]) -> Frames:
    return {"collective_calls": pd.concat([_on_gpu(rank, activities), _on_host(rank)], ignore_index=True)}


def _on_gpu(rank: Rank, activities: Sequence[Activity]) -> pd.DataFrame:
    rows = np.flatnonzero(rank.communication & rank.in_window)
    exposed = exposed_ns(activities, rows)
    # Ranks issue collectives in the same order, whatever order their streams run them in.
    order = np.argsort(rank.launches.start_ns[rows], kind="stable")
    rows, exposed = rows[order], exposed[order]
    work = rank.work[rows]
    label = np.where(work.collective == UNKNOWN, work.name, work.collective)
    return _calls(
        name=rank.names.map(label, _kind),
        where="gpu",
        group=rank.names.map(work.collective, lambda text: text.partition("|")[2]),
        device=work.device,
        step=rank.step[rows],
        total_ms=rank.duration_ns[rows] / NS_PER_MS,
        exposed_ms=exposed / NS_PER_MS,
        bytes=np.where(work.bytes >= 0, work.bytes, np.nan),
    )


def _on_host(rank: Rank) -> pd.DataFrame:
    ranges = rank.trace.ranges[rank.trace.ranges.kind == RangeKind.USER]
    ranges = ranges[rank.on_host_window(ranges.start_ns)]
    for pattern in knowledge.patterns("host", "host_collectives").values():
        if len(found := ranges[rank.names.where(ranges.name, pattern.search)]):
            break
    found = found[np.lexsort((found.end_ns, found.start_ns))]
    return _calls(
        name=rank.names.map(found.name, _kind),
        where="host",
        group="",
        device=UNKNOWN,
        step=rank.steps.at(found.start_ns, host=True) if rank.steps else UNKNOWN,
        total_ms=(found.end_ns - found.start_ns) / NS_PER_MS,
        exposed_ms=np.nan,
        bytes=np.nan,
    )


def _calls(**columns: Array | float | str) -> pd.DataFrame:
    return pd.DataFrame(columns).astype({"device": int, "step": int})


def _kind(name: str) -> str:
    function = re.split(r"[|(<]", name, maxsplit=1)[0]
    return next((kind for kind, pattern in _KINDS.items() if re.search(pattern, function, re.IGNORECASE)), function)


def of_run(frames: Frames) -> Frames:
    calls = frames["collective_calls"]
    calls = calls.assign(calls=1, wait_ms=_waits(calls))
    calls["matched_ms"] = calls["total_ms"].where(calls["wait_ms"].notna())
    columns = ["rank", "name", "where", "calls", "total_ms", "exposed_ms", "wait_ms", "bytes"]
    collectives = added(calls[columns], columns[:3], ["total_ms"]).astype({"bytes": "Int64"})

    # A GPU job also has a few collectives on the host, for barriers and logging. They say nothing of its pace.
    on_gpu = calls["where"] == "gpu"
    pacing = (calls[on_gpu] if on_gpu.any() else calls).groupby("rank")
    summed = pacing[["calls", "total_ms", "wait_ms", "matched_ms"]].sum(min_count=1)
    summed = summed.rename(columns={"calls": "collectives", "total_ms": "comm_ms"})
    ranks = frames["ranks"].join(_paces(frames), on="rank").join(summed, on="rank")
    ranks["straggler"] = False
    if (ranks["wait_ms"] > 0).any():
        ranks.loc[ranks["wait_ms"].idxmin(), "straggler"] = True
    return {
        "collectives": collectives.sort_values("rank", kind="stable", ignore_index=True),
        "ranks": ranks.astype({"collectives": "Int64", "steps": "Int64"}),
    }


def _waits(calls: pd.DataFrame) -> "pd.Series[float]":
    """NaN for a call that has no match: the same place among the same number of its kind, in one step and group."""
    series = ["where", "name", "group", "step"]
    own = calls.groupby([*series, "rank", "device"])
    numbered = calls.assign(place=own.cumcount(), among=own["total_ms"].transform("size"))
    matches = numbered.groupby([*series, "among", "place"])
    return (calls["total_ms"] - matches["total_ms"].transform("min")).where(matches["rank"].transform("nunique") > 1)


def _paces(frames: Frames) -> pd.DataFrame:
    steps = frames["steps"][frames["steps"]["selected"]].groupby("rank")["step_ms"]
    devices = frames["devices"]
    times = devices[["rank", "kernel_ms"]].assign(
        compute_ms=devices["compute_pct"] * devices["window_ms"] / 100,
        data_wait_ms=devices["data_wait_pct"] * devices["window_ms"] / 100,
    )
    paces = times.groupby("rank").sum(min_count=1)
    paces.insert(0, "step_ms", steps.median())
    paces.insert(0, "steps", steps.size())
    return paces
