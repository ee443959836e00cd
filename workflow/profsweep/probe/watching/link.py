"""The link of a process in a watched job. In place of a task it has a thread, which reports to the node's recorder."""

from __future__ import annotations

import atexit
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .. import places, process, protocol
from ..events import Events
from ..job import Task
from ..link import Link

if TYPE_CHECKING:
    from .reporter import Reporter, WorkersReporter


def ending(error: BaseException) -> dict[str, Any]:
    """The record's fields for a process that an error has ended."""
    return {"left_off": type(error).__name__, "failed_at": places.spot_of_error(error)}


class WatchLink(Link):
    """Most Pythons of a job never load a framework. They start no thread, and import nothing for one."""

    def __init__(self, folder: str, task: Task, events: Events) -> None:
        super().__init__(folder, task, events)
        self.record["began_unix"] = time.time()
        self._reporter: Reporter | None = None
        self._workers_reporter: WorkersReporter | None = None

    def save(self, **flags: Any) -> None:
        """The reporter sends what has changed."""

    def register(self) -> None:
        """A process reports before its first step too, since a job may hang or be killed there."""
        if not (self._reporter or self.is_bystander or process.is_multiprocessing_child()):
            self._start_reporter()
            atexit.register(self._end_without_steps)

    def claim(self, rank: int, at_exit: Callable[[], None]) -> bool:
        def finish() -> None:
            at_exit()
            if self._reporter:
                self._reporter.finish()

        if not self._reporter:
            self._start_reporter()
        process.run_at_exit(finish)
        return True

    def after_fork(self) -> None:
        for reporter in (self._reporter, self._workers_reporter):
            if reporter:
                reporter.disconnect()
        self._reporter = self._workers_reporter = None

    def give_up(self) -> None:
        """The training goes on without the probe."""
        self.is_bystander = True
        self._events.follow_no_thread()
        self._events.switched_off.tell_once()

    def tell_of_work(self, work: dict[str, Any]) -> None:
        from .reporter import WorkersReporter

        self._workers_reporter = self._workers_reporter or WorkersReporter()
        with suppress(OSError):
            self._workers_reporter.send(work)

    def _start_reporter(self) -> None:
        from .reporter import Reporter

        self.record["pid"] = os.getpid()
        self._reporter = Reporter(self.record, self._events, self.give_up)

    def _end_without_steps(self) -> None:
        """Launchers and helpers end this way too, so only a process that has reported, or has failed, says so."""
        error = process.last_error()
        if self.state == protocol.IDLE and self._reporter and (error or self._reporter.has_reported):
            self.record.update(ending(error) if error else {"left_off": protocol.FINISHED})
            self._reporter.finish()

    def _write(self, record: dict[str, Any]) -> None:
        """A watched process writes no file."""
