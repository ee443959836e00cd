"""Times Python's garbage collections without running any Python in them.

A callback that is written in Python would change the program. Its signal handlers could run there, and what they raise
would be lost, such as the SystemExit that ends a job. Its other threads could go on in the middle of a call that is
otherwise atomic, such as `list(table.items())`. So the callbacks here are put together from functions written in C.
"""

from __future__ import annotations

import gc
import os
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import repeat
from operator import attrgetter, itemgetter
from time import perf_counter_ns
from types import SimpleNamespace
from typing import Any, NamedTuple

from .events import Events

OLDEST = 2
# The log is read after steps. A pause of hours makes it forget the first collections of that pause.
_MOST = 50_000
_RECENT = 64


class Collection(NamedTuple):
    step: int
    phase: str
    ns: int
    is_full: bool


class CollectionLog:
    def __init__(self, events: Events) -> None:
        self._latest = latest = SimpleNamespace(began=0, ended=0)
        self._entries: deque[Any] = deque(maxlen=_MOST)
        self._recent: deque[tuple[int, int]] = deque(maxlen=_RECENT)

        # The iterators do their work once for each item that is asked of them.
        clock, counts = iter(perf_counter_ns, None), map(attrgetter("count"), repeat(events))
        phases = map(itemgetter(-1), repeat(events.phases))
        spans = map(attrgetter("began", "ended", "stop"), repeat(latest))
        noting_span = map(self._recent.append, map(attrgetter("began", "ended"), repeat(latest)))
        noting_start, noting_end = (map(partial(setattr, latest, name), clock) for name in ("began", "ended"))
        logging = map(self._entries.append, zip(noting_end, noting_span, counts, phases, spans))

        class Moments:
            start, stop = property(partial(next, noting_start)), property(partial(next, logging))

        # Python calls each with "start" or "stop", and a dictionary. The first keeps that as `latest.stop`.
        self._callbacks = [partial(setattr, latest), partial(getattr, Moments())]
        os.register_at_fork(after_in_child=self.stop)

    @property
    def is_on(self) -> bool:
        return self._callbacks[0] in gc.callbacks

    def start(self) -> None:
        gc.callbacks.extend(self._callbacks)

    def stop(self) -> None:
        gc.callbacks[:] = [one for one in gc.callbacks if one not in self._callbacks]

    def take(self) -> Iterator[Collection]:
        """Those since the last call."""
        for _ in range(len(self._entries)):
            *_, step, phase, (began, ended, about) = self._entries.popleft()
            if began:  # or it was running as the log started
                yield Collection(step, phase, ended - began, about["generation"] == OLDEST)

    def was_collecting_at(self, ns: int) -> bool:
        """For a moment that has only just passed."""
        if self._latest.ended < self._latest.began <= ns:  # one is running
            return True
        for began, ended in list(self._recent)[::-1]:
            if began <= ns:
                return bool(began and ns <= ended)
        return False
