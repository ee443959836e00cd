"""The traces of a program that runs its own profiler."""

from __future__ import annotations

import glob
import os
import shutil
import stat
import time
from collections import Counter
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from profsweep.capture.profilers import put
from profsweep.capture.sandbox import layer

# Ranks write their traces within moments of each other.
_QUIET_SECONDS = 5.0


class Collector:
    """Takes only the files that were written after `since`, which is by the file system's clock."""

    def __init__(self, pattern: str, out: Path, since: int) -> None:
        pattern = pattern.replace("${PROFSWEEP_RUN_DIR}", "$PROFSWEEP_RUN_DIR")
        parts = os.path.expanduser(pattern).split("$PROFSWEEP_RUN_DIR")
        self._pattern = glob.escape(str(out / "output")).join(map(os.path.expandvars, parts))
        self._out, self._since = out, since
        self._sizes: dict[tuple[Path, Path], int] = {}
        self._changed = self._looked = time.monotonic()

    def settled(self) -> bool:
        """Whether traces have been written, and have stopped growing."""
        now = time.monotonic()
        if now > self._looked + 1:
            sizes, self._looked = self._find(), now
            if sizes != self._sizes:
                self._sizes, self._changed = sizes, now
        return bool(self._sizes) and all(self._sizes.values()) and self._looked > self._changed + _QUIET_SECONDS

    def collect(self) -> None:
        files = sorted(self._find())
        uses = Counter(path.name for path, _ in files)
        for number, (path, content) in enumerate(files):
            name = path.name if uses[path.name] == 1 else f"{number}-{path.name}"
            put(content, self._out / "raw" / name, shutil.copyfile)

    def _find(self) -> dict[tuple[Path, Path], int]:
        """The size for each path as the program knows it, together with the file that has its content."""
        found = {}
        wanted = os.path.realpath(self._pattern).split("/")
        for entry in layer.entries(self._out):
            is_new = stat.S_ISREG(entry.status.st_mode) and entry.status.st_mtime_ns >= self._since
            if is_new and not entry.is_partial and _matches(entry.path.split("/"), wanted):
                found[Path(entry.path), Path(entry.content)] = entry.status.st_size
        for path in map(Path, glob.glob(self._pattern, recursive=True)):
            with suppress(OSError):
                if path.is_file() and path.stat().st_mtime_ns >= self._since and not self._is_of_another_run(path):
                    found[path.resolve(), path.resolve()] = path.stat().st_size
        return found

    def _is_of_another_run(self, path: Path) -> bool:
        """`**` may reach the results folder."""
        folders = (folder for folder in path.resolve().parents if folder != self._out.resolve())
        return any((folder / "capture.json").exists() or (folder / ".control").exists() for folder in folders)


def _matches(names: list[str], pattern: list[str]) -> bool:
    """As glob would, for a path that is only in the sandbox."""
    if not pattern or not names:
        return not names and set(pattern) <= {"**"}
    if pattern[0] == "**":
        return _matches(names, pattern[1:]) or _matches(names[1:], pattern)
    return fnmatchcase(names[0], pattern[0]) and _matches(names[1:], pattern[1:])
