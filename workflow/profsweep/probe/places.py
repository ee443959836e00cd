"""Which files and lines are the user's own."""

from __future__ import annotations

import gc
import linecache
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from types import FrameType
from typing import Tuple

from . import libraries

PROBE_FOLDER = os.path.dirname(__file__) + os.sep

Place = Tuple[str, int]
Frame = Tuple[str, int, str]
"""A file, a line and a function."""
Spot = Tuple[str, int, str, str]
"""The same with the line's text, for a finding to point at."""
NOWHERE, NO_SPOT = ("", 0), ("", 0, "", "")
_FRAMEWORKS = ("torch", "lightning", "pytorch_lightning", "lightning_fabric", "transformers", "accelerate")
OF_LOADER = "/torch/utils/data/"
_MOST_CHARACTERS = 200
_START = os.getcwd() + os.sep
_OURS = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_LIBRARIES = (os.path.dirname(os.__file__), _OURS, "/proc/", "/sys/", "/dev/", "/etc/", "/usr/", "/var/", "/run/")


def is_passing(path: str) -> bool:
    """In the run's own folder, or in a temporary one. `path` is absolute."""
    if path.startswith(os.path.dirname(os.environ.get("PROFSWEEP_RUN_DIR", "\0/")) + os.sep):
        return True
    temporary = (os.path.join(folder, "") for folder in ("/tmp", "/dev/shm", os.environ.get("TMPDIR") or "/tmp"))
    return path.startswith(tuple(temporary)) and not path.startswith(_START)


def is_users(path: str) -> bool:
    """Neither installed, nor a cache, nor passing. `path` is absolute."""
    if "/site-packages/" in path or "/dist-packages/" in path or path.startswith(_LIBRARIES[:2]):
        return False
    if path.startswith(_START):
        return "/." not in path[len(_START) - 1 :] and not is_passing(path)
    elsewhere = ("/.cache/" in path) or path.startswith((*_LIBRARIES, os.path.join(sys.prefix, "")))
    return not (elsewhere or is_passing(path))


def users_frames() -> list[FrameType]:
    """The calls in progress, innermost first. Where none is in the user's files, those of an installed training."""
    callers = [frame for frame in frames() if _is_callers(frame)]
    return [frame for frame in callers if is_users(os.path.abspath(frame.f_code.co_filename))] or callers


class OwnCode:
    """Made at the end of a step. An installed package on the stack then does the training, and is the user's."""

    def __init__(self) -> None:
        self._packages = {libraries.installed_package(frame.f_code.co_filename) for frame in frames()}
        self._packages -= {"", *libraries.KNOWN}
        self._names: dict[str, str] = {}

    def name(self, file: str) -> str:
        """Empty for a library's. A file of the study begins with `./`."""
        if file not in self._names:
            path = os.path.abspath(file)
            is_own = file.endswith(".py") and (is_users(path) or libraries.installed_package(path) in self._packages)
            is_own = is_own and not libraries.GENERATED.search(path)
            self._names[file] = (f"./{path[len(_START) :]}" if path.startswith(_START) else path) * is_own
        return self._names[file]

    def text(self, stack: Iterable[Frame]) -> str:
        return "\n".join(f"{self.name(file)}({line}): {function}" for file, line, function in stack)

    def source(self, stacks: Iterable[Iterable[Frame]]) -> dict[str, str]:
        lines = {frame for stack in stacks for frame in stack}
        return {self.text([frame]): linecache.getline(*frame[:2]).strip()[:_MOST_CHARACTERS] for frame in lines}


def caller() -> Place:
    return next(map(of, users_frames()), NOWHERE)


def callers_spots() -> list[Spot]:
    """The innermost first."""
    return [spot(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name) for frame in users_frames()]


def callers_spot() -> Spot:
    return next(iter(callers_spots()), NO_SPOT)


def spot_of_error(error: BaseException) -> Spot:
    """The innermost line of the user's that it has passed."""
    for frame, line in passed_by(error)[::-1]:
        file = frame.f_code.co_filename
        if file.endswith(".py") and is_users(os.path.abspath(file)):
            return spot(file, line, frame.f_code.co_name)
    return NO_SPOT


def passed_by(error: BaseException) -> list[tuple[FrameType, int]]:
    """Each frame with its line, the innermost last. Importing `traceback` for this could break a signal handler."""
    found, entry = [], error.__traceback__
    while entry is not None:
        found.append((entry.tb_frame, entry.tb_lineno))
        entry = entry.tb_next
    return found


def spot(file: str, line: int, function: str) -> Spot:
    return shown(file), line, function, linecache.getline(file, line).strip()[:_MOST_CHARACTERS]


def full_path(file: str) -> str:
    """Of a file as `shown` names it. The program may have changed its folder since."""
    return os.path.join(_START, file)


def is_called_by_user() -> bool:
    """Whether the nearest caller that is neither Python's own library nor the probe is the user's code."""
    for frame in frames():
        if _is_callers(frame) or _package(frame) in _FRAMEWORKS:
            return is_users(os.path.abspath(frame.f_code.co_filename))
    return False


def frameworks_between() -> set[str]:
    """Those that the nearest code of anyone else went through to get here."""
    return set(map(_package, takewhile(lambda frame: not _is_callers(frame), frames()))) & set(_FRAMEWORKS)


def of(frame: FrameType) -> Place:
    return shown(frame.f_code.co_filename), frame.f_lineno


def shown(file: str) -> str:
    """A file of the study is named from its folder."""
    path = os.path.abspath(file)
    return path[len(_START) :] if path.startswith(_START) else path


def stack_of(chain: Iterable[FrameType]) -> tuple[Frame, ...]:
    stack = []
    for frame in chain:
        if line := frame.f_lineno:  # a jump has none
            stack.append((frame.f_code.co_filename, line, frame.f_code.co_name))
    return tuple(stack)


def frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def frames_from(frame: FrameType | None) -> list[FrameType]:
    """The innermost first. For another thread, use `frames_of`."""
    chain = []
    while frame is not None:
        chain.append(frame)
        frame = frame.f_back
    return chain


def frames_of(thread: int) -> list[FrameType]:
    """Python 3.11 makes a frame's object when it is first asked for, and may collect garbage in the middle of that.

    It can then deadlock (CPython's gh-106883), or let the other thread return from the frame, and crash.
    """
    if sys.version_info[:2] != (3, 11) or not gc.isenabled():
        return frames_from(sys._current_frames().get(thread))
    gc.disable()
    try:
        return frames_from(sys._current_frames().get(thread))
    finally:
        gc.enable()


def is_ours(frame: FrameType) -> bool:
    return _package(frame) == __package__


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_callers(frame: FrameType) -> bool:
    path = frame.f_code.co_filename
    is_pythons = path.startswith(_LIBRARIES[0]) and "-packages/" not in path
    return path.endswith(".py") and not (is_pythons or is_ours(frame) or _package(frame) in _FRAMEWORKS)


def spot_within_loader(stack: Sequence[Frame], code: OwnCode) -> Spot:
    """The innermost line of the user's that a DataLoader has called."""
    of_loader = [depth for depth, (path, _, _) in enumerate(stack) if OF_LOADER in path]
    own = [frame for frame in stack[: max(of_loader, default=0)] if code.name(frame[0])]
    return spot(*own[0]) if own else NO_SPOT
