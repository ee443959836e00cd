"""Samples the line that the training thread is at, while the window is open.

Neither usual way is right alone. A signal handler runs only once Python goes on, which after `a @ b` is at a later
line. A thread runs only once it has the interpreter, which after pure Python is at a later line too. So at each tick a
thread tries first, and a signal follows only if that has not got the interpreter in time.
"""

from __future__ import annotations

import bisect
import os
import signal
import struct
import threading
from collections import defaultdict
from time import perf_counter_ns, sleep
from types import FrameType
from typing import Any

from .. import places
from ..collection_log import CollectionLog
from ..events import PAUSES
from ..parts import Probe
from .timeline import Timeline

_SIGNAL = signal.SIGRTMAX - 3
_CLOCK_MONOTONIC, _SIGEV_THREAD_ID, _TIMER_ABSTIME = 1, 4, 1
_PERIOD_NS, _SHORT_PERIOD_NS, _THREADS_TURN_NS = 20_000_000, 4_000_000, 250_000
# After each so many samples they come half as often, which bounds the memory of a window of hours.
_MANY = 5000
# Multiples of this spread the ticks evenly over a step of any length.
_GOLDEN = 0.6180339887
# A device's clock and the host's part by less than this.
_DRIFT = 1e-4
_COLLECTIVES = "/distributed_c10d.py"


class Sampler:
    def __init__(self, probe: Probe, collections: CollectionLog) -> None:
        self._record, self._collections = probe.link.record, collections
        self._timeline: Timeline | None = None
        """While samples are taken."""
        self._sampled: Timeline | None = None
        self._stacks: dict[tuple[places.Frame, ...], int] = {}
        self._samples: list[tuple[tuple[int, int], int, int, int, str, int]] = []
        self._taking = threading.Lock()
        self._library: Any = None
        self._ticks = self._due = 0
        signal.signal(_SIGNAL, self._take)  # only the main thread may, and training may be in another
        signal.siginterrupt(_SIGNAL, False)
        events, feature = probe.events, probe.hooks.feature("lines")
        events.window_preparing.listen(feature.guarded(self._prepare))
        events.window_opened.listen(feature.guarded(self._start))
        events.window_closing.listen(self._stop)
        events.window_closed.listen(feature.guarded(self._read))

    def _prepare(self, is_short: bool) -> None:
        """In the thread that trains. A short window needs more samples, and cannot tell the little that they cost."""
        import ctypes

        self._code = places.OwnCode()
        self._thread, self._period = threading.get_ident(), _SHORT_PERIOD_NS if is_short else _PERIOD_NS
        library, self._timer = ctypes.PyDLL("librt.so.1"), ctypes.c_void_p()
        event = struct.pack("Piii44x", 0, _SIGNAL, _SIGEV_THREAD_ID, os.getpid())
        if library.timer_create(_CLOCK_MONOTONIC, event, ctypes.byref(self._timer)):
            raise OSError("the system gave no timer")
        self._library = library

    def _start(self, timeline: Timeline) -> None:
        self._due, self._timeline, self._sampled = perf_counter_ns(), timeline, timeline
        self._set_timer(self._due)
        threading.Thread(target=self._watch, name="profsweep-lines", daemon=True).start()

    def _stop(self) -> None:
        """A tick after Python has ended would kill the process."""
        if self._timeline:
            self._timeline = None
            self._library.timer_delete(self._timer)

    def _watch(self) -> None:
        while self._timeline:
            sleep(max(self._due - perf_counter_ns(), 1000) / 1e9)
            self._take()

    def _take(self, _: int = 0, frame: FrameType | None = None) -> None:
        """Calls no Python outside the probe, which torch.compile would try to compile."""
        timeline, now = self._timeline, perf_counter_ns()
        if timeline is None or now < self._due or not self._taking.acquire(False):
            return
        is_own = threading.get_ident() == self._thread
        frames = places.frames_from(frame) if is_own else places.frames_of(self._thread)
        due, number = self._due, self._stacks.setdefault(places.stack_of(frames), len(self._stacks))
        self._set_timer(now)
        phase = timeline.phase
        # No sample can be taken during a collection, so one that comes late goes by the middle of what it has missed.
        if phase not in PAUSES and self._collections.was_collecting_at((due + now) // 2):
            phase = "garbage"
        self._samples.append((timeline.began, due, now, self._due - due, phase, number))
        self._taking.release()

    def _set_timer(self, now: int) -> None:
        """The ticks do not depend on the program. A sample that comes late stands for all that it has missed."""
        while self._due <= now:
            self._ticks += 1
            self._due += int(self._period * (0.5 + self._ticks * _GOLDEN % 1)) << len(self._samples) // _MANY
        times = struct.pack("4l", 0, 0, *divmod(self._due + _THREADS_TURN_NS, 10**9))
        self._library.timer_settime(self._timer, _TIMER_ABSTIME, times, None)

    def _read(self, is_finished: bool) -> None:
        if self._sampled is None:
            return
        code = self._code
        stacks = [[frame for frame in stack if code.name(frame[0])] for stack in self._stacks]
        are_waits = [any(path.endswith(_COLLECTIVES) for path, _, _ in stack) for stack in self._stacks]
        issued, reached = _on_host_clock(self._sampled.clock.stamps())
        # A step that was begun again, as at the end of an epoch, counts from then.
        began = dict(sample[0] for sample in self._samples)
        samples = []
        for (step, start), due, taken, weight, phase, stack in self._samples:
            if began[step] == start and phase not in PAUSES:
                last = bisect.bisect(issued, due) - 1
                behind = min(max(reached[last] - due, 0) / (taken - due + 1), 1) if last >= 0 else None
                own = "wait" if are_waits[stack] and phase != "garbage" else phase
                samples.append((step, due - start, taken - start, weight, own, stack, behind))
        self._record.update(stacks=list(map(code.text, stacks)), source=code.source(stacks), samples=samples)
        self._record["loading_lines"] = self._within_loaders()

    def _within_loaders(self) -> dict[str, list[tuple[places.Spot, float]]]:
        """The seconds at each of the user's lines that a DataLoader has called. NO_SPOT stands for all others."""
        spots = {
            number: places.spot_within_loader(stack, self._code)
            for stack, number in self._stacks.items()
            if any(places.OF_LOADER in path for path, _, _ in stack)
        }
        seconds: dict[str, dict[places.Spot, float]] = {"data": defaultdict(float), "validation": defaultdict(float)}
        for *_, weight, phase, stack in self._samples:
            if phase in seconds and stack in spots:
                seconds[phase][spots[stack]] += weight / 1e9
        return {phase: list(own.items()) for phase, own in seconds.items()}


def _on_host_clock(stamps: list[tuple[int, int]]) -> tuple[list[int], list[float]]:
    """When each stamp was issued, and when the device reached it. It cannot have done so sooner."""
    reached, offset, before = [], float("inf"), 0
    for issued, on_device in stamps:
        offset, before = min(offset + _DRIFT * (issued - before), on_device - issued), issued
        reached.append(on_device - offset)
    return [issued for issued, _ in stamps], reached
