"""What a rank takes of its host: memory, with its workers, and the cores' time."""

from __future__ import annotations

import os
import resource
import sys
from contextlib import suppress

from .link import Link


def workers_of(link: Link) -> list[int]:
    children = sys.modules["multiprocessing"].active_children() if "multiprocessing" in sys.modules else []
    return [child.pid for child in children if not link.is_rank(child.pid)]


def describe(link: Link) -> dict[str, float]:
    workers = [_memory_mb(pid) for pid in workers_of(link)]
    return {
        "host_mb": _memory_mb(os.getpid()) + sum(workers),
        "worker_mb": max(workers, default=0),
        "own_peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def core_times_s() -> tuple[float, float]:
    """What this process's threads have spent on a core, and waiting for one. 0 where Linux does not count that."""
    running = waiting = 0
    for thread in os.listdir("/proc/self/task"):
        with suppress(OSError), open(f"/proc/self/task/{thread}/schedstat") as file:
            on_core, delayed, _ = map(int, file.read().split())
            running, waiting = running + on_core, waiting + delayed
    return running / 1e9, waiting / 1e9


def _memory_mb(pid: int) -> float:
    """With its share of the pages that forked workers have in common. 0 if that is unknown."""
    with suppress(OSError), open(f"/proc/{pid}/smaps_rollup") as lines:
        return sum(int(line.split()[1]) / 1024 for line in lines if line.startswith("Pss:"))
    return 0
