"""How the supervisor and the tasks of all nodes talk: small files in the run's folder.

A file is never changed and is found by listing its folder, since NFS may cache anything else for a minute.
"""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from profsweep.probe.job import FILE, Job
from profsweep.probe.protocol import Notice, read_json, write_json

# Why a job is stopped.
COMPLETE, FAILURE, DEADLINE, SIGNAL = "complete", "failure", "deadline", "signal"
# Shared by the supervisor after the stop, once every rank has the order to halt.
ALL_HALTING = "all-halting"
# Of the orders, and of each task's reports, the latest few are kept. Someone may be about to read one.
_KEPT = 8


class CaptureError(Exception):
    """The message is the run's cause of failure, with its remedy."""


@dataclass
class Report:
    """A task's account of itself."""

    host: str
    rank: int | None = None
    """None for a task that runs a launcher or a batch script."""
    adopted: bool = False
    steps_wanted: int | None = None
    attached: bool = False
    clock_opened: bool = False
    clock_done: bool = False
    """A window in seconds has begun, and is over."""
    is_halting: bool = False
    """Its ranks have the order to halt."""
    finished: bool = False
    exit_code: int | None = None
    """The program's, if it ended by itself."""
    error: str = ""
    stack: str = ""
    warnings: list[Notice] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    tools: dict[str, str] = field(default_factory=dict)
    hidden: list[str] = field(default_factory=list)
    """Names of the variables that were kept from the profiler."""
    leaked: list[str] = field(default_factory=list)
    """Names of those that may be in its files all the same."""
    is_unsettled: bool = False
    """The program had not settled in an automatic window."""
    looks_ahead: bool = False
    """The program is to go on after its window."""
    files: dict[str, Any] = field(default_factory=dict)
    """The user's files that were read, each with its digest and time; None for one that was written."""
    processes: list[dict[str, Any]] = field(default_factory=list)
    """The probe's record of each rank, with counts in the place of its lists."""


class Control:
    def __init__(self, out: Path) -> None:
        self.folder = out / ".control"
        self.stand_ins = self.folder / "stand-ins"
        """For the programs that a batch script may start: see script/meeting.py."""
        self.state = self.folder / "state"
        """For the state of a training, which one side of a comparison hands to the other."""
        self._name = uuid.uuid4().hex[:12]
        self._sent: dict[str, Any] = {}
        self._serial = self._orders = self._news = 0
        self._latest = (0, "")
        self._seen: dict[str, tuple[int, Report]] = {}

    def create(self, job: Job) -> None:
        self.remove()
        for folder in (self.folder / "reports", self.state):
            folder.mkdir(parents=True)
        write_json(self.folder / FILE, job.to_json())

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def job(self) -> Job:
        """With the supervisor's part."""
        return Job.from_json(read_json(self.folder / FILE))

    def stop(self, reason: str) -> None:
        (self.folder / f"stop.{reason}").touch()

    def stop_reason(self) -> str:
        try:
            return next((name[5:] for name in os.listdir(self.folder) if name.startswith("stop.")), "")
        except FileNotFoundError:
            return SIGNAL

    def share(self, name: str, content: Any) -> None:
        write_json(self.folder / name, content)

    def shared(self, name: str) -> Any:
        """None until it is shared."""
        with suppress(FileNotFoundError):
            return read_json(self.folder / name) if name in os.listdir(self.folder) else None

    def give_order(self, order: str) -> None:
        """For the probes of every rank. Only one task gives orders."""
        self._orders += 1
        self.share(f"order.{self._orders}", order)
        (self.folder / f"order.{self._orders - _KEPT}").unlink(missing_ok=True)

    def latest_order(self) -> str:
        with suppress(FileNotFoundError):
            numbers = [int(name[6:]) for name in os.listdir(self.folder) if name.startswith("order.")]
            if numbers and max(numbers) != self._latest[0]:
                self._latest = max(numbers), read_json(self.folder / f"order.{max(numbers)}")
        return self._latest[1]

    def send_news(self, news: Any) -> None:
        """Only one task sends news, and only one process takes them."""
        self._news += 1
        with suppress(FileNotFoundError):
            self.share(f"news.{self._news}", news)

    def take_news(self) -> Iterator[Any]:
        while (news := self.shared(f"news.{self._news + 1}")) is not None:
            self._news += 1
            (self.folder / f"news.{self._news}").unlink(missing_ok=True)
            yield news

    def claim(self, name: str) -> bool:
        """True for the first task to ask."""
        try:
            (self.folder / f"claim.{name}").touch(exist_ok=False)
        except OSError:
            return False
        return True

    def release(self, name: str) -> None:
        with suppress(OSError):
            (self.folder / f"claim.{name}").unlink()

    def send(self, report: Report) -> None:
        content = asdict(report)
        if content != self._sent and self.folder.is_dir():
            self._sent, self._serial = content, self._serial + 1
            write_json(self.folder / "reports" / f"{self._name}.{self._serial}", content)
            (self.folder / "reports" / f"{self._name}.{self._serial - _KEPT}").unlink(missing_ok=True)

    def reports(self) -> list[Report]:
        """The latest of each task."""
        latest: dict[str, int] = {}
        with suppress(FileNotFoundError):
            for file in os.listdir(self.folder / "reports"):
                if not file.startswith("."):
                    name, number = file.split(".")
                    latest[name] = max(int(number), latest.get(name, 0))
            for name, serial in latest.items():
                if name not in self._seen or self._seen[name][0] < serial:
                    self._seen[name] = serial, Report(**read_json(self.folder / "reports" / f"{name}.{serial}"))
        return [report for _, report in self._seen.values()]
