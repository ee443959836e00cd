"""Which files are the user's own."""

from __future__ import annotations

import os
import sys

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
