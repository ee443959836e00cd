"""course.csv: the step, the wait for data, the memory and the GPUs' use over the whole job."""

import numpy as np
import pandas as pd

from profsweep.analysis.watched.leaks import memory_by_host
from profsweep.analysis.watched.story import Start, Story
from profsweep.probe.watching.protocol import GPU_COLUMNS
from profsweep.results import columns
from profsweep.trace.model import Array

_MOST_ROWS = 1000


def course_of(story: Story) -> pd.DataFrame:
    shortest_s = story.seconds / _MOST_ROWS
    parts = [_of_start(story, start, shortest_s).assign(start=number) for number, start in enumerate(story.starts, 1)]
    names = list(columns.of("course"))
    return pd.concat(parts, ignore_index=True)[names].round(3) if parts else pd.DataFrame(columns=names)


def _of_start(story: Story, start: Start, shortest_s: float) -> pd.DataFrame:
    """A row ends with one of rank 0's. The other nodes write at other times, so their running totals are read off."""
    leader = start.leader
    slots = (leader.unix - leader.unix[0]) // (shortest_s or 1)
    ends = leader.unix[np.r_[np.diff(slots) > 0, True]]

    def in_rows(unix: Array, values: Array) -> Array:
        return np.asarray(np.diff(np.interp(ends, unix, np.cumsum(values), left=0), prepend=0))

    def mean(unix: Array, totals: Array, counts: Array) -> Array:
        counted = in_rows(unix, counts)
        return np.asarray(in_rows(unix, totals) / np.where(counted > 0, counted, np.nan))

    def of_gpus(column: str) -> pd.DataFrame:
        own = [one for one in story.gpus if one.header.job == leader.header.job]
        series = [(one.unix, one.figures[:, GPU_COLUMNS.index(column)]) for one in own]
        return pd.DataFrame(
            [mean(unix, np.nan_to_num(values), np.isfinite(values)) for unix, values in series], columns=ends
        )

    step_ms = mean(leader.unix, leader["step_ms"], leader["steps"])
    waits = np.fmax.reduce([mean(rank.unix, rank["data_ms"], rank["steps"]) for rank in start.ranks])
    return pd.DataFrame(
        {
            "elapsed_s": story.elapsed(ends),
            "steps": in_rows(leader.unix, leader["steps"]).round().astype(int),
            "step_ms_mean": step_ms,
            "data_wait_ms": np.minimum(waits, step_ms),
            "node_memory_mb": np.fmax.reduce(list(memory_by_host(start, ends, "memory_mb").values())),
            "gpu_use_pct": of_gpus("util_pct").mean().to_numpy(float),
            "gpu_used_mb": of_gpus("memory_mb").max().to_numpy(float),
        }
    )
