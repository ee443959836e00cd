"""Spreads the analysis over cores.

The workers are loky's fresh interpreters. Forking is unsafe in a program with threads, and multiprocessing's other
methods run the caller's main module again.
"""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from importlib import import_module
from typing import TypeVar

from profsweep.errors import ProfsweepError

T = TypeVar("T")
R = TypeVar("R")
_ON_A_SHARED_NODE = 4
_is_worker = False


def usable_cores() -> int:
    """All of a job's. Elsewhere only a few, since it may be a login node."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return 1 if _is_worker else cores if "SLURM_JOB_ID" in os.environ else min(cores, _ON_A_SHARED_NODE)


@contextmanager
def pool(size: int) -> Iterator[Executor]:
    """Its workers are shared, and end after some idle seconds, or at once if the caller fails or is interrupted."""
    import loky

    executor = loky.get_reusable_executor(size, initializer=_settle, env={"OPENBLAS_NUM_THREADS": "1"})
    try:
        yield executor
    except BaseException as error:
        executor.shutdown(kill_workers=True)
        if isinstance(error, BrokenExecutor):
            raise ProfsweepError(
                "A process of the analysis was killed, which often means that memory ran out. Analyse in a job with "
                "more, or on one core, as under `taskset -c 0`."
            ) from error
        raise


def spread(function: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    """As `map`. It takes only a few items ahead, so memory does not grow with their number."""
    if workers < 2:
        yield from map(function, items)
        return
    with pool(workers) as executor:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def end_with_parent() -> None:
    """Even if that is killed."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def warm_up(module: str) -> None:
    """Have workers start and import a module while this process does its own imports."""
    if (size := usable_cores() - 1) > 0:
        with pool(size) as executor:
            for _ in range(size):
                executor.submit(_import, module)


def _import(module: str) -> None:
    import_module(module)


def _settle() -> None:
    global _is_worker
    _is_worker = True
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if "SLURM_JOB_ID" not in os.environ:
        os.nice(10)
