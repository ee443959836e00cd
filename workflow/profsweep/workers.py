"""Spreads the analysis over cores.

The workers are loky's fresh interpreters. Forking is unsafe in a program with threads, and multiprocessing's other
methods run the caller's main module again. Only the command line, before it has any thread, asks for forked ones.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from profsweep import garbage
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
def pool(size: int, forked: bool = False) -> Iterator[Executor]:
    """Its workers are shared, and end after some idle seconds, or at once if the caller fails or is interrupted.

    `forked` workers start without delay, with the modules that this process has. They end with the block.
    """
    import loky

    if forked:
        executor = loky.ProcessPoolExecutor(size, context=multiprocessing.get_context("fork"), initializer=_settle)
        executor.submit(int)  # forks now, before the caller starts a thread
    else:
        executor = loky.get_reusable_executor(size, initializer=_settle, env={"OPENBLAS_NUM_THREADS": "1"})
    try:
        yield executor
        if forked:
            executor.shutdown(kill_workers=True)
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
        yield from _in_order(executor, function, items, workers)


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """The same within this process, for work that NumPy or SQLite does without Python's lock."""
    if (cores := usable_cores()) < 2:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(cores) as executor:
        yield from _in_order(executor, function, items, cores)


def _in_order(executor: Executor, function: Callable[[T], R], items: Iterable[T], ahead: int) -> Iterator[R]:
    pending: deque[Future[R]] = deque()
    for item in items:
        pending.append(executor.submit(function, item))
        if len(pending) > ahead:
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


def _settle() -> None:
    global _is_worker
    _is_worker = True
    garbage.collect_seldom()
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if "SLURM_JOB_ID" not in os.environ:
        os.nice(10)
