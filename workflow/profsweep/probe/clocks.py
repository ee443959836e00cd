"""Clocks that say when the device reached a point in the program, without making the program wait for it."""

from __future__ import annotations

import queue
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .imports import around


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

    def stamps(self) -> list[tuple[int, int]]:
        """After `read`: when the host issued each stamp, and when the device reached it by its own clock."""
        return list(zip(self._issued, self._times))

    def describe(self) -> dict[str, Any]:
        """The accelerator's name, identity and memory use."""
        return {}


class TorchClock(HostClock):
    """Events on the training stream. `api` is torch.cuda, which also serves AMD GPUs, or torch.xpu."""

    source = "device_events"
    _BACKLOG = 4096

    def __init__(self, api: Any, device: Any) -> None:
        super().__init__()
        self._api = api
        self._device = device
        if device is None:  # a program need not make its device the current one
            choices = (api.current_device(), *range(api.device_count()))
            self._device = max(choices, key=lambda index: self._bytes("memory_reserved", index))
        self._events: list[Any] = []
        self._last: Any = None
        self.follow()
        # The first step's peak includes what cudnn.benchmark and compilers tried out.
        self._earlier_peak, self._peak = self._bytes("max_memory_allocated", self._device), 0
        with suppress(Exception):
            api.reset_peak_memory_stats(self._device)
        for owner in (api, getattr(api, "memory", None)):
            around(owner, "reset_peak_memory_stats", self._keep_peak)

    def _bytes(self, statistic: str, device: int) -> int:
        with suppress(Exception):  # not every allocator keeps statistics
            return int(getattr(self._api, statistic)(device))
        return 0

    def _keep_peak(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._peak = max(self._peak, self._bytes("max_memory_allocated", self._device))
        return original(*args, **kwargs)

    def stamp(self) -> int:
        return self._record(self._stream)

    def stamp_here(self) -> int:
        return self._record(self._api.current_stream(self._device))

    def follow(self) -> None:
        self._stream = self._api.current_stream(self._device)

    def _record(self, stream: Any) -> int:
        event = self._api.Event(enable_timing=True)
        event.record(stream)
        self._issued.append(time.perf_counter_ns())
        self._events.append(event)
        # A whole epoch would otherwise hold millions of events.
        if len(self._events) > self._BACKLOG and all(early.query() for early in self._events[63::-1]):
            self._convert(64)
        return len(self._times) + len(self._events) - 1

    def drain(self) -> None:
        self._api.synchronize(self._device)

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

    def _convert(self, count: int) -> None:
        # Elapsed time is a 32-bit float, so it is taken between neighbours and not from the start.
        for event in self._events[:count]:
            self._times.append(self._times[-1] + round(self._last.elapsed_time(event) * 1e6) if self._times else 0)
            self._last = event
        del self._events[:count]

    def describe(self) -> dict[str, Any]:
        api = self._api
        properties = api.get_device_properties(self._device)
        peak = max(self._peak, self._bytes("max_memory_allocated", self._device))
        others = [
            one for one in range(api.device_count()) if one != self._device and self._bytes("memory_reserved", one)
        ]
        return {
            "name": properties.name,
            "index": self._device,
            "uuid": str(getattr(properties, "uuid", "")),
            "other_uuids": [str(getattr(api.get_device_properties(index), "uuid", "")) for index in others],
            "total_bytes": properties.total_memory,
            "window_peak_bytes": peak,
            "peak_bytes": max(peak, self._earlier_peak),
            "reserved_bytes": self._bytes("max_memory_reserved", self._device),
        }


class JaxClock(HostClock):
    """JAX has no events, but runs a device's work in order: a thread notes when a tiny computation comes back."""

    source = "device_events"

    def __init__(self, jax: Any) -> None:
        super().__init__()
        self._device = jax.local_devices()[0]
        self._tick = jax.jit(profsweep_clock)
        self._count = self._tick(self._tick(jax.device_put(0, self._device)))
        self._pending: queue.Queue[tuple[int, Any]] = queue.Queue()
        threading.Thread(target=self._watch, name="profsweep-clock", daemon=True).start()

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

    def describe(self) -> dict[str, Any]:
        if self._device.platform == "cpu":
            return {}
        memory = self._device.memory_stats() or {}
        return {
            "name": self._device.device_kind,
            "peak_bytes": memory.get("peak_bytes_in_use"),
            "reserved_bytes": memory.get("peak_pool_bytes"),
        }


def profsweep_clock(count: Any) -> Any:
    """The readers of traces know it by this name."""
    return count + 1


class TensorFlowClock(HostClock):
    """TensorFlow has no events either. Draining at the window's edges keeps the total right."""

    def __init__(self, tensorflow: Any) -> None:
        super().__init__()
        self._tensorflow = tensorflow

    def drain(self) -> None:
        getattr(self._tensorflow.test.experimental, "sync_devices", lambda: None)()

    def describe(self) -> dict[str, Any]:
        config = self._tensorflow.config
        details = config.experimental.get_device_details(config.get_visible_devices("GPU")[0])
        return {"name": details.get("device_name"), "peak_bytes": config.experimental.get_memory_info("GPU:0")["peak"]}


def choose_clock(torch_device: Any) -> HostClock:
    """The clock of the framework that is using a device. Asking never starts a device that the program has not."""
    for kind in ("cuda", "xpu"):
        api = getattr(sys.modules.get("torch"), kind, None)
        if api is not None and api.is_initialized():
            return TorchClock(api, torch_device.index if getattr(torch_device, "type", "") == kind else None)
    if jax_is_running():
        return JaxClock(sys.modules["jax"])
    if other_framework() and sys.modules["tensorflow"].config.get_visible_devices("GPU"):
        return TensorFlowClock(sys.modules["tensorflow"])
    return HostClock()


def other_framework() -> str:
    """JAX or TensorFlow, if it has computed anything. A JAX program may get its data from TensorFlow."""
    context = getattr(sys.modules.get("tensorflow.python.eager.context"), "_context", None)
    return "jax" if jax_is_running() else "tensorflow" * getattr(context, "_initialized", False)


def jax_is_running() -> bool:
    return bool(getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None))
