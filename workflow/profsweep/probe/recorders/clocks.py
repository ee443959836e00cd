"""Clocks that say when the device reached a point in the program, without making the program wait for it."""

from __future__ import annotations

import queue
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from typing import Any

from ..frameworks import in_use


class HostClock:
    """`stamp` notes a moment. `read` returns a function that turns a stamp into nanoseconds."""

    source = "host"

    def __init__(self) -> None:
        self._issued: list[int] = []
        self._times: list[int] = []

    def stamp(self) -> int:
        return time.perf_counter_ns()

    def stamp_here(self) -> int:
        """On the stream that the program is using now, which may not be that of its steps."""
        return self.stamp()

    def follow(self) -> None:
        """The program's steps run on the stream that it is using now."""

    def drain(self) -> None:
        """Wait until the device has done all that was queued."""

    def drain_unless_stuck(self, patience_s: Callable[[], float]) -> int | None:
        """The first stamp that the device has not reached, if it has stood still for so long."""
        self.drain()
        return None

    def read(self) -> Callable[[int], int]:
        return int

    def take_reached(self, stamps: list[int]) -> list[int]:
        """In place of `read`: the nanoseconds of the first of all pending stamps, as far as the device has come."""
        return stamps

    def stamps(self) -> list[tuple[int, int]]:
        """After `read`: when the host issued each stamp, and when the device reached it by its own clock."""
        return list(zip(self._issued, self._times))


class TorchClock(HostClock):
    """Events on the training stream. `api` is torch.cuda, which also serves AMD GPUs, or torch.xpu."""

    source = "device_events"
    _BACKLOG = 4096

    def __init__(self, api: Any, device: Any) -> None:
        super().__init__()
        self.api, self.device = api, device
        if device is None:  # a program need not make its device the current one
            choices = (api.current_device(), *range(api.device_count()))
            self.device = max(choices, key=lambda index: self.bytes("memory_reserved", index))
        self._events: list[Any] = []
        self._last: Any = None
        self._taken = 0
        self.follow()

    def bytes(self, statistic: str, device: int) -> int:
        with suppress(Exception):  # not every allocator keeps statistics
            return int(getattr(self.api, statistic)(device))
        return 0

    def stamp(self) -> int:
        return self._record(self._stream)

    def stamp_here(self) -> int:
        return self._record(self.api.current_stream(self.device))

    def follow(self) -> None:
        self._stream = self.api.current_stream(self.device)

    def _record(self, stream: Any) -> int:
        event = self.api.Event(enable_timing=True)
        event.record(stream)
        self._issued.append(time.perf_counter_ns())
        self._events.append(event)
        # A whole epoch would otherwise hold millions of events.
        if len(self._events) > self._BACKLOG and all(early.query() for early in self._events[63::-1]):
            self._convert(64)
        return len(self._times) + len(self._events) - 1

    def drain(self) -> None:
        self.api.synchronize(self.device)

    def drain_unless_stuck(self, patience_s: Callable[[], float]) -> int | None:
        moved = time.monotonic()
        while self._events:
            if self._events[0].query():
                self._convert(1)
                moved = time.monotonic()
            elif time.monotonic() < moved + patience_s():
                time.sleep(0.01)
            else:
                self._events.clear()
                return len(self._times)
        return None

    def read(self) -> Callable[[int], int]:
        self._convert(len(self._events))
        return self._times.__getitem__

    def take_reached(self, stamps: list[int]) -> list[int]:
        self._convert(sum(1 for _ in takewhile(lambda event: event.query(), self._events)))
        reached = self._times[self._taken :]
        del self._times[:-1], self._issued[:]
        self._taken = len(self._times)
        return reached

    def _convert(self, count: int) -> None:
        # Elapsed time is a 32-bit float, so it is taken between neighbours and not from the start.
        for event in self._events[:count]:
            self._times.append(self._times[-1] + round(self._last.elapsed_time(event) * 1e6) if self._times else 0)
            self._last = event
        del self._events[:count]


class JaxClock(HostClock):
    """JAX has no events, but runs a device's work in order: a thread notes when a tiny computation comes back."""

    source = "device_events"

    def __init__(self, jax: Any) -> None:
        from concurrent.futures import ThreadPoolExecutor

        super().__init__()
        self.device = jax.local_devices()[0]
        # What the program has set for its own thread, such as a mesh of all devices, must not apply to the tick.
        with ThreadPoolExecutor(1) as elsewhere:
            self._tick, self._count = elsewhere.submit(self._compile_tick, jax).result()
        self._pending: queue.Queue[tuple[int, Any]] = queue.Queue()
        threading.Thread(target=self._watch, name="profsweep-clock", daemon=True).start()

    def _compile_tick(self, jax: Any) -> tuple[Any, Any]:
        count = jax.device_put(0, self.device)
        tick = jax.jit(profsweep_clock).lower(count).compile()
        return tick, tick(tick(count))

    def stamp(self) -> int:
        self._count = self._tick(self._count)
        self._issued.append(time.perf_counter_ns())
        self._pending.put((self._issued[-1], self._count))
        return len(self._issued) - 1

    def _watch(self) -> None:
        """This thread may wait some steps for the interpreter. Those that ended meanwhile share that time evenly."""
        while True:
            first, count = self._pending.get()
            launches = [first]
            with suppress(Exception):  # the device's errors are the program's to meet
                count.block_until_ready()
                while self._pending.queue and self._pending.queue[0][1].is_ready():
                    launches.append(self._pending.get()[0])
            now, last = time.perf_counter_ns(), self._times[-1] if self._times else first
            for place, launched in enumerate(launches, 1):
                self._times.append(max(launched, last + (now - last) * place // len(launches)))
                self._pending.task_done()

    def drain(self) -> None:
        self._tick(self._count).block_until_ready()

    def read(self) -> Callable[[int], int]:
        self._pending.join()
        return self._times.__getitem__


def profsweep_clock(count: Any) -> Any:
    """The readers of traces know it by this name."""
    return count + 1


class TensorFlowClock(HostClock):
    """TensorFlow has no events either. Draining at the window's edges keeps the total right."""

    def __init__(self, tensorflow: Any) -> None:
        super().__init__()
        self.tensorflow = tensorflow

    def drain(self) -> None:
        getattr(self.tensorflow.test.experimental, "sync_devices", lambda: None)()


def torch_clock(torch_device: Any) -> TorchClock | None:
    """Asking never starts a device that the program has not."""
    for kind in ("cuda", "xpu"):
        api = getattr(sys.modules.get("torch"), kind, None)
        if api is not None and api.is_initialized():
            return TorchClock(api, torch_device.index if getattr(torch_device, "type", "") == kind else None)
    return None


def choose_clock(torch_device: Any) -> HostClock:
    """The clock of the framework that is using a device."""
    if clock := torch_clock(torch_device):
        return clock
    if in_use.jax_is_running():
        return JaxClock(sys.modules["jax"])
    if in_use.other_framework() and sys.modules["tensorflow"].config.get_visible_devices("GPU"):
        return TensorFlowClock(sys.modules["tensorflow"])
    return HostClock()
