"""How full a kernel can keep an NVIDIA multiprocessor, from its launch shape and the device's limits."""

import re
from dataclasses import replace

import numpy as np

from profsweep.analysis import knowledge
from profsweep.trace.model import Array, Device

LIMITERS = ("", "none", "grid", "registers", "shared_memory", "block_size")
_WARP, _REGISTER_UNIT, _PARTITIONS, _REGISTERS = 32, 256, 4, 65536


def completed(device: Device) -> Device:
    """With what its name or compute capability implies, and without limits that cannot be true."""
    known = knowledge.load("gpus")
    stated = {name: getattr(device, name) for name in vars(device) if name == "sm_count" or name.endswith("_per_sm")}
    unfit = {name: None for name, value in stated.items() if not (isinstance(value, int) and 0 < value < 2**31)}
    device = replace(device, **unfit)  # type: ignore[arg-type]
    if not device.capability:
        for model, facts in known["models"].items():
            if re.search(rf"\b{model}S?\b", device.name):
                device = replace(device, capability=facts["capability"], sm_count=device.sm_count or facts["sm_count"])
    if limits := known["capabilities"].get(device.capability):
        device = replace(
            device,
            threads_per_sm=device.threads_per_sm or limits["threads"],
            shared_bytes_per_sm=device.shared_bytes_per_sm or limits["shared_kib"] * 1024,
        )
    return device


def occupancy(
    device: Device, blocks: Array, threads: Array, registers: Array, shared_bytes: Array
) -> tuple[Array, Array]:
    """Percentages, NaN where unknown, and each one's index into LIMITERS."""
    tables = knowledge.load("gpus")["capabilities"]
    capability = float(device.capability) if re.fullmatch(r"\d+\.\d+", device.capability) else 0
    older = [limits for name, limits in tables.items() if float(name) <= capability]
    if not (older and device.sm_count and device.threads_per_sm and device.shared_bytes_per_sm):
        return np.full(len(blocks), np.nan), np.zeros(len(blocks), np.int8)
    limits = older[-1]
    known = (blocks > 0) & (threads > 0) & (registers >= 0) & (shared_bytes >= 0)
    warps = np.maximum(_round_up(threads, _WARP) // _WARP, 1)

    by_size = np.minimum(device.blocks_per_sm or limits["blocks"], device.threads_per_sm // _WARP // warps)
    per_warp = np.maximum(_round_up(registers.astype(np.int32) * _WARP, _REGISTER_UNIT), 1)
    by_registers = (device.registers_per_sm or _REGISTERS) // _PARTITIONS // per_warp * _PARTITIONS // warps
    by_shared = device.shared_bytes_per_sm // np.maximum(
        _round_up(shared_bytes + limits["reserved"], limits["unit"]), 1
    )
    # A kernel that ran had room for at least one block.
    resident = np.maximum(np.minimum(by_size, np.minimum(by_registers, by_shared)), 1)
    offered = blocks / device.sm_count
    percent = np.minimum(100 * np.minimum(resident, offered) * threads / device.threads_per_sm, 100)

    causes = [
        ~known,
        percent >= 100,
        offered < resident,
        (by_registers < by_size) & (by_registers <= by_shared),
        by_shared < by_size,
    ]
    limiter = np.select(causes, np.arange(len(causes), dtype=np.int8), np.int8(len(causes)))
    return np.where(known, percent, np.nan), limiter


def _round_up(values: Array, unit: int) -> Array:
    rounded: Array = (values.astype(np.int32) + unit - 1) // unit * unit
    return rounded
