"""Stops a rank between its turns, with its threads and its loaders' workers. They would fill a queue meanwhile."""

from __future__ import annotations

import ctypes
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from .footprint import workers_of
from .link import Link

_CLOCK_MONOTONIC, _BY_SIGNAL = 1, 0
_WAKING_NS = 500_000_000


@contextmanager
def workers_stopped(link: Link) -> Iterator[None]:
    workers = workers_of(link)
    _send(workers, signal.SIGSTOP)
    try:
        yield
    finally:
        _send(workers, signal.SIGCONT)


def stand_until(is_over: Callable[[], bool]) -> None:
    """The task wakes this process with each order. So does a timer, or a task that is killed would leave it stopped."""
    librt, timer = ctypes.CDLL("librt.so.1", use_errno=True), ctypes.c_void_p()
    event = (ctypes.c_int * 16)(0, 0, signal.SIGCONT, _BY_SIGNAL)  # struct sigevent
    if librt.timer_create(_CLOCK_MONOTONIC, event, ctypes.byref(timer)):
        raise OSError(ctypes.get_errno(), "no timer could be made")
    try:
        while not is_over():
            # Each time, since Linux does not repeat a timer whose signal has no handler.
            librt.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 0, 0, _WAKING_NS), None)
            os.kill(os.getpid(), signal.SIGSTOP)
    finally:
        librt.timer_delete(timer)


def _send(pids: list[int], number: int) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)
