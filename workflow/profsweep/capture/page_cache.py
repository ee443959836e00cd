"""Takes the data that a run has read out of the node's page cache again, so that it does not flatter the next run.

Only the copies in memory are dropped, and none that a process has mapped. No file is changed.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from profsweep.probe.protocol import LIBRARY_NAME

# A training that has read less from storage has found its data cached, perhaps for another job, and leaves it so.
_LEAST_MB = 8
_PATIENCE_S = 20
_NOT_DATA = ("/proc/", "/sys/", "/dev/", "/usr/", "/etc/")


def release(files: Iterable[str], read_mb: float) -> None:
    """`read_mb` is what the program has read from storage since its first step."""
    if read_mb < _LEAST_MB:
        return
    give_up = time.monotonic() + _PATIENCE_S
    for path in files:
        if time.monotonic() < give_up and _is_data(path):
            with suppress(OSError), open(path, "rb", buffering=0) as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _is_data(path: str) -> bool:
    is_code = "-packages/" in path or path.endswith((".py", ".pyc")) or LIBRARY_NAME.search(path)
    return not (is_code or path.startswith(_NOT_DATA)) and os.path.isfile(path)
