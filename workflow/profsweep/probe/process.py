"""What kind of process the probe finds itself in."""

from __future__ import annotations

import atexit
import os
import signal
import sys
from collections.abc import Callable, Iterable
from types import FrameType

from . import places


def launchers_rank_and_world() -> tuple[int, int]:
    """A batch script's task sets no RANK, which the program would see. It gives its word under a name of ours."""
    rank, world = (os.environ.get(name) or os.environ.get(f"PROFSWEEP_{name}", "") for name in ("RANK", "WORLD_SIZE"))
    return int(rank) if rank.isdigit() else 0, int(world) if world.isdigit() else 1


def start_again_below(task: list[str]) -> None:
    """Becomes a task that runs this process's command. `task` are the arguments for Python that start it."""
    with open("/proc/self/cmdline", "rb") as file:
        arguments = [os.fsdecode(word) for word in file.read().split(b"\0")[1:-1]]
    os.execv(sys.executable, [sys.executable, *task, sys.executable, *arguments])


def is_loader_worker() -> bool:
    worker_info = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    return worker_info is not None and worker_info() is not None


def is_multiprocessing_child() -> bool:
    process = sys.modules.get("multiprocessing.process")
    return process is not None and process.parent_process() is not None


def run_at_exit(function: Callable[[], None]) -> None:
    atexit.register(function)
    if is_multiprocessing_child():  # a forked one runs no atexit function
        sys.modules["multiprocessing.util"].Finalize(None, function, exitpriority=100)


def last_error() -> BaseException | None:
    """As the process ends. A child of multiprocessing is still handling its error then."""
    error = getattr(sys, "last_value", None) or sys.exc_info()[1]
    return None if isinstance(error, SystemExit) else error


def raise_if_programs_own(error: Exception) -> None:
    """The program's signal handlers run between any two lines, ours too. What they raise is not ours to catch."""
    if _has_signal_handler(frame for frame, _ in places.passed_by(error)):
        raise error


def is_in_signal_handler() -> bool:
    return _has_signal_handler(places.frames())


def _has_signal_handler(frames: Iterable[FrameType]) -> bool:
    """One of the program's, which may be a function, a partial or an object."""
    handlers = filter(callable, map(signal.getsignal, signal.valid_signals()))
    functions = (getattr(handler, "func", handler) for handler in handlers)
    codes = {getattr(one, "__code__", None) or getattr(type(one).__call__, "__code__", None) for one in functions}
    return any(frame.f_code in codes and not places.is_ours(frame) for frame in frames)


def is_importing() -> bool:
    """Then a framework may be half loaded, and must not be asked anything."""
    return any(frame.f_code.co_filename.startswith("<frozen importlib") for frame in places.frames())


def is_taking_import_lock() -> bool:
    """Before Python 3.12, a signal handler that imported anything now would crash the interrupted import."""
    codes = (frame.f_code for frame in places.frames())
    return any(code.co_name == "acquire" and code.co_filename.startswith("<frozen importlib") for code in codes)
