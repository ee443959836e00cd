"""A process's side of the conversation with its task: see protocol.py."""

from __future__ import annotations

import atexit
import faulthandler
import fcntl
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, NoReturn

from . import identity, protocol


class Link:
    def __init__(self, folder: str, obey: Callable[[str], None]) -> None:
        self._folder, self._obey = folder, obey
        self.raw = os.path.join(folder, "raw")
        self._files: list[IO[str]] = []
        signal.signal(protocol.ORDER_SIGNAL, self._read_order)
        # Libraries in C should not see their system calls fail.
        signal.siginterrupt(protocol.ORDER_SIGNAL, False)

    @property
    def steps_file(self) -> str:
        return os.path.join(self._folder, "steps", str(os.getpid()))

    def save(self, record: dict[str, Any]) -> None:
        protocol.write_json(os.path.join(self._folder, "processes", str(os.getpid())), record)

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
        atexit.register(at_exit)
        if identity.is_multiprocessing_child():  # a forked one runs no atexit function
            sys.modules["multiprocessing.util"].Finalize(None, at_exit, exitpriority=100)
        return True

    def after_fork(self) -> None:
        if self._files:
            faulthandler.unregister(protocol.STACK_SIGNAL)

    def flush_output(self) -> None:
        """The program will be killed, so what it printed must be out by then."""
        for stream in (sys.stdout, sys.stderr, sys.__stdout__):
            with suppress(Exception):
                stream.flush()  # type: ignore[union-attr]

    def hold(self) -> NoReturn:
        """Wait to be killed. Leaving would break the other ranks' collectives, and run code that saves checkpoints."""
        try:
            self.flush_output()
            task = protocol.read_json(os.path.join(self._folder, "settings.json"))["task_pid"]
            visible = os.path.exists(f"/proc/{task}")  # not so from a container with its own process numbers
            while os.path.isdir(self._folder) and (not visible or os.path.exists(f"/proc/{task}")):
                time.sleep(0.5)
        finally:
            os._exit(0)

    def _open(self, name: str) -> IO[str]:
        self._files.append(open(os.path.join(self._folder, name), "w"))  # noqa: SIM115
        return self._files[-1]

    def _read_order(self, *_: object) -> None:
        try:
            order = protocol.read_json(os.path.join(self._folder, "order"))
        except OSError:
            return
        self._obey(order)
