"""What a rank's processes use of their node: processor time, the wait for a core, memory, and reads from storage."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from profsweep.capture.processes import Process

_FIELD = re.compile(r"^(\w+):\s+(\d+)", re.M)
# Counting shared pages walks every page table, so it is done no oftener than this, and in this share of the time.
_WALK_SECONDS, _WALKING = 0.3, 0.01
# Mapped files count up to what libraries can take. More is a data set, whose pages Linux drops when memory is short.
_LIBRARIES_MB = 1024


class Use(NamedTuple):
    """Seconds and reads are running totals."""

    cpu_s: float
    memory_mb: float | None
    """Each page counts once, however many processes share it."""
    own_memory_mb: float | None
    """Without mapped files."""
    peak_memory_mb: float | None
    """The most since the sample before."""
    read_mb: float
    """From storage, and not from the page cache."""
    core_wait_s: float
    """In each interval, the longest that one of the processes was ready to run and had no core."""
    cores_busy_s: float
    """Of the cores that the rank may use, with anybody's work."""
    first_core: int


class _Resident(NamedTuple):
    now_mb: float
    highest_mb: float


class HostUse:
    def __init__(self) -> None:
        self.held_files: set[str] = set()
        """Those that a process was seen to have open."""
        self.read_mb = 0.0
        self._tick = os.sysconf("SC_CLK_TCK")
        self._cpu_ticks, self._wait_s = 0, 0.0
        self._waits: dict[int, float] = {}
        self._resident: dict[int, _Resident] = {}
        self._memory: tuple[float | None, float | None] = (None, None)
        self._next_walk = 0.0

    def sample(self, tree: Sequence[Process], is_last: bool = False) -> Use:
        self._cpu_ticks = max(self._cpu_ticks, sum(process.cpu_ticks for process in tree))
        self.read_mb = max(self.read_mb, sum(_fields(process, "io").get("read_bytes", 0) for process in tree) / 2**20)
        waits = {process.pid: int([*process.read("schedstat").split(), "0", "0"][1]) / 1e9 for process in tree}
        self._wait_s += max(0, *(wait - self._waits.get(pid, wait) for pid, wait in waits.items()))
        self._waits = waits
        peak = self._memory[0]
        if is_last or time.monotonic() >= self._next_walk:
            peak = self._walk(tree)
        cores = _cores_of(tree[0].pid)
        busy_s = _busy_ticks(cores) / self._tick
        return Use(self._cpu_ticks / self._tick, *self._memory, peak, self.read_mb, self._wait_s, busy_s, min(cores))

    def _walk(self, tree: Sequence[Process]) -> float | None:
        """Counts the memory, and gives its peak since the last count."""
        began = time.monotonic()
        rollups = {process: rollup for process in tree if "Pss" in (rollup := _fields(process, "smaps_rollup"))}
        if not rollups:
            return self._memory[0]
        whole, files, mapped_shared = (
            sum(rollup.get(name, 0) for rollup in rollups.values()) / 1024 for name in ("Pss", "Pss_File", "Pss_Shmem")
        )
        # A batch on its way from a worker is in shared memory that no process has mapped.
        own = whole - files + max(self._look_at_descriptors(tree) - mapped_shared, 0)
        before, now = self._memory[0], own + min(files, _LIBRARIES_MB)
        self._memory = now, own

        earlier, self._resident = self._resident, {one.pid: _resident(one, rollup) for one, rollup in rollups.items()}
        peaks = [now]
        for pid, resident in self._resident.items():
            if before is None or pid not in earlier:
                peaks.append(now + resident.highest_mb - resident.now_mb)
            elif resident.highest_mb > earlier[pid].highest_mb:  # the kernel has noted a peak between two counts
                peaks.append(min(now - resident.now_mb, before - earlier[pid].now_mb) + resident.highest_mb)
        self._next_walk = began + max(_WALK_SECONDS, (time.monotonic() - began) / _WALKING)
        return max(peaks)

    def _look_at_descriptors(self, tree: Sequence[Process]) -> float:
        """Notes the files that are open, and gives the size of the shared memory among them."""
        shared = {}
        for process in tree:
            with suppress(OSError):
                for entry in os.scandir(f"/proc/{process.pid}/fd"):
                    with suppress(OSError):
                        target = os.readlink(entry)
                        if target.startswith(("/dev/shm/", "/memfd:")):
                            status = os.stat(entry)
                            shared[status.st_ino] = status.st_blocks / 2048
                        elif target.startswith("/"):
                            self.held_files.add(target)
        return sum(shared.values())


def _fields(process: Process, file: str) -> dict[str, int]:
    return {name: int(value) for name, value in _FIELD.findall(process.read(file))}


def _resident(process: Process, rollup: dict[str, int]) -> _Resident:
    return _Resident(rollup["Rss"] / 1024, _fields(process, "status").get("VmHWM", 0) / 1024)


def _cores_of(pid: int) -> set[int]:
    try:
        return os.sched_getaffinity(pid)
    except OSError:
        return os.sched_getaffinity(0)


def _busy_ticks(cores: set[int]) -> int:
    names, ticks = {f"cpu{core}" for core in cores}, 0
    for line in Path("/proc/stat").read_text().partition("\nintr")[0].splitlines():
        name, *counts = line.split()
        if name in names:  # all but idle and waiting for a disk
            ticks += sum(map(int, [*counts[:3], *counts[5:8]]))
    return ticks
