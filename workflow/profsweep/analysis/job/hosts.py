"""What the samples of the ranks' processes say of whole nodes: their memory, their reads, and their neighbours."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from profsweep.trace.model import Array

Span = tuple[float, float]
"""In Unix time."""


class Contention(NamedTuple):
    """Shares of the time."""

    waiting: float
    """In which a process of the worst-off rank was ready to run, and had no core."""
    by_neighbours: float
    """The part of that which is owed to other jobs."""
    computing: float
    """In which a rank used at least one core."""
    throttled: float | None = None
    """Of the periods of a cgroup's quota, those in which it was used up. None without a quota."""


def slowdown_by(waiting: float) -> float:
    """By what share a program is slowed that waits for this share of the time."""
    return 1 / max(1 - waiting, 0.1) - 1


class Hosts:
    def __init__(self, frames: Mapping[int, pd.DataFrame]) -> None:
        """A frame for each rank. Those of captures that did not count shared pages once are left out."""
        self._frames = [frame for frame in frames.values() if "peak_memory_mb" in frame and len(frame) > 1]
        self._by_host: dict[str, list[pd.DataFrame]] = {}
        for frame in self._frames:
            self._by_host.setdefault(frame.host.iloc[0], []).append(frame)

    def peak_mb(self, ours: Span | None = None) -> float | None:
        """Of the fullest node, from the program's start on. What was allocated within `ours` is left out."""
        peaks = [0.0]
        for frames in self._by_host.values():
            times, levels = _summed(frames, "peak_memory_mb")
            if ours and len(times):
                before, after = np.interp(ours, *_summed(frames, "memory_mb"))
                later = levels[times > ours[1]] - max(after - before, 0)
                levels = np.r_[levels[times <= ours[0]], later]
            peaks.append(float(levels.max(initial=0)))
        return max(peaks) or None

    def own_memory(self) -> tuple[Array, Array, int]:
        """The times and megabytes of the node on which it ends highest, without mapped files, and that node's ranks."""
        series = [(*_summed(frames, "own_memory_mb"), len(frames)) for frames in self._by_host.values()]
        return max(series, key=lambda one: one[1][-1:].sum(), default=(np.empty(0), np.empty(0), 0))

    def read_mb(self, span: Span) -> float:
        """From storage, by all ranks."""
        return sum(_rise(frame, "read_mb", span) for frame in self._frames)

    def contention(self, span: Span) -> Contention | None:
        seconds, found = span[1] - span[0], []
        for frames in self._by_host.values() if seconds > 0 else ():
            used = [(frame.first_core.iloc[-1], _rise(frame, "cpu_s", span)) for frame in frames]
            for frame, (core, own_s) in zip(frames, used, strict=True):
                ours_s = sum(cpu_s for other, cpu_s in used if other == core)
                others = max(1 - ours_s / max(_rise(frame, "cores_busy_s", span), 1e-9), 0)
                waiting = min(_rise(frame, "core_wait_s", span) / seconds, 1)
                found.append((waiting, waiting * others, min(own_s / seconds, 1)))
        if not found:
            return None
        limited = [
            frame for frame in self._frames if "quota_periods" in frame and _rise(frame, "quota_periods", span) > 0
        ]
        throttled = (_rise(one, "throttled_periods", span) / _rise(one, "quota_periods", span) for one in limited)
        return Contention(*map(float, np.max(found, axis=0)))._replace(throttled=max(throttled, default=None))


def _rise(frame: pd.DataFrame, column: str, span: Span) -> float:
    return float(np.diff(np.interp(span, frame.time_unix, frame[column]))[0])


def _summed(frames: list[pd.DataFrame], column: str) -> tuple[Array, Array]:
    """Each rank's last value counts until its next sample."""
    known = [frame.dropna(subset=[column]) for frame in frames]
    times = np.unique(np.concatenate([frame.time_unix.to_numpy(float) for frame in known]))
    total = np.zeros(len(times))
    for frame in known:
        total += np.r_[0, frame[column].to_numpy(float)][np.searchsorted(frame.time_unix, times, side="right")]
    return times, total
