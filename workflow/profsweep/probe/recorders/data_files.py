"""Lists the files that the program opens once it trains, for the task to take out of the page cache afterwards."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any

from ..parts import Probe

# A write for each file would slow a loader of small ones. The last few of each process are lost when it is killed.
_AT_ONCE = 64


class DataFiles:
    def __init__(self, probe: Probe) -> None:
        self._folder = os.path.join(probe.link.folder, "data")
        self._unsaid: list[Any] = []
        self._last: Any = None
        self._said = 0
        os.register_at_fork(after_in_child=self._start_afresh)

    def note(self, name: Any) -> None:
        if name is not self._last:
            self._last = name
            self._unsaid.append(name)
            # The first few go at once, since a data set may be only a few large files.
            if len(self._unsaid) > min(self._said // _AT_ONCE, _AT_ONCE):
                self._say()

    def _start_afresh(self) -> None:
        self._unsaid, self._said = [], 0

    def _say(self) -> None:
        names, self._unsaid = self._unsaid, []
        self._said += len(names)
        with suppress(OSError, TypeError):
            here = os.getcwdb()
            text = b"".join(os.path.join(here, os.fsencode(name)) + b"\0" for name in names if type(name) is not int)
            log = os.open(os.path.join(self._folder, str(os.getpid())), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            try:
                os.write(log, text)
            finally:
                os.close(log)
