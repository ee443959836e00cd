"""What a GPU's plane says of the device and of its work."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from profsweep.trace.model import UNKNOWN, Array, Device, Interner, Work, WorkKind

# CUDA's MemcpyH2D and ROCm's CopyHostToDevice.
_WAY = re.compile(r"(?:Mem)?(?:cpy|copy)_?([HDP])[a-z]*_?(?:2|to)_?([HDP])", re.IGNORECASE)
_COPY, _MEMSET = re.compile(r"Memcpy|Copy[A-Z]\w*To[A-Z]"), re.compile(r"Memset|FillBuffer$")
_MEMORIES = {"pageable": "Pageable", "pinned": "Pinned", "device": "Device"}
# A value beyond these is garbage, which some releases write.
_MOST = {"grid": 2**47, "block": 1024, "regs": 512, "shared": 2**20}


def described(facts: dict[str, Any]) -> Device:
    nvidia = facts.get("device_vendor", "Nvidia").lower() == "nvidia" and facts.get("compute_cap_major")
    return Device(
        name=facts.get("gpu_device_name") or "",
        capability=f"{facts['compute_cap_major']}.{facts.get('compute_cap_minor', 0)}" if nvidia else "",
        sm_count=facts.get("core_count") or None,
        memory_bytes=facts.get("memory_size") or None,
    )


def each(events: pd.DataFrame, columns: list[str], function: Callable[..., Any]) -> Array:
    """The function's value for every row, from one call for each distinct one."""
    if events.empty:
        return np.empty(0, np.int64)
    groups = events.groupby(columns, observed=True, sort=False).ngroup().to_numpy()
    firsts = events[columns].iloc[np.unique(groups, return_index=True)[1]]
    values: Array = np.array([function(*row) for row in firsts.itertuples(index=False)], np.int64)[groups]
    return values


def work(events: pd.DataFrame, device: int, names: Interner[str]) -> Work:
    def describe(label: str, kernel: str, copy: str) -> tuple[int, ...]:
        details = dict(re.findall(r"(\w+):(\S+)", kernel or copy))
        if not kernel and _MEMSET.match(label):
            return WorkKind.MEMSET, names["Memset (Device)"], *[UNKNOWN] * 5
        if kernel or not (copy or _COPY.match(label)):
            return WorkKind.KERNEL, names[label.removesuffix(".kd")], UNKNOWN, *_shape(details)
        ends = [_MEMORIES.get(details.get(end, ""), "Unknown") for end in ("kind_src", "kind_dst")]
        way = f"{direction[1]}to{direction[2]}" if (direction := _WAY.match(label)) else "Unknown"
        size = _product(details.get("size", ""), 2**62)
        return WorkKind.COPY, names[f"Memcpy {way} ({' -> '.join(ends)})"], size, *[UNKNOWN] * 4

    columns = each(events, ["label", "kernel_details", "memcpy_details"], describe).reshape(-1, 7).T
    return Work.of(
        start_ns=events["start_ns"],
        end_ns=events["end_ns"],
        device=device,
        stream=events["line"] % 2**31,
        correlation=events["correlation_id"],
        **dict(zip(("kind", "name", "bytes", "blocks", "threads", "registers", "shared_bytes"), columns, strict=True)),
    )


def _shape(details: dict[str, str]) -> list[int]:
    shared = [details[key] for key in ("shm", "static_shared", "dynamic_shared", "group_mem") if key in details]
    details["shared"] = str(sum(map(int, shared))) if shared and "".join(shared).isdecimal() else ""
    shape = [_product(details.get(key, ""), most) for key, most in _MOST.items()]
    if min(shape[:2]) <= 0:
        return [UNKNOWN] * 4
    # On ROCm, which names its memory so, a grid is in blocks or in threads, by the release and the call.
    return [UNKNOWN if "group_mem" in details else shape[0], *shape[1:]]


def _product(text: str, most: int) -> int:
    value = math.prod(map(int, text.split(","))) if re.fullmatch(r"\d{1,20}(,\d{1,20}){0,2}", text) else UNKNOWN
    return value if value <= most else UNKNOWN
