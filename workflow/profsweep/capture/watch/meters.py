"""What the recorder measures itself: each rank's memory and its wait for a core, and the node's GPUs."""

from __future__ import annotations

import os
from statistics import fmean
from typing import Any

from profsweep.capture import processes
from profsweep.capture.gpus import SLOWED, Gpu, Reading, open_gpus, visible_gpus
from profsweep.capture.host_use import HostUse, Use


def memory_limit_mb() -> float:
    """The job's `--mem`, or else all that the node has. Slurm is asked later for a limit that was set otherwise."""
    asked = os.environ.get("SLURM_MEM_PER_NODE", "")
    return (asked.isdigit() and int(asked)) or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**20


class HostMeter:
    def __init__(self) -> None:
        self._ranks: dict[int, tuple[HostUse, Use]] = {}

    def sample(self, pids: set[int]) -> dict[int, list[float]]:
        """The figures of OF_HOST, since the last time."""
        earlier, self._ranks = self._ranks, {}
        for pid, below in processes.below_each(pids).items():
            rank = processes.look_up(pid)
            if rank and rank.alive:
                meter = earlier[pid][0] if pid in earlier else HostUse()
                self._ranks[pid] = meter, meter.sample([rank, *below])
                meter.held_files.clear()
        spans = {pid: (earlier.get(pid, now)[1], now[1]) for pid, now in self._ranks.items()}
        figures = {}
        for pid, (then, now) in spans.items():
            ours_s = sum(
                last.cpu_s - first.cpu_s for first, last in spans.values() if last.first_core == now.first_core
            )
            others = max(1 - ours_s / max(now.cores_busy_s - then.cores_busy_s, 1e-9), 0)
            waited_ms = 1000 * (now.core_wait_s - then.core_wait_s)
            figures[pid] = [now.memory_mb or -1, now.own_memory_mb or -1, waited_ms, waited_ms * others]
        return figures


class GpuMeter:
    """Of the GPUs that any of the node's ranks was started with."""

    def __init__(self) -> None:
        self._tool: Any = None
        self._pids: set[int] = set()
        self._gpus: list[Gpu] = []
        self._samples: list[list[Reading]] = []

    def sample(self, pids: set[int]) -> None:
        try:
            if pids - self._pids:
                self._tool, self._pids, self._samples = self._tool or open_gpus()[0], pids, []
                self._gpus = sorted({gpu for pid in pids for gpu in visible_gpus(self._tool, _variables_of(pid))})
            if self._gpus:
                self._samples.append(self._tool.read(self._gpus))
        except Exception:  # the steps are worth more than these figures, which then stay empty
            self._pids, self._gpus = pids, []

    def take(self) -> list[float | None] | None:
        """As GPU_COLUMNS, since the last time."""
        by_gpu, self._samples = list(zip(*self._samples)), []
        if not by_gpu:
            return None

        def over_gpus(of_gpus: Any, of_samples: Any, figure: Any) -> float | None:
            known = [[value for value in map(figure, samples) if value is not None] for samples in by_gpu]
            return round(of_gpus([of_samples(values) for values in known if values])) if any(known) else None

        return [
            over_gpus(fmean, fmean, lambda one: one.util_pct),
            over_gpus(max, max, lambda one: one.memory_mb),
            over_gpus(sum, fmean, lambda one: one.power_w),
            over_gpus(max, fmean, _throttled_pct),
        ]


def _throttled_pct(reading: Reading) -> float | None:
    return None if reading.clock_reasons is None else 100 * bool(int(reading.clock_reasons) & SLOWED)


def _variables_of(pid: int) -> dict[str, str]:
    process = processes.look_up(pid)
    entries = process.read("environ").split("\0") if process else []
    return dict(entry.partition("=")[::2] for entry in entries) or dict(os.environ)
