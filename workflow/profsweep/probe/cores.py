"""The cores that this process may use: by its binding, and by its cgroup's quota."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import NamedTuple


class Quota(NamedTuple):
    cores: float
    folder: str

    def periods(self) -> tuple[int, int]:
        """So far: those in which the cgroup ran, and those in which it was stopped for having used up its time."""
        words = _words(self.folder, "cpu.stat")
        counts = dict(zip(words[::2], words[1::2]))
        return int(counts.get("nr_periods", 0)), int(counts.get("nr_throttled", 0))


def usable() -> int:
    bound, limit = len(os.sched_getaffinity(0)), quota()
    return max(min(bound, round(limit.cores)), 1) if limit else bound


def quota(root: str = "/") -> Quota | None:
    """The tightest of this process's cgroup and those above it, in either version of cgroups."""
    found = []
    for line in _words(root, "proc/self/cgroup"):
        _, controllers, path = [*line.split(":", 2), "", ""][:3]
        if controllers and "cpu" not in controllers.split(","):
            continue
        parts = path.strip("/").split("/")
        for depth in range(len(parts) + 1):
            folder = os.path.join(root, "sys/fs/cgroup", "cpu" if controllers else "", *parts[:depth])
            limit = _words(folder, "cpu.max") or _words(folder, "cpu.cfs_quota_us") + _words(
                folder, "cpu.cfs_period_us"
            )
            if len(limit) == 2 and limit[0].isdigit():
                found.append(Quota(int(limit[0]) / int(limit[1]), folder))
    return min(found, default=None)


def _words(folder: str, name: str) -> list[str]:
    with suppress(OSError), open(os.path.join(folder, name), errors="replace") as file:
        return file.read().split()
    return []
