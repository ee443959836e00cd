"""A task's side of the conversation with the probes below it: see probe/protocol.py."""

from __future__ import annotations

import json
import os
import re
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from profsweep.capture import processes
from profsweep.capture.course import Course
from profsweep.probe import protocol
from profsweep.probe.job import FILE, Job

_FRAMEWORK_LIBRARY = re.compile(r"libtorch_python|libtensorflow|/jaxlib/")
_FRAME = re.compile(r'File "(.+)", line (\d+) in (.+)')
_NOT_THE_USERS = re.compile(r"/(site|dist)-packages/|/lib/python\d|/profsweep/probe/|^<")
_FEW_FILES = 256


class Probes:
    def __init__(self, folder: Path, job: Job) -> None:
        self._folder = folder
        self.records: dict[int, dict[str, Any]] = {}
        """By process id, in the order in which they last changed."""
        self._stamps: dict[str, tuple[int, int]] = {}
        self._told: dict[int, str] = {}
        self._courses: dict[int, tuple[int, Course]] = {}
        self._data_taken: dict[str, int] = {}
        self._first_data: list[str] = []
        for name in ("processes", "stacks", "steps", "data", "workers", "raw", protocol.INSPECTION):
            (folder / name).mkdir(exist_ok=True)
        protocol.write_json(folder / FILE, job.to_json())

    @property
    def attached(self) -> bool:
        return (self._folder / "attached").exists()

    def refresh(self) -> None:
        changed = []
        for entry in os.scandir(self._folder / "processes"):
            if entry.name.isdigit():
                status = entry.stat()
                if self._stamps.get(entry.name) != (status.st_mtime_ns, status.st_size):
                    self._stamps[entry.name] = (status.st_mtime_ns, status.st_size)
                    changed.append((status.st_mtime_ns, int(entry.name), protocol.read_json(entry.path)))
        for _, pid, record in sorted(changed):
            self.records.pop(pid, None)
            self.records[pid] = record

    def ranks(self) -> dict[int, dict[str, Any]]:
        """Where a script runs several programs in turn, the latest speaks for the rank."""
        stepping = [record for record in self.records.values() if record["state"] != protocol.IDLE]
        return {record.get("rank", 0): record for record in stepping}

    def pids(self) -> dict[int, int]:
        """The process of each rank."""
        stepping = [(pid, record) for pid, record in list(self.records.items()) if record["state"] != protocol.IDLE]
        return {record.get("rank", 0): pid for pid, record in stepping}

    def gathered(self, field: str) -> list[Any]:
        """The `warnings` or the `lost` features of all processes, loaders' workers among them."""
        return [entry for record in self.records.values() for entry in record[field]]

    def course(self) -> Course:
        """That of rank 0 so far, if it is below this task."""
        pid = self.pids().get(0, 0)
        offset, course = self._courses.get(pid, (0, Course()))
        entries, length = self.entries_from(offset)
        course.extend(entries)
        self._courses[pid] = offset + length, course
        return course

    def entries_from(self, offset: int) -> tuple[list[Any], int]:
        """The whole lines from there on, and their length in bytes."""
        with suppress(FileNotFoundError), (self._folder / "steps" / str(self.pids().get(0, 0))).open("rb") as file:
            file.seek(offset)
            text = file.read()
            text = text[: text.rfind(b"\n") + 1]
            return json.loads(b"[%s]" % b",".join(text.splitlines())), len(text)
        return [], 0

    def take_data_files(self) -> set[str]:
        """Those that the program has opened in Python since the last call, or since it began to train.

        The first few come every time, since a data set may be a few large files that are listed only once.
        """
        names = set(self._first_data)
        for file in (self._folder / "data").iterdir():
            with file.open("rb") as log:
                log.seek(self._data_taken.get(file.name, 0))
                whole, end, _ = log.read().rpartition(b"\0")
            self._data_taken[file.name] = self._data_taken.get(file.name, 0) + len(whole + end)
            names.update(map(os.fsdecode, whole.split(b"\0") if end else ()))
        self._first_data = self._first_data or list(names)[:_FEW_FILES]
        return names

    def files(self) -> dict[str, Any]:
        """As `Report.files`."""
        files: dict[str, Any] = {}
        with suppress(FileNotFoundError, ValueError), (self._folder / protocol.READ_FILE).open() as lines:
            for path, digest, changed in map(json.loads, lines):
                files[path] = None if digest is None else files.get(path, [digest, changed])
        return files

    def look(self) -> dict[str, Any]:
        """Asks for the loop in which a program without steps runs its model. Gives the last answer."""
        self._told.clear()
        self.order(protocol.LOOK)
        return next((record["loop"] for record in self.records.values() if record.get("loop")), {})

    def any_recording(self) -> bool:
        return any(record["state"] == protocol.RECORDING for record in self.records.values())

    def order(self, order: str) -> None:
        """Give an order to each process that has not had it."""
        pids = [pid for pid in self.records if self._told.get(pid) != order]
        if pids:
            protocol.write_json(self._folder / "order", order)
            living = self._living(pids)
            processes.send(living, protocol.ORDER_SIGNAL)
            processes.send((pid for pid in living if "waits_after" in self.records[pid]), signal.SIGCONT)
            self._told.update(dict.fromkeys(pids, order))

    def open_window(self) -> bool:
        """True once a process is recording. One that is busy importing ignores the order, so it is given again."""
        if not self.any_recording():
            self._told.clear()
        self.order(protocol.OPEN)
        return self.any_recording()

    def halt(self, patience: float, check: Callable[[], None]) -> None:
        """Have each process save its window and hold still. One that is stuck outside Python cannot answer."""
        self.refresh()
        waiting = self._living([pid for pid, record in self.records.items() if not record.get("held")])
        if not waiting:
            return
        self.order(protocol.HALT)
        start = time.monotonic()

        def settled() -> bool:
            self.refresh()
            check()
            unheld = [self.records[pid] for pid in self._living(waiting) if not self.records[pid].get("held")]
            return not unheld or (time.monotonic() - start > 2 and not any(record.get("busy") for record in unheld))

        processes.wait_until(settled, patience, 0.05)

    def current_line(self) -> str:
        """The line of the user's own code at which a rank is now."""
        stacks = {pid: self._folder / "stacks" / str(pid) for pid, record in self.records.items()}
        pids = self._living([pid for pid in stacks if stacks[pid].exists() and not self.records[pid].get("held")])
        processes.send(pids, protocol.STACK_SIGNAL)
        processes.wait_until(lambda: all(stacks[pid].stat().st_size for pid in pids), 1)
        for pid in pids:
            time.sleep(0.05)
            # The main thread comes last, with its innermost call first.
            frames = _FRAME.findall(stacks[pid].read_text(errors="replace").rpartition("hread 0x")[2])
            for file, line, function in sorted(frames, key=lambda frame: bool(_NOT_THE_USERS.search(frame[0]))):
                return f"{os.path.basename(file)}:{line} in {function}"
        return ""

    def out_of_reach(self) -> set[int]:
        """Processes that have loaded a training framework with no probe in them."""
        if self.records:
            return set()
        return {process.pid for process in processes.descendants() if self._lacks_probe(process)}

    def _lacks_probe(self, process: processes.Process) -> bool:
        maps = process.read("maps")
        return bool(_FRAMEWORK_LIBRARY.search(maps)) and not {process.pid, process.parent} & {*self._started()}

    def first_started(self) -> list[int]:
        """The id of the program's own Python, once it has the probe."""
        return self._started()[:1]

    def _started(self) -> list[int]:
        return list(map(int, (self._folder / "attached").read_text().split())) if self.attached else []

    def _living(self, pids: list[int]) -> list[int]:
        below = {process.pid for process in processes.descendants()} if pids else set()
        return [pid for pid in pids if pid in below]
