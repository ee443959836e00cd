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
from profsweep.probe.cores import quota

_FIELD = re.compile(r"^(\w+):\s+(\d+)", re.M)
# Counting shared pages walks every page table, so it is done no oftener than this, and with this share of a core.
_COUNT_SECONDS, _COUNTING = 0.5, 0.02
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
    quota_periods: int | None
    throttled_periods: int | None
    """Of its cgroup, if that has a quota of processor time."""


class _Status(NamedTuple):
    anonymous_mb: float
    resident_mb: float
    highest_mb: float


class _Count(NamedTuple):
    """Of the pages of all processes, each once."""

    own_mb: float
    files_mb: float
    anonymous_mb: dict[int, float]
    """What each process had then, shared or not."""


class HostUse:
    def __init__(self) -> None:
        self.held_files: set[str] = set()
        """Those that a process was seen to have open."""
        self.read_mb = 0.0
        self._quota = quota()
        self._tick = os.sysconf("SC_CLK_TCK")
        self._cpu_ticks, self._wait_s = 0, 0.0
        self._waits: dict[int, float] = {}
        self._statuses: dict[int, _Status] = {}
        self._count: _Count | None = None
        self._memory_mb = self._next_count = 0.0

    def sample(self, tree: Sequence[Process], is_last: bool = False) -> Use:
        self._cpu_ticks = max(self._cpu_ticks, sum(process.cpu_ticks for process in tree))
        self.read_mb = max(self.read_mb, sum(_fields(process, "io").get("read_bytes", 0) for process in tree) / 2**20)
        waits = {process.pid: int([*process.read("schedstat").split(), "0", "0"][1]) / 1e9 for process in tree}
        self._wait_s += max(0, *(wait - self._waits.get(pid, wait) for pid, wait in waits.items()))
        self._waits = waits
        if is_last or time.monotonic() >= self._next_count:
            self._count_pages(tree)
        cores = _cores_of(tree[0].pid)
        busy_s = _busy_ticks(cores) / self._tick
        periods = self._quota.periods() if self._quota else (None, None)
        cpu_s = self._cpu_ticks / self._tick
        return Use(cpu_s, *self._memory(tree), self.read_mb, self._wait_s, busy_s, min(cores), *periods)

    def _count_pages(self, tree: Sequence[Process]) -> None:
        began = time.thread_time()
        rollups = {process.pid: rollup for process in tree if "Pss" in (rollup := _fields(process, "smaps_rollup"))}
        if rollups:
            whole, files, mapped_shared = (
                sum(rollup.get(name, 0) for rollup in rollups.values()) / 1024
                for name in ("Pss", "Pss_File", "Pss_Shmem")
            )
            # A batch on its way from a worker is in shared memory that no process has mapped.
            own = whole - files + max(self._look_at_descriptors(tree) - mapped_shared, 0)
            anonymous = {pid: rollup["Anonymous"] / 1024 for pid, rollup in rollups.items()}
            self._count = _Count(own, min(files, _LIBRARIES_MB), anonymous)
        self._next_count = time.monotonic() + max(_COUNT_SECONDS, (time.thread_time() - began) / _COUNTING)

    def _memory(self, tree: Sequence[Process]) -> tuple[float | None, float | None, float | None]:
        """The three fields of `Use`: the last count, and what each process has allocated or freed since."""
        count, earlier, before_mb = self._count, self._statuses, self._memory_mb
        if count is None:
            return None, None, None
        self._statuses = {process.pid: status for process in tree if (status := _status(process))}
        changes = (
            one.anonymous_mb - count.anonymous_mb.get(pid, one.anonymous_mb) for pid, one in self._statuses.items()
        )
        own_mb = max(count.own_mb + sum(changes), 0)
        now_mb = self._memory_mb = own_mb + count.files_mb
        peaks = [now_mb]
        for pid, status in self._statuses.items():
            if pid not in earlier:
                peaks.append(now_mb - status.resident_mb + status.highest_mb)
            elif status.highest_mb > earlier[pid].highest_mb:  # the kernel has noted a peak between two samples
                peaks.append(min(now_mb - status.resident_mb, before_mb - earlier[pid].resident_mb) + status.highest_mb)
        return now_mb, own_mb, max(peaks)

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


def _status(process: Process) -> _Status | None:
    fields = _fields(process, "status")
    return _Status(*(fields[name] / 1024 for name in ("RssAnon", "VmRSS", "VmHWM"))) if "RssAnon" in fields else None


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
