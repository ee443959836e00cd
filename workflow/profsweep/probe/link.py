"""A process's side of the conversation with its task: see protocol.py."""

from __future__ import annotations

import faulthandler
import fcntl
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, NoReturn

from . import process, protocol
from .events import Events
from .job import Task


class Link:
    def __init__(self, folder: str, task: Task, events: Events) -> None:
        self.folder, self._task, self._events = folder, task, events
        self.facts: dict[str, Any] = {}
        """What the program has set and accepts, which advice must heed."""
        self.record: dict[str, Any] = {"warnings": [], "lost": [], "facts": self.facts}
        """As trace.readers.probe.ProbeRecord. Each recorder fills in its own fields."""
        self.state = protocol.IDLE
        self.is_bystander = False
        """Another process speaks for this rank, or this one has been held. It obeys no order."""
        self.is_halting = False
        """The task has ordered it to stop, and it will as soon as it can."""
        self._files: list[IO[str]] = []
        self._sees_task = os.path.exists(f"/proc/{task.pid}")  # not so from a container with its own process numbers

    def save(self, **flags: Any) -> None:
        """The task waits for a `busy` process, watches the profiler of one `in_tracer`, and may kill one `held`."""
        self._write({**self.record, **flags, "state": self.state, "steps_seen": self._events.count})

    def register(self) -> None:
        """Tell the task that this process may make steps."""
        if self.state == protocol.IDLE and not self.is_bystander and not process.is_loader_worker():
            self.save()

    def warn(self, notice: protocol.Notice) -> None:
        if notice not in self.record["warnings"]:
            self.record["warnings"].append(notice)
            self.register()

    def report_loss(self, feature: str, error: Exception) -> None:
        self.record["lost"].append(feature)
        self.warn(protocol.notice(f"lost_{feature}", cause=f"{type(error).__name__}: {error}"))
        if process.is_loader_worker():  # it saves no record otherwise, but its rank's figures depend on it
            said = {name: self.record[name] for name in ("warnings", "lost")}
            self._write({**said, "state": protocol.IDLE, "held": True})

    def take_orders(self, obey: Callable[[str], None]) -> None:
        self._obey = obey
        signal.signal(protocol.ORDER_SIGNAL, lambda *_: self.read_order())
        # Libraries in C should not see their system calls fail.
        signal.siginterrupt(protocol.ORDER_SIGNAL, False)

    def read_order(self) -> None:
        try:
            order = protocol.read_json(os.path.join(self.folder, "order"))
        except OSError:
            return
        self._obey(order)

    def claim(self, rank: int, at_exit: Callable[[], None]) -> bool:
        """False if another living process already speaks for this rank."""
        lock = self._open(f"rank{rank}.lock")
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return False
        except OSError:
            pass  # a file system without locks
        faulthandler.register(protocol.STACK_SIGNAL, self._open(f"stacks/{os.getpid()}"), chain=True)
        process.run_at_exit(at_exit)
        return True

    def after_fork(self) -> None:
        if self._files:
            faulthandler.unregister(protocol.STACK_SIGNAL)

    def give_up(self) -> None:
        """A capture without a window need not go on."""
        self.hold()

    def tell_of_work(self, work: dict[str, Any]) -> None:
        """In a loader's worker: all that it has spent its time on so far."""
        with suppress(OSError):
            protocol.write_json(os.path.join(self.folder, "workers", str(os.getpid())), work)

    def hold(self) -> NoReturn:
        """Wait to be killed. Leaving would break the other ranks' collectives, and run code that saves checkpoints."""
        self.is_bystander = True
        for stream in (sys.stdout, sys.stderr, sys.__stdout__):  # what the program printed must be out by then
            with suppress(Exception):
                stream.flush()  # type: ignore[union-attr]
        self.save(held=True)
        if self._task.needs_exit:
            raise SystemExit(0)
        try:
            while self.has_task():
                time.sleep(0.5)
        finally:
            os._exit(0)

    def has_task(self) -> bool:
        return os.path.isdir(self.folder) and (not self._sees_task or os.path.exists(f"/proc/{self._task.pid}"))

    def is_rank(self, pid: int) -> bool:
        return os.path.exists(os.path.join(self.folder, "stacks", str(pid)))

    def _write(self, record: dict[str, Any]) -> None:
        with suppress(OSError):  # the task has gone, or its disk is full; either way it reports the cause
            protocol.write_json(os.path.join(self.folder, "processes", str(os.getpid())), record)

    def _open(self, name: str) -> IO[str]:
        self._files.append(open(os.path.join(self.folder, name), "w"))  # noqa: SIM115
        return self._files[-1]
