"""Keeps a profile's checkpoints away from the real ones: they go below the run's own folder.

The program still finds them under the names that it gave, so it can rename, copy, load and delete them as ever.

Unlike other hooks, these never fall back on the program's own call, which would write the real file. An error in
writing the diverted one is the program's to meet, and if a hook fails, or Python's own functions cannot be hooked,
the run is stopped.
"""

from __future__ import annotations

import io
import os
import shutil
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import places
from .hooks import TRACED, Hook
from .names import Name
from .parts import Probe

_SUFFIXES = (".pt", ".pth", ".ckpt", ".safetensors", ".pt.tar", ".pth.tar")
_UNGUARDED = (
    "The program was stopped, since its checkpoints could not be kept away from the real ones. If it has none to lose, "
    "set `capture.divert_checkpoints: false`."
)


class Checkpoints:
    def __init__(self, probe: Probe, is_data: Callable[[], bool]) -> None:
        """What is saved while `is_data` is a loader's cache."""
        self._root = os.path.join(os.environ["PROFSWEEP_RUN_DIR"], "checkpoints")
        self._probe, self._is_data, self._stat = probe, is_data, os.stat
        self._known: set[str] = set()
        self._folders: tuple[str, ...] = ()
        """Those that the program believes it has written, each with a closing slash. All within them is diverted."""
        self._training = self._installed = False
        self._began = time.time()
        self.feature = probe.hooks.feature("diversion")
        self.feature.when_lost.append(self.stop_program)

    def stop_program(self, error: Exception) -> None:
        self._probe.events.failed.tell(_UNGUARDED)
        self._probe.link.hold()  # also after its window, where the run has not failed

    def begin_training(self) -> None:
        """Divert new files too from now on. Before training, a new file is taken for a data cache."""
        self._training = True
        self._install()

    def saving(self, place: int, name: str, is_folder: bool) -> Callable[..., Any]:
        """A wrapper for `wrapping`, for a function that writes to the file or folder in that argument."""
        return _changing(place, name, self._divert_folder if is_folder else self.divert)

    def loading(self, place: int, name: str) -> Callable[..., Any]:
        return _changing(place, name, lambda path: self._find(path, True))

    def divert(self, path: Any) -> Any:
        if hasattr(path, "fileno"):
            self._divert_open(path)
        text = _absolute(path)
        if not text or places.is_passing(text) or self._is_data() or not (self._training or self._exists(text)):
            return path
        self._install()
        if not self._known:
            print(f"profsweep: checkpoints such as {text} are written below {self._root}.", file=sys.stderr)
        self._known.add(text)
        os.makedirs(os.path.dirname(self._root + text), exist_ok=True)
        return self._root + text

    def _divert_open(self, file: Any) -> None:
        """Only now does a file of any name turn out to be a checkpoint. It is still empty, and is swapped."""
        with suppress(OSError, AttributeError):
            name, status = file.name, os.fstat(file.fileno())
            is_new = stat.S_ISREG(status.st_mode) and not (status.st_size or file.tell())
            if is_new and self._training and self._is_real(name) and os.path.samestat(status, self._stat(name)):
                os.remove(name)
                with open(self.divert(name), "w+b") as diverted:
                    os.dup2(diverted.fileno(), file.fileno(), inheritable=False)

    def _find(self, path: Any, surely: bool = False) -> Any:
        """Where it is now. Another rank may have written it."""
        if surely or self._is_checkpoint(path):
            text = _absolute(path)
            if text and self._exists(self._root + text):
                return self._root + text
        return path

    def _is_checkpoint(self, path: Any) -> bool:
        if not isinstance(path, (str, os.PathLike)):
            return False
        return str(path).endswith(_SUFFIXES) or (bool(self._known) and self._is_known(_absolute(path)))

    def _is_known(self, path: str) -> bool:
        return path in self._known or f"{path}/".startswith(self._folders)

    def _holds_checkpoints(self, folder: Any) -> bool:
        return self._is_real(folder) and any(
            name.endswith(_SUFFIXES) for *_, names in os.walk(folder) for name in names
        )

    def _is_from_earlier(self, path: Any) -> bool:
        text = _absolute(path)
        with suppress(OSError):
            return bool(text) and places.is_users(text) and self._stat(text).st_mtime < self._began
        return False

    def _exists(self, path: str) -> bool:
        try:
            return bool(self._stat(path, follow_symlinks=False))
        except OSError:
            return False

    def _install(self) -> None:
        if self._installed:
            return
        self._installed = True
        finding = ("stat", "lstat", "readlink", "chmod", "utime", "access", "listdir")
        self.feature.install(
            wrapping((io, "open"), self._open, alias="builtins:open"),
            *(wrapping((os, name), _changing(0, "path", self._find)) for name in finding),
            *(wrapping((os, name), self._remove) for name in ("remove", "unlink")),
            *(wrapping((os, name), self._transfer) for name in ("rename", "replace", "link", "symlink")),
            wrapping((shutil, "copyfile"), self._transfer),
            wrapping((shutil, "rmtree"), self._remove_folder),
            wrapping((os, "mkdir"), self._make_folder),
        )

    def _open(self, original: Any, /, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        # What replaces a binary file during training may be a checkpoint, whatever its name.
        if self._is_checkpoint(file) or (mode in ("wb", "w+b") and self._training and self._is_from_earlier(file)):
            file = self.divert(file) if "w" in mode or "x" in mode else self._find(file)
        return original(file, mode, *args, **kwargs)

    def _remove(self, original: Any, /, path: Any, **kwargs: Any) -> None:
        """Keeping the last few must not cost the real run its own."""
        is_plain = kwargs.get("dir_fd") is None
        if is_plain and self._is_real(path) and os.path.islink(path):
            target = os.path.realpath(path)
            if self._is_checkpoint(target) or self._holds_checkpoints(target):
                self._known.add(_absolute(path))
        if is_plain and self._is_checkpoint(path):
            path = self._find(path)
            if self._is_real(path):
                return
        original(path, **kwargs)

    def _remove_folder(self, original: Any, /, path: Any, *args: Any, **kwargs: Any) -> None:
        if _absolute(path) and kwargs.get("dir_fd") is None:
            is_spared = self._training and (self._is_checkpoint(path) or self._holds_checkpoints(path))
            original(self._root + _absolute(path), ignore_errors=True)
            if is_spared and not places.is_passing(_absolute(path)):
                self._divert_folder(path)
                return None
        return original(path, *args, **kwargs)  # type: ignore[no-any-return]

    def _divert_folder(self, path: Any) -> Any:
        if (diverted := self.divert(path)) is not path:
            self._folders += (f"{_absolute(path)}/",)
        return diverted

    def _make_folder(self, original: Any, /, path: Any, *args: Any, **kwargs: Any) -> None:
        if f"{_absolute(path)}/".startswith(self._folders):
            return os.makedirs(self._root + _absolute(path), exist_ok=True)
        return original(path, *args, **kwargs)  # type: ignore[no-any-return]

    def _move_folder(self, src: Any, dst: Any) -> None:
        self._divert_folder(dst)
        for part in filter(self._exists, (_absolute(src), self._root + _absolute(src))):
            shutil.copytree(part, self._root + _absolute(dst), dirs_exist_ok=True)
        shutil.rmtree(src)

    def _transfer(self, original: Any, /, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
        renames = original.__name__ in ("rename", "replace")
        moves = renames and self._training and os.path.isdir(src) and not places.is_passing(_absolute(dst))
        if moves and (self._find(src, True) is not src or self._is_checkpoint(dst) or self._holds_checkpoints(src)):
            return self._move_folder(src, dst)
        found = self._find(src)
        if original.__name__ == "symlink" and _absolute(src) and _absolute(dst):
            target = os.path.join(os.path.dirname(dst), src)
            found = src if (diverted := self._find(target, True)) is target else diverted
        if found is not src or self._is_checkpoint(dst):
            dst = self.divert(dst)
        if renames and self._is_checkpoint(found) and self._is_real(found):
            return shutil.copyfile(found, self.divert(dst))  # last.pt becomes previous.pt only in this run's eyes
        return original(found, dst, *args, **kwargs)

    def _is_real(self, path: Any) -> bool:
        text = _absolute(path)
        return bool(text) and not places.is_passing(text) and not self._is_data() and self._exists(text)


def wrapping(target: str | Name | tuple[Any, str], wrapper: Callable[..., Any], alias: str = "") -> Hook:
    return Hook(target, lambda call: call.wrap(wrapper), TRACED, alias)


def _changing(place: int, name: str, change: Callable[[Any], Any]) -> Callable[..., Any]:
    def call(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        if len(args) > place:
            args = (*args[:place], change(args[place]), *args[place + 1 :])
        elif name in kwargs:
            kwargs[name] = change(kwargs[name])
        return original(*args, **kwargs)

    return call


def _absolute(path: Any) -> str:
    """Empty for what is no local path."""
    is_local = isinstance(path, (str, os.PathLike)) and "://" not in str(path)
    return os.path.abspath(os.fsdecode(path)) if is_local else ""
