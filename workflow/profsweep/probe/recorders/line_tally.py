"""The seconds that a watched job spends at each of the user's lines, and in compilers.

The reporter's thread takes these samples. Unlike lines.py it uses no signal, which could disturb the program. So Python
that runs for less than 5 ms on end may be missed, and its time goes to a later line.
"""

from __future__ import annotations

import threading

from .. import places
from ..events import PAUSES
from ..parts import Probe
from ..watching.protocol import STARTUP
from .tally import Tally

_COMPILERS = ("/torch/_dynamo/convert_frame.py", "/torch/_inductor/compile_fx.py", "/jax/_src/compiler.py")


class LineTally:
    """Fills `lines` and `doing` of the record."""

    def __init__(self, probe: Probe, tally: Tally) -> None:
        self._events, self._record, self._tally = probe.events, probe.link.record, tally
        self._follow_this_thread()
        self._has_begun = False
        self._events.going_on.listen(self._begin)
        self._events.sampling.listen(probe.hooks.feature("lines").guarded(self._take))

    def _follow_this_thread(self) -> None:
        self._thread, self._code = threading.get_ident(), places.OwnCode()

    def _begin(self) -> None:
        self._follow_this_thread()
        self._has_begun = True

    def _take(self, seconds: float) -> None:
        phase, spot = self._events.phase if self._has_begun else STARTUP, places.NO_SPOT
        is_compiling = False
        # The frames are let go at once. They would keep the variables of a function that has returned.
        for file, line, function in places.stack_of(places.frames_of(self._thread)):
            if self._code.name(file):
                spot = places.spot(file, line, function)
                break
            # A program imports the compiler with its first optimizer, whether it compiles or not.
            is_compiling = file.endswith(_COMPILERS) or (is_compiling and not file.startswith("<frozen importlib"))
        if phase not in PAUSES and is_compiling:
            phase = "compiling"
            self._tally.compiling_s += seconds
        elif phase not in PAUSES and self._tally.is_waiting:
            phase = "wait"
        lines, self._record["doing"] = self._record.setdefault("lines", {}), (phase, *spot)
        lines[phase, spot] = lines.get((phase, spot), 0) + seconds
