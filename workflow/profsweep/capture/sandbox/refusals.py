"""Finds in a job's log the writes that went past the preloaded library and failed.

The kernel tells only the program of such a write, so what the program printed is all there is to go by.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

_LOG_BYTES = 1 << 20
# Not ssh's "Permission denied (publickey)".
_REFUSED = re.compile(r"permission denied(?! \((?!os error))|EACCES|os error 13\b", re.IGNORECASE)
# What such a program is told of a folder that only the layer has.
_MISSING = re.compile(r"no such file or directory|ENOENT", re.IGNORECASE)
_QUOTED = re.compile(r"""['"`\u2018]([^'"`\u2018\u2019\n]+)['"`\u2019]""")
_BARE = re.compile(r"""[^\s'"`:,;()\[\]{}=]+""")


def find(log: Path, diverted: Collection[str], working_folder: str, is_fenced: bool) -> list[str]:
    """Their paths. `diverted` are those of the layer's folders, each with its closing slash."""
    found = []
    for line in _last_lines(log):
        if is_fenced and _REFUSED.search(line):
            found += [path for path in _paths(line, working_folder) if _user_may_write(path)][:1]
        elif diverted and _MISSING.search(line) and re.search(r"os error 2\b|: no such file", line):
            found += [path for path in _paths(line, working_folder) if f"{os.path.dirname(path)}/" in diverted][:1]
    return list(dict.fromkeys(found))


def _last_lines(log: Path) -> list[str]:
    try:
        with log.open("rb") as file:
            file.seek(max(0, log.stat().st_size - _LOG_BYTES))
            return os.fsdecode(file.read()).splitlines()
    except OSError:
        return []


def _paths(line: str, working_folder: str) -> Iterator[str]:
    """What the line may name, the likeliest first: programs put their own name before the file's."""
    words = [word for word in _BARE.findall(line) if re.search(r"/|\w\.[A-Za-z]", word)]
    for text in [*_QUOTED.findall(line), *reversed(words)]:
        if "\0" not in text:
            yield os.path.normpath(os.path.join(working_folder, text))


def _user_may_write(path: str) -> bool:
    """If not, the error is the file system's own."""
    if os.path.lexists(path):
        return os.access(path, os.W_OK) and not path.startswith(("/dev/", "/proc/", "/sys/"))
    return os.access(os.path.dirname(path), os.W_OK | os.X_OK)
