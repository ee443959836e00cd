"""Sends what a process of a watched job has noted to its node's recorder."""

from __future__ import annotations

import _thread
import json
import multiprocessing
import signal
import threading
import time
from collections.abc import Callable
from typing import Any

from .. import process
from ..events import Events
from .connection import Connection
from .protocol import WORKER

_SAMPLE_S, _SEND_S, _LAST_WORD_S = 0.1, 1.0, 3.0
# A recorder ends when it cannot write, and may be killed with another step of the job. It may also hang on the disk.
_MOST_CONNECTIONS, _PATIENCE_S = 5, 1800
_MOST_LINES = 100
# These change all the time, and go into the rows. Of the other fields, rank 0 sends all, and the other ranks a few.
_RUNNING = ("totals", "lines", "doing", "longest_ms", "until_unix")
_OF_EVERY_RANK = (
    *("pid", "rank", "world", "began_unix", "first_step_unix", "saved", "left_off", "error"),
    *("holders", "tracked_objects", "failed_at"),
)


class Reporter:
    """A thread that has the lines sampled, and sends once a second. Whatever goes wrong, it only calls `give_up`."""

    def __init__(self, record: dict[str, Any], events: Events, give_up: Callable[[], None]) -> None:
        self._record, self._events, self._give_up = record, events, give_up
        self._connection: Connection | None = None
        self._connections = 0
        self._sent_totals: dict[str, float] = {}
        self._sent_fields: dict[str, str] = {}
        self._sent_at = time.monotonic()
        self._is_over = threading.Event()
        events.switched_off.listen(self._is_over.set)
        self._has_ended = threading.Event()
        _thread.start_new_thread(self._run, ())  # a program may join all that `threading` knows of

    @property
    def has_reported(self) -> bool:
        return self._connections > 0

    def finish(self) -> None:
        self._is_over.set()
        self._has_ended.wait(_LAST_WORD_S)

    def disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _run(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # they are all for the program's threads
        try:
            self._report_until_over()
        except Exception:
            self._give_up()
        self.disconnect()
        self._has_ended.set()

    def _report_until_over(self) -> None:
        ticks, sampled_at, due = 0, time.monotonic(), time.monotonic() + _SEND_S
        while not self._is_over.wait(_SAMPLE_S * (0.5 + ticks * 0.618 % 1)):  # not in step with any step
            if process.is_loader_worker():
                return
            ticks, before, sampled_at = ticks + 1, sampled_at, time.monotonic()
            self._events.sampling.tell(sampled_at - before)
            if sampled_at >= due:
                due = sampled_at + _SEND_S
                self._try_to_send()
        self._try_to_send()
        if self._connection:
            self._connection.finish(_LAST_WORD_S)

    def _try_to_send(self) -> None:
        """What could not be sent is kept for the next time, and takes no more room then."""
        try:
            if self._connection is None:
                self._connections, self._sent_fields = self._connections + 1, {}
                self._connection = Connection(may_start_recorder=True)
            self._send(self._connection)
        except BlockingIOError:
            if time.monotonic() > self._sent_at + _PATIENCE_S:
                raise
        except OSError:
            self.disconnect()
            if self._connections >= _MOST_CONNECTIONS:
                raise

    def _send(self, connection: Connection) -> None:
        longest_ms, record = self._record.pop("longest_ms", 0), {**self._record, "steps_made": self._events.count}
        totals, lines = record.get("totals", {}), record.get("lines", {})
        names = [name for name in (_OF_EVERY_RANK if record.get("rank") else record) if name not in _RUNNING]
        fields = {name: json.dumps(record[name]) for name in names if name in record}
        costliest = sorted(lines.items(), key=lambda item: -item[1])[:_MOST_LINES]
        connection.send(
            {
                "record": {name: record[name] for name, text in fields.items() if text != self._sent_fields.get(name)},
                "totals": {name: total - self._sent_totals.get(name, 0) for name, total in totals.items()},
                "lines": [((phase, *spot), 1000 * seconds) for (phase, spot), seconds in costliest],
                "doing": record.get("doing"),
                "longest_ms": longest_ms,
                "until_unix": record.get("until_unix", record["began_unix"]),
            }
        )
        self._sent_totals, self._sent_fields, self._sent_at = totals, fields, time.monotonic()
        lines.clear()


class WorkersReporter:
    """In a loader's worker. What it sends counts for the rank that has started it."""

    def __init__(self) -> None:
        self._connection: Connection | None = None
        self._sent: dict[Any, float] = {}

    def send(self, work: dict[str, Any]) -> None:
        self._connection = self._connection or Connection(may_start_recorder=False)
        seconds = {"fetching_ms": work["fetching_s"], "computing_ms": work["computing_s"], **dict(work["lines"])}
        added = {key: 1000 * (total - self._sent.get(key, 0)) for key, total in seconds.items()}
        message = {
            "worker_of": getattr(multiprocessing.parent_process(), "pid", None),
            "totals": {name: added.pop(name) for name in ("fetching_ms", "computing_ms")},
            "lines": [((WORKER, *spot), ms) for spot, ms in added.items() if ms][:_MOST_LINES],
        }
        try:
            self._connection.send(message)
        except ConnectionError:
            self.disconnect()
        self._sent = seconds

    def disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()
