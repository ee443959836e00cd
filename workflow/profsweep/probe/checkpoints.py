"""Keeps a profile's checkpoints away from the real ones: they go below the run's own folder.

The program still finds them under the names that it gave, so it can rename, copy, load and delete them as ever.
"""

from __future__ import annotations

import builtins
import io
import os
import shutil
import sys
from collections.abc import Callable
from typing import Any

from . import places
from .imports import Stand

_SUFFIXES = (".pt", ".pth", ".ckpt", ".safetensors", ".pt.tar", ".pth.tar")


class Checkpoints:
    def __init__(self, is_data: Callable[[], bool]) -> None:
        """What is saved while `is_data` is a loader's cache."""
        self._root = os.path.join(os.environ["PROFSWEEP_RUN_DIR"], "checkpoints")
        self._is_data, self._stat = is_data, os.stat
        self._known: set[str] = set()
        self._training = self._installed = False

    def begin_training(self) -> None:
        """Until now a new file was data, and only one that exists was in danger."""
        self._training = True
        self._install()

    def saving(self, place: int, name: str) -> Callable[..., Any]:
        """A wrapper for `imports.around`, for a function that writes to the file or folder in that argument."""
        return _changing(place, name, self.divert)

    def loading(self, place: int, name: str) -> Callable[..., Any]:
        return _changing(place, name, lambda path: self._find(path, True))

    def divert(self, path: Any) -> Any:
        text = _absolute(path)
        if not text or places.is_passing(text) or self._is_data() or not (self._training or self._exists(text)):
            return path
        self._install()
        if not self._known:
            print(f"profsweep: checkpoints such as {text} are written below {self._root}.", file=sys.stderr)
        self._known.add(text)
        os.makedirs(os.path.dirname(self._root + text), exist_ok=True)
        return self._root + text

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
        return str(path).endswith(_SUFFIXES) or (bool(self._known) and _absolute(path) in self._known)

    def _exists(self, path: str) -> bool:
        try:
            return bool(self._stat(path, follow_symlinks=False))
        except OSError:
            return False

    def _install(self) -> None:
        if self._installed:
            return
        self._installed = True
        builtins.open = io.open = Stand(io.open, self._open)
        for name in ("stat", "lstat", "chmod", "utime", "access"):
            setattr(os, name, Stand(getattr(os, name), _changing(0, "path", self._find)))
        for name in ("remove", "unlink"):
            setattr(os, name, Stand(getattr(os, name), self._remove))
        for owner, name in ((os, "rename"), (os, "replace"), (os, "link"), (os, "symlink"), (shutil, "copyfile")):
            setattr(owner, name, Stand(getattr(owner, name), self._transfer))

    def _open(self, original: Any, /, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if self._is_checkpoint(file):
            file = self.divert(file) if "w" in mode or "x" in mode else self._find(file)
        return original(file, mode, *args, **kwargs)

    def _remove(self, original: Any, /, path: Any, **kwargs: Any) -> None:
        """Keeping the last few must not cost the real run its own."""
        if kwargs.get("dir_fd") is None and self._is_checkpoint(path):
            path = self._find(path)
            if self._is_real(path):
                return
        original(path, **kwargs)

    def _transfer(self, original: Any, /, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
        found = self._find(src)
        if found is not src or self._is_checkpoint(dst):
            dst = self.divert(dst)
        if original.__name__ in ("rename", "replace") and self._is_checkpoint(found) and self._is_real(found):
            return shutil.copyfile(found, self.divert(dst))  # last.pt becomes previous.pt only in this run's eyes
        return original(found, dst, *args, **kwargs)

    def _is_real(self, path: Any) -> bool:
        text = _absolute(path)
        return bool(text) and not places.is_passing(text) and not self._is_data() and self._exists(text)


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
