"""Times the usual calls of a watched job's steps without running their hooks.

Between two steps the processor's caches forget the probe. So each of its functions costs microseconds, and all the
hooks cost 2% of a step of 10 ms. But most steps teach them nothing new. So a call that its hook's `Routine` finds
usual is only marked, for the tally. Once a second, and whenever anything else happens, the hooks run as always.
"""

from __future__ import annotations

from collections.abc import Callable
from threading import get_ident
from time import monotonic
from typing import Any

from .events import Events

STEP = "step"
"""The mark of a step's end. The other marks are the phases that begin."""


class Shortcut:
    def __init__(self, events: Events, stamp: Callable[[], int], marks: list[Any]) -> None:
        """Made in the thread that trains. It adds a stamp and a mark to `marks` each time."""
        self._events, self._phases, self._thread = events, events.phases, get_ident()
        self._stamp, self._marks = stamp, marks
        self.open_until = 0.0

    def begin(self, phase: str, is_usual: Callable[..., object], args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """False if the call needs its hook."""
        is_open = not (self._phases[-1] or self._events.postponed) and monotonic() < self.open_until
        if not (is_open and get_ident() == self._thread and is_usual(args, kwargs)):
            return False
        self._phases.append(phase)
        try:
            self._marks += self._stamp(), phase
        except Exception as error:
            self._events.fail(error)
        return True

    def end(self, phase: str, has_returned: bool) -> None:
        """A usual update ends a step."""
        if self._phases[-1] == phase:
            self._phases.pop()
        mark = self._phases[-1]
        if phase == "optimizer" and has_returned:
            self._events.count += 1
            mark = STEP
        try:
            self._marks += self._stamp(), mark
        except Exception as error:
            self._events.fail(error)
