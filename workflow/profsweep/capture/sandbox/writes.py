"""What a job would have changed, and what it wrote for real: the rows of writes.csv."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from profsweep.capture.sandbox import layer

CREATED, CHANGED, DELETED, RENAMED = "created", "changed", "deleted", "renamed"
DIVERTED, REFUSED, WRITTEN = "diverted", "refused", "written"


class Write(NamedTuple):
    path: str
    """A folder's ends with a slash."""
    action: str
    size: int | None
    outcome: str
    entry: layer.Entry | None = None

    @property
    def is_of_files(self) -> bool:
        """False for a folder that was only made or removed. What was in it has rows of its own."""
        return not self.path.endswith("/") or self.action == RENAMED


def diverted(out: Path) -> list[Write]:
    entries, hidden = list(layer.entries(out)), set(layer.hidden(out))
    # A name is taken into the layer before it is renamed, which may then fail or be undone.
    unmoved = {entry.path for entry in entries if entry.is_moved and entry.path == entry.content}
    moves = {entry.content: entry.path for entry in entries if entry.is_moved and entry.path not in unmoved}
    hidden -= unmoved
    rows = {path: _row(path, RENAMED if path in moves else DELETED, _status(path), DIVERTED) for path in hidden}
    for entry in entries:
        if entry.is_stand_in:
            if entry.path not in hidden and _differs(entry):
                rows[entry.path] = _row(entry.path, CHANGED, entry.status, DIVERTED, entry)
        elif entry.path not in unmoved:
            path = _after_moves(entry.path, moves)
            rows[path] = _row(path, CHANGED if path in hidden else CREATED, entry.status, DIVERTED, entry)
    return sorted((row for row in rows.values() if not _is_bytecode(row.path)), key=lambda row: row.path)


def written(out: Path) -> Iterator[Write]:
    """Not the temporary files that the job removed itself."""
    letters: dict[tuple[str, bool], str] = {}
    for letter, path, is_here in layer.journals(out):
        if letter != layer.NOT_RUN:
            letters[path, is_here] = letters.get((path, is_here), "") + letter
    for (path, is_here), done in sorted(letters.items()):
        status = _status(path) if is_here else None
        is_gone = status is None if is_here else done.endswith("d")
        if not _is_bytecode(path) and not (is_gone and done.startswith("c")):
            yield _row(path, DELETED if is_gone else CREATED if done.startswith("c") else CHANGED, status, WRITTEN)


def _row(
    path: str, action: str, status: os.stat_result | None, outcome: str, entry: layer.Entry | None = None
) -> Write:
    if status and stat.S_ISDIR(status.st_mode):
        return Write(f"{path}/", action, None, outcome, entry)
    return Write(path, action, status.st_size if status else None, outcome, entry)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _differs(entry: layer.Entry) -> bool:
    """A stand-in begins with the real file's size, mode and time, as exactly as its file system keeps times."""
    real, ours = _status(entry.path), entry.status
    if real is None or real.st_size != ours.st_size or (real.st_uid == ours.st_uid and real.st_mode != ours.st_mode):
        return True
    return ours.st_mtime_ns not in (real.st_mtime_ns, real.st_mtime_ns // 10**9 * 10**9)


def _after_moves(path: str, moves: dict[str, str]) -> str:
    """Where a path of the layer is for the job, if a real folder above it was renamed."""
    above, names, seen = os.path.dirname(path), [os.path.basename(path)], set()
    while moves and above != "/":
        if above in moves and above not in seen:
            seen.add(above)
            above = moves[above]
        above, name = os.path.split(above)
        names.append(name)
    return os.path.join(above, *reversed(names))


def _is_bytecode(path: str) -> bool:
    return "/__pycache__/" in f"{path}/" or path.endswith(".pyc")
