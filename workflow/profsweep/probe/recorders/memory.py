"""The accelerator's name, identity and memory use, as the fields of trace.readers.probe.Gpu."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ..hooks import Call, Feature, Hook
from ..parts import Probe
from .clocks import HostClock, JaxClock, TensorFlowClock, TorchClock


def attach(probe: Probe) -> None:
    feature = probe.hooks.feature("device_memory")

    def watch(clock: HostClock) -> None:
        describe: Callable[[], dict[str, Any]] = dict
        if isinstance(clock, TorchClock):
            describe = _TorchMemory(probe, feature, clock).describe
        elif isinstance(clock, JaxClock):
            describe = partial(_of_jax, clock.device)
        elif isinstance(clock, TensorFlowClock):
            describe = partial(_of_tensorflow, clock.tensorflow.config)
        probe.events.window_closed.listen(feature.guarded(lambda _: probe.link.record.update(gpu=describe())))

    probe.events.window_opening.listen(feature.guarded(watch))


class _TorchMemory:
    """The first steps' peaks include what cudnn.benchmark and compilers tried out, and a remedy may not be in force in
    them. Which steps count may be chosen only afterwards, so the peak is taken anew whenever the training is described.
    """

    def __init__(self, probe: Probe, feature: Feature, clock: TorchClock) -> None:
        self._events, self._clock, self._api, self._device = probe.events, clock, clock.api, clock.device
        self._reset = self._api.reset_peak_memory_stats
        self._peaks: list[tuple[int, int]] = []
        """The count of steps at the end of each stretch, and its peak. The first is all that came before the window."""
        self._kept = 0
        """The present stretch's peak at the program's own last reset."""
        self._reserved = 0
        self._end_stretch()
        owners = [owner for owner in (self._api, getattr(self._api, "memory", None)) if owner]
        feature.install(*(Hook((owner, "reset_peak_memory_stats"), self._keep_peak) for owner in owners))
        self._events.describing.listen(feature.guarded(self._end_stretch))

    def _peak(self) -> int:
        return max(self._kept, self._clock.bytes("max_memory_allocated", self._device))

    def _keep_peak(self, call: Call) -> None:
        self._kept = self._peak()

    def _end_stretch(self) -> None:
        if self._peaks:  # a reset forgets this too
            self._reserved = max(self._reserved, self._clock.bytes("max_memory_reserved", self._device))
        self._peaks.append((self._events.count, self._peak()))
        self._kept = 0
        with suppress(Exception):  # not every allocator keeps statistics
            self._reset(self._device)

    def describe(self) -> dict[str, Any]:
        api, clock = self._api, self._clock
        properties = api.get_device_properties(self._device)
        others = [
            one for one in range(api.device_count()) if one != self._device and clock.bytes("memory_reserved", one)
        ]
        return {
            "name": properties.name,
            "index": self._device,
            "uuid": str(getattr(properties, "uuid", "")),
            "other_uuids": [str(getattr(api.get_device_properties(index), "uuid", "")) for index in others],
            "total_bytes": properties.total_memory,
            "window_peak_bytes": max(peak for _, peak in self._peaks[1:]),
            "peaks": self._peaks,
            "peak_bytes": max(peak for _, peak in self._peaks),
            "reserved_bytes": self._reserved,
        }


def _of_jax(device: Any) -> dict[str, Any]:
    if device.platform == "cpu":
        return {}
    memory = device.memory_stats() or {}
    return {
        "name": device.device_kind,
        "peak_bytes": memory.get("peak_bytes_in_use"),
        "reserved_bytes": memory.get("peak_pool_bytes"),
    }


def _of_tensorflow(config: Any) -> dict[str, Any]:
    details = config.experimental.get_device_details(config.get_visible_devices("GPU")[0])
    return {"name": details.get("device_name"), "peak_bytes": config.experimental.get_memory_info("GPU:0")["peak"]}
