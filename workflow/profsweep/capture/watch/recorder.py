"""Hears the processes of one node, and appends a line to the node's file in each period. It ends with the last of them.

It is a process of its own, so that a disk which hangs holds up no training, and so that it can still write what a rank
was doing after that has been killed.
"""

from __future__ import annotations

import json
import os
import selectors
import signal
import socket
import time
from pathlib import Path
from typing import Any

from profsweep.capture.environment import host_name
from profsweep.capture.watch.meters import GpuMeter, HostMeter, memory_limit_mb
from profsweep.capture.watch.summary import Summary
from profsweep.probe.protocol import FORMAT_VERSION
from profsweep.probe.watching.connection import peer_of
from profsweep.probe.watching.protocol import MOST_MESSAGE_BYTES, RECORDS, job_name, period_s, read_order

_FIRST_CALL_S, _HUNG_DISK_S = 30, 1800
_GPU_SAMPLES_A_LINE, _LONGEST_GPU_GAP_S = 3, 5


def run(out: Path) -> int:
    """It starts with all signals blocked, and the listening socket as its input. An error, as of the disk, ends it."""
    if os.fork():
        return 0
    os.setsid()
    os.chdir("/")
    for name in os.listdir("/proc/self/fd"):  # the job may be waiting for one of its pipes to close
        if int(name) > 2:
            os.closerange(int(name), int(name) + 1)
    Recorder(out, socket.socket(fileno=0)).run()
    return 0


class Recorder:
    def __init__(self, out: Path, listener: socket.socket) -> None:
        order = read_order()
        self._file = out / RECORDS / f"{job_name(order)}-{host_name()}-{os.urandom(4).hex()}.jsonl"
        self._header: dict[str, Any] | None = {
            "format_version": FORMAT_VERSION,
            "job": job_name(order),
            "slurm_job": os.environ.get("SLURM_JOB_ID", ""),
            "array_task": "_".join(filter(None, map(os.environ.get, ("SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID")))),
            "watch_began_unix": order.began_unix,
            "host": host_name(),
            "memory_limit_mb": memory_limit_mb(),
        }
        self._listener, self._selector = listener, selectors.DefaultSelector()
        self._selector.register(listener, selectors.EVENT_READ)
        self._summary, self._host, self._gpus = Summary(), HostMeter(), GpuMeter()

    def run(self) -> None:
        # Slurm's SIGTERM goes to the ranks too, and comes before its SIGKILL. It only brings the next line forward.
        wake, woken = socket.socketpair()
        wake.setblocking(False)
        signal.set_wakeup_fd(wake.fileno())
        signal.signal(signal.SIGTERM, lambda *_: None)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM, signal.SIGALRM])
        self._selector.register(woken, selectors.EVENT_READ)
        began = written = sampled = time.monotonic()
        while self._connections() or (self._header and time.monotonic() < began + _FIRST_CALL_S):
            period = period_s(written - began)
            gap = min(period / _GPU_SAMPLES_A_LINE, _LONGEST_GPU_GAP_S)
            ready = [key for key, _ in self._selector.select(min(written + period, sampled + gap) - time.monotonic())]
            left = [key for key in ready if key.data is not None and not self._hear(key)]
            if any(key.fileobj is self._listener for key in ready):
                self._accept()
            is_urgent = any(key.fileobj is woken for key in ready) and bool(woken.recv(64))
            is_urgent |= any([self._summary.has_left(key.data) for key in left])  # noqa: C419
            if time.monotonic() >= sampled + gap:
                sampled = time.monotonic()
                self._gpus.sample(self._summary.pids())
            if is_urgent or time.monotonic() >= written + period:
                written = time.monotonic()
                self._write(is_urgent)
            for key in left:  # each is waiting to hear that its last words are written
                self._selector.unregister(key.fileobj)
                key.fileobj.close()  # type: ignore[union-attr]

    def _connections(self) -> int:
        return sum(key.data is not None for key in self._selector.get_map().values())

    def _accept(self) -> None:
        connection, _ = self._listener.accept()
        try:
            self._selector.register(connection, selectors.EVENT_READ, peer_of(connection))
        except PermissionError:
            connection.close()

    def _hear(self, key: selectors.SelectorKey) -> bool:
        """False once the process has hung up."""
        try:
            message = os.read(key.fd, MOST_MESSAGE_BYTES)
        except ConnectionError:
            return False
        if message:
            self._summary.add(key.data, json.loads(message))
        return bool(message)

    def _write(self, is_urgent: bool) -> None:
        """The file is opened anew each time, so that other nodes see it, and so that its removal shows."""
        uses = {} if is_urgent else self._host.sample(self._summary.pids())
        line = self._summary.take_line(uses)
        if not line["rows"]:
            return
        lines = [*filter(None, [self._header]), {**line, "gpus": self._gpus.take()}]
        text = "".join(json.dumps(one, separators=(",", ":")) + "\n" for one in lines)
        signal.alarm(_HUNG_DISK_S)
        creating = os.O_CREAT | os.O_EXCL if self._header else 0
        with open(os.open(self._file, os.O_WRONLY | os.O_APPEND | creating, 0o666), "w") as file:
            file.write(text)
        signal.alarm(0)
        self._header = None
