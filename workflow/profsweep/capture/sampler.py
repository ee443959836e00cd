"""Samples of the GPUs, and of the program's CPU time and memory, taken beside the capture."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from profsweep.capture import processes
from profsweep.capture.control import Control
from profsweep.capture.environment import host_name
from profsweep.capture.gpus import Reading, open_gpus
from profsweep.capture.host_use import HostUse, Use
from profsweep.probe.protocol import Notice, notice

# Listing all of a busy node's processes is too slow to do for each sample.
_LISTING_SECONDS = 1.0


class Sampler:
    """Writes samples/host-rank<N>.csv, and samples/gpu-<uuid>.csv for each GPU that no other task samples.

    `ranks` gives the process of each rank. 0 stands for all that is below this task.
    """

    def __init__(
        self,
        folder: Path,
        control: Control,
        ranks: Callable[[], dict[int, int]],
        seconds: float,
        ignore: Callable[[processes.Process], bool],
    ) -> None:
        self._folder, self._control, self._ranks, self._seconds, self._ignore = folder, control, ranks, seconds, ignore
        self.warnings: list[Notice] = []
        self.uses: dict[int, HostUse] = {}
        self._done = threading.Event()
        jobs = (self._sample_host, self._sample_gpus) if seconds > 0 else ()
        self._threads = [threading.Thread(target=self._run, args=(job,), daemon=True) for job in jobs]

    def start(self) -> None:
        """It may be called again."""
        for thread in self._threads:
            if thread.ident is None:
                thread.start()

    def stop(self) -> None:
        self._done.set()
        for thread in self._threads:
            if thread.is_alive():
                thread.join(2)

    def _run(self, job: Callable[[ExitStack], None]) -> None:
        try:
            with ExitStack() as stack:
                job(stack)
        except Exception as error:  # the capture is worth more than its samples
            self.warnings.append(notice("sampling_stopped", host=host_name(), cause=str(error)))

    def _ticks(self, seconds: float) -> Iterable[None]:
        """The last comes after the window has closed, so that samples lie on both sides of it."""
        yield
        while not self._done.wait(seconds):
            yield
        yield

    def _open(self, stack: ExitStack, name: str, columns: Iterable[str]) -> IO[str]:
        self._folder.mkdir(exist_ok=True)
        file = stack.enter_context((self._folder / f"{name}.csv").open("a"))
        if not file.tell():
            _write(file, ("time_unix", "host", *columns))
        return file

    def _sample_host(self, stack: ExitStack) -> None:
        files: dict[int, IO[str]] = {}
        trees: dict[int, list[int]] = {}
        host, listed = host_name(), 0.0
        for count, _ in enumerate(self._ticks(self._seconds)):
            has_new_rank = self._ranks().keys() != trees.keys()
            if count < 10 or has_new_rank or time.monotonic() > listed + _LISTING_SECONDS:
                trees, listed = self._list(), time.monotonic()
            for rank, pids in trees.items():
                if rank not in files:
                    files[rank] = self._open(stack, f"host-rank{rank}", Use._fields)
                tree = [process for process in map(processes.look_up, pids) if process and not self._ignore(process)]
                if tree:
                    use = self.uses.get(rank) or HostUse()
                    _write(files[rank], (time.time(), host, *use.sample(tree, is_last=self._done.is_set())))
                    self.uses[rank] = use

    def _list(self) -> dict[int, list[int]]:
        """The processes of each rank. Where one rank has started another, they count for the nearer one."""
        ranks = self._ranks()
        rank_of = {pid or os.getpid(): rank for rank, pid in ranks.items()}
        trees: dict[int, list[int]] = {rank: [] for rank in ranks}
        for process in processes.descendants():
            rank = rank_of.get(process.pid, rank_of.get(process.parent))
            if rank is not None:
                rank_of[process.pid] = rank
                trees[rank].append(process.pid)
        return trees

    def _sample_gpus(self, stack: ExitStack) -> None:
        tool, visible = open_gpus()
        gpus = [gpu for gpu in visible if self._control.claim(gpu.uuid)]
        if not gpus:
            return
        for gpu in gpus:
            stack.callback(self._control.release, gpu.uuid)
        files = [self._open(stack, f"gpu-{gpu.uuid}", ("device", "uuid", "name", *Reading._fields)) for gpu in gpus]
        host = host_name()
        for _ in self._ticks(max(self._seconds, tool.shortest_interval)):
            for gpu, file, reading in zip(gpus, files, tool.read(gpus)):
                _write(file, (time.time(), host, gpu.number, gpu.uuid, gpu.name.replace(",", " "), *reading))


def _write(file: IO[str], cells: Iterable[object]) -> None:
    texts = ("" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    file.write(",".join(texts) + "\n")
