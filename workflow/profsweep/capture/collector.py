"""The traces of a program that runs its own profiler."""

from __future__ import annotations

import glob
import os
import shutil
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from profsweep.capture.profilers import put

# Ranks write their traces within moments of each other.
_QUIET_SECONDS = 5.0


class Collector:
    """Takes only the files that were written after `since`, which is by the file system's clock."""

    def __init__(self, pattern: str, out: Path, since: int) -> None:
        pattern = pattern.replace("${PROFSWEEP_RUN_DIR}", "$PROFSWEEP_RUN_DIR")
        parts = os.path.expanduser(pattern).split("$PROFSWEEP_RUN_DIR")
        self._pattern = glob.escape(str(out / "output")).join(map(os.path.expandvars, parts))
        self._out, self._since = out, since
        self._sizes: dict[Path, int] = {}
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
        uses = Counter(file.name for file in files)
        for number, file in enumerate(files):
            name = file.name if uses[file.name] == 1 else f"{number}-{file.name}"
            put(file, self._out / "raw" / name, shutil.copyfile)

    def _find(self) -> dict[Path, int]:
        found = {}
        for path in map(Path, glob.glob(self._pattern, recursive=True)):
            with suppress(OSError):
                if path.is_file() and path.stat().st_mtime_ns >= self._since and not self._is_of_another_run(path):
                    found[path.resolve()] = path.stat().st_size
        return found

    def _is_of_another_run(self, path: Path) -> bool:
        """`**` may reach the results folder."""
        folders = (folder for folder in path.resolve().parents if folder != self._out.resolve())
        return any((folder / "capture.json").exists() or (folder / ".control").exists() for folder in folders)
