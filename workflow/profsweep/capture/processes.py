"""Starting a command, finding all that it started, and ending it."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from profsweep.capture.control import CaptureError

ENDING_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
# These remove shared memory once their clients have gone, and then end by themselves.
_JANITORS = ("torch_shm_manager", "multiprocessing.resource_tracker")
# Killed outright, these leave shared memory behind, and daemons on other nodes.
_MPI_LAUNCHERS = ("mpirun", "mpiexec", "orterun", "prterun")


class Process(NamedTuple):
    pid: int
    parent: int
    name: str
    alive: bool
    cpu_ticks: int
    """Its own and those of the children it has waited for."""

    def read(self, file: str) -> str:
        try:
            return os.fsdecode(Path(f"/proc/{self.pid}/{file}").read_bytes())
        except OSError:
            return ""


def look_up(pid: int) -> Process | None:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            head, _, tail = file.read().rpartition(b") ")
    except OSError:
        return None
    fields = tail.split()
    if not fields:
        return None
    name = os.fsdecode(head.partition(b"(")[2])
    return Process(pid, int(fields[1]), name, fields[0] not in b"ZX", sum(map(int, fields[11:15])))


def descendants(root: int = 0) -> list[Process]:
    """The living processes below `root`, or below this one. Parents come first."""
    root = root or os.getpid()
    return below_each({root})[root]


def below_each(roots: set[int]) -> dict[int, list[Process]]:
    """As `descendants`. Where one of them is below another, its processes count only for the nearer."""
    children: dict[int, list[Process]] = {}
    for entry in os.listdir("/proc"):
        process = look_up(int(entry)) if entry.isdigit() else None
        if process and process.pid not in roots:
            children.setdefault(process.parent, []).append(process)
    trees = {root: children.pop(root, []) for root in roots}
    for found in trees.values():
        for process in found:
            found.extend(children.pop(process.pid, ()))
    return {root: [process for process in found if process.alive] for root, found in trees.items()}


def send(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)


def wait_until(condition: Callable[[], object], seconds: float, interval: float = 0.02) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(interval)
    return True


def terminate(chosen: list[Process], seconds: float) -> None:
    """Ask, and wait a while."""
    send((process.pid for process in chosen), signal.SIGTERM)
    wait_until(lambda: not any(_is_alive(process.pid) for process in chosen), seconds)


def kill_descendants(spare: Callable[[Process], bool] = lambda process: False) -> None:
    """Freeze, then kill, so that no process sees another die and acts on it."""
    for _ in range(50):  # again, for any that were forked meanwhile
        doomed = [process for process in descendants() if not spare(process)]
        pids = [process.pid for process in doomed if not any(name in process.read("cmdline") for name in _JANITORS)]
        if not pids:
            if not wait_until(lambda: not any(_is_alive(process.pid) for process in doomed), 1):  # noqa: B023
                send((process.pid for process in doomed), signal.SIGKILL)
            return
        send(pids, signal.SIGSTOP)
        send(pids, signal.SIGKILL)
        wait_until(lambda: not any(map(_is_alive, pids)), 0.2)  # noqa: B023


def end_launched(spare: Callable[[Process], bool] = lambda process: False) -> None:
    """Like `kill_descendants`, but MPI's launchers are asked to end, after what has started them is gone."""
    launchers = [process for process in descendants() if process.name.startswith(_MPI_LAUNCHERS)]
    if launchers:
        theirs = {below.pid for launcher in launchers for below in (launcher, *descendants(launcher.pid))}
        kill_descendants(lambda process: process.pid in theirs or spare(process))
        terminate(launchers, 3)
    kill_descendants(spare)


def restore_signals() -> None:
    """Python ignores these, and so would a program that takes this process's place."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)


def _is_alive(pid: int) -> bool:
    process = look_up(pid)
    return process is not None and process.alive


def adopt_orphans() -> None:
    """Keeps them below this process, where `descendants` finds them."""
    with suppress(OSError, AttributeError):
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent(by: int = signal.SIGKILL) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, by, 0, 0, 0)


class Child:
    """A command whose orphans stay below this process."""

    def __init__(
        self,
        command: list[str],
        environment: Mapping[str, str],
        log: IO[bytes] | None = None,
        dies_with_parent: bool = False,
    ) -> None:
        adopt_orphans()
        try:
            # MPI ranks reach their launcher through an inherited descriptor.
            self._process = subprocess.Popen(
                command,
                env=environment,
                close_fds=False,
                stdout=log,
                stderr=log,
                preexec_fn=die_with_parent if dies_with_parent else None,
            )
        except OSError as error:
            raise CaptureError(cannot_start(command[0], error.strerror)) from error
        self.pid = self._process.pid

    def poll(self) -> int | None:
        """The exit status as a shell gives it: 128 and the number for a signal."""
        code = self._process.poll()
        return 128 - code if code is not None and code < 0 else code


def cannot_start(program: str, reason: str | None) -> str:
    return (
        f"`{program}` could not be started: {reason}. "
        "Check `command`, and that `modules` and `setup` put the program on PATH."
    )


class Interruption:
    """True once this process is asked to end, or, with `by_parent`, once its parent has gone."""

    def __init__(self, by_parent: bool = True) -> None:
        self.signal = ""
        self._parent = os.getppid() if by_parent else None
        for number in ENDING_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, self._note)

    def _note(self, number: int, frame: object) -> None:
        self.signal = signal.Signals(number).name

    def __bool__(self) -> bool:
        return bool(self.signal) or self._parent not in (None, os.getppid())
