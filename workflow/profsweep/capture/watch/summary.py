"""Adds up what a node's processes have sent, until it is taken as one line."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from profsweep.probe.watching.protocol import OF_HOST, OWN_LINES, TOTALS, WORKER, WORKERS_LINES

_NOWHERE = ("", "", 0, "", "")


class _Process:
    def __init__(self, number: int) -> None:
        self.number = number
        self.changes: dict[str, Any] = {}
        """Those of its record."""
        self.totals: Counter[str] = Counter()
        self.lines: Counter[tuple[Any, ...]] = Counter()
        self.doing: tuple[Any, ...] = _NOWHERE
        self.longest_ms = self.until_unix = 0.0
        self.makes_steps = self.has_left = False


class Summary:
    def __init__(self) -> None:
        self._processes: dict[int, _Process] = {}
        self._seen = 0
        self._places: dict[tuple[Any, ...], int] = {}
        self._new_places: list[tuple[Any, ...]] = []

    def add(self, pid: int, message: dict[str, Any]) -> None:
        if "worker_of" in message:
            process = self._processes.get(message["worker_of"])
            if process is None or process.doing[0] == "validation":
                return
        else:
            process = self._processes.get(pid) or self._meet(pid)
            process.changes.update(message["record"])
            process.makes_steps |= "first_step_unix" in message["record"]
            process.doing, process.until_unix = tuple(message["doing"] or _NOWHERE), message["until_unix"]
            process.longest_ms = max(process.longest_ms, message["longest_ms"])
        process.totals.update(message["totals"])
        process.lines.update({tuple(place): ms for place, ms in message["lines"]})

    def has_left(self, pid: int) -> bool:
        """Notes that. True if it gets a last row."""
        if pid not in self._processes:
            return False
        self._processes[pid].has_left = self._processes[pid].changes["is_gone"] = True
        if pid in self.pids():
            return True
        del self._processes[pid]
        return False

    def pids(self) -> set[int]:
        """Those that get a row. Once there are ranks, launchers and helpers get none."""
        ranks = {pid for pid, process in self._processes.items() if process.makes_steps}
        return ranks or set(self._processes)

    def take_line(self, uses: Mapping[int, Sequence[float]]) -> dict[str, Any]:
        """`uses` has the figures of OF_HOST, for those processes of which they are known."""
        now, rows, records = time.time(), [], {}
        for pid in self.pids():
            process = self._processes[pid]
            totals = [round(process.totals[name]) for name in TOTALS]
            row = [process.number, 1000 * (now - process.until_unix), self._number(process.doing), process.longest_ms]
            rows.append([*map(round, [*row, *totals, *uses.get(pid, [-1] * len(OF_HOST)), *self._costliest(process)])])
            process.totals.subtract(dict(zip(TOTALS, totals)))  # what rounding has left stays
            process.lines.clear()
            if process.changes:
                records[process.number] = process.changes
            process.changes, process.longest_ms = {}, 0
            if process.has_left:
                del self._processes[pid]
        places, self._new_places = self._new_places, []
        return {"unix": round(now, 3), "rows": rows, "places": places, "records": records}

    def _meet(self, pid: int) -> _Process:
        self._processes[pid], self._seen = _Process(self._seen), self._seen + 1
        return self._processes[pid]

    def _costliest(self, process: _Process) -> list[int]:
        every = process.lines.most_common()
        own = [line for line in every if line[0][0] != WORKER][:OWN_LINES]
        workers = [line for line in every if line[0][0] == WORKER][:WORKERS_LINES]
        cells = [cell for place, ms in (*own, *workers) for cell in (self._number(place), ms)]
        return cells + [0] * (2 * (OWN_LINES + WORKERS_LINES) - len(cells))

    def _number(self, place: tuple[Any, ...]) -> int:
        if place not in self._places:
            self._places[place] = len(self._places)
            self._new_places.append(place)
        return self._places[place]
