"""Readings of the job's GPUs: NVIDIA's through NVML or else nvidia-smi, and AMD's from the driver's files."""

from __future__ import annotations

import ctypes
import os
import shutil
import socket
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

_MOST_PROCESSES = 256
# NVML's reasons for low clocks that mean heat or a fault: 0x08, 0x20, 0x40 and 0x80. Reaching the power cap is normal.
SLOWED = 0xE8


class Gpu(NamedTuple):
    number: int
    uuid: str
    name: str


class Reading(NamedTuple):
    """A figure that the GPU does not give is None."""

    util_pct: float | None
    memory_mb: float | None
    power_w: float | None
    temperature_c: float | None
    energy_j: float | None = None
    """Since the driver was loaded. Volta and later count it."""
    clock_reasons: float | None = None
    """NVML's bits for why the clocks are below their highest."""
    other_processes: float | None = None
    """That compute on it, and are not this run's."""


class _Memory(ctypes.Structure):
    """nvmlMemory_v2_t, whose `used` leaves out what the driver reserves."""

    _fields_ = [("version", ctypes.c_uint), *((name, ctypes.c_ulonglong) for name in ("all", "kept", "free", "used"))]

    def __init__(self) -> None:
        super().__init__(2 << 24 | ctypes.sizeof(self))


class _Process(ctypes.Structure):
    """nvmlProcessInfo_t, from its second version on."""

    _fields_ = [("pid", ctypes.c_uint), ("memory", ctypes.c_ulonglong), ("instances", ctypes.c_uint * 2)]


class Nvml:
    shortest_interval = 0.0

    def __init__(self) -> None:
        self._library = ctypes.CDLL("libnvidia-ml.so.1")
        if self._library.nvmlInit_v2():
            raise OSError("NVML did not start")
        self._handles = {}
        self._is_ours: dict[int, bool] = {}
        for number in range(self._get("nvmlDeviceGetCount_v2", ctypes.c_uint) or 0):
            # Slurm's device cgroup refuses the GPUs of other jobs.
            handle = self._get("nvmlDeviceGetHandleByIndex_v2", ctypes.c_void_p, number)
            if handle:
                self._handles[number] = ctypes.c_void_p(handle)

    def gpus(self) -> list[Gpu]:
        return [
            Gpu(number, self._text("nvmlDeviceGetUUID", handle), self._text("nvmlDeviceGetName", handle))
            for number, handle in self._handles.items()
        ]

    def read(self, gpus: list[Gpu]) -> list[Reading]:
        return [self._read(self._handles[gpu.number]) for gpu in gpus]

    def _read(self, handle: Any) -> Reading:
        rates = self._get("nvmlDeviceGetUtilizationRates", ctypes.c_uint * 2, handle)  # GPU, memory
        memory = self._get("nvmlDeviceGetMemoryInfo_v2", _Memory, handle)
        before_510 = self._get("nvmlDeviceGetMemoryInfo", ctypes.c_ulonglong * 3, handle)  # total, free, used
        milliwatts = self._get("nvmlDeviceGetPowerUsage", ctypes.c_uint, handle)
        millijoules = self._get("nvmlDeviceGetTotalEnergyConsumption", ctypes.c_ulonglong, handle)
        return Reading(
            rates[0] if rates else None,
            memory.used / 2**20 if memory else before_510[2] / 2**20 if before_510 else None,
            None if milliwatts is None else milliwatts / 1000,
            self._get("nvmlDeviceGetTemperature", ctypes.c_uint, handle, 0),
            None if millijoules is None else millijoules / 1000,
            self._get("nvmlDeviceGetCurrentClocksThrottleReasons", ctypes.c_ulonglong, handle),
            self._other_processes(handle),
        )

    def _other_processes(self, handle: Any) -> int | None:
        """Unknown unless one of ours is among them: in a container, processes have other numbers than the driver's."""
        count = ctypes.c_uint(_MOST_PROCESSES)
        listed = self._get(
            "nvmlDeviceGetComputeRunningProcesses_v3", _Process * count.value, handle, ctypes.byref(count)
        )
        pids = [process.pid for process in listed[: count.value]] if listed else []
        pids = [pid for pid in pids if not _of_process(pid, "comm").startswith(b"nvidia-cuda-mps")]  # it works for us
        self._is_ours = {pid: self._is_ours.get(pid) or _is_of_this_run(pid) for pid in pids}
        return len(pids) - sum(self._is_ours.values()) if any(self._is_ours.values()) else None

    def _get(self, function: str, kind: Any, *arguments: Any) -> Any:
        result = kind()
        if not hasattr(self._library, function) or getattr(self._library, function)(*arguments, ctypes.byref(result)):
            return None
        return getattr(result, "value", result)

    def _text(self, function: str, handle: Any) -> str:
        text = ctypes.create_string_buffer(96)
        getattr(self._library, function)(handle, text, len(text))
        return text.value.decode(errors="replace")


class NvidiaSmi:
    # Each reading starts a process.
    shortest_interval = 0.5

    def gpus(self) -> list[Gpu]:
        return [Gpu(int(row[0]), row[1], ", ".join(row[2:])) for row in self._query("index,uuid,name")]

    def read(self, gpus: list[Gpu]) -> list[Reading]:
        rows = {row[0]: row[1:] for row in self._query("uuid,utilization.gpu,memory.used,power.draw,temperature.gpu")}
        return [Reading(*map(_number, rows.get(gpu.uuid, [""] * 4))) for gpu in gpus]

    def _query(self, fields: str) -> list[list[str]]:
        command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=10)
        rows = [line.split(", ") for line in done.stdout.splitlines()]
        return [row for row in rows if len(row) > fields.count(",")]


class Amdgpu:
    shortest_interval = 0.0
    # The MI250 and MI250X are two GPUs, of which one reports the power of both.
    _TWO_DIES = ("0x7408", "0x740c")
    # An MI300 in these modes is several GPUs, of which the first reports the figures of all.
    _PARTITIONED = ("DPX", "TPX", "QPX", "CPX")

    def __init__(self, root: Path) -> None:
        self._devices: list[Path] = []
        self._ids: list[int] = []
        for node in sorted(root.glob("sys/class/kfd/kfd/topology/nodes/*"), key=lambda node: int(node.name)):
            # In ROCm's order. Slurm's device cgroup hides the properties of other jobs' GPUs.
            facts = dict(line.split(" ", 1) for line in _content(node, "properties").splitlines())
            if int(facts.get("simd_count", 0)):
                self._devices.append(root / f"sys/class/drm/renderD{facts['drm_render_minor']}/device")
                # ROCm makes its UUID from this. The device's own file `unique_id` differs under newer drivers.
                self._ids.append(int(facts.get("unique_id", 0)))

    def gpus(self) -> list[Gpu]:
        gpus = []
        for number, (device, unique_id) in enumerate(zip(self._devices, self._ids)):
            name = f"{unique_id:016x}" if unique_id else f"{socket.gethostname()}-{device.parent.name}"
            gpus.append(Gpu(number, f"GPU-{name}", _content(device, "product_name")))
        return gpus

    def read(self, gpus: list[Gpu]) -> list[Reading]:
        return [self._read(self._devices[gpu.number]) for gpu in gpus]

    def _read(self, device: Path) -> Reading:
        def figure(pattern: str, unit: float) -> float | None:
            found = _number(_content(device, pattern))
            return None if found is None else found / unit

        if _content(device, "current_compute_partition") in self._PARTITIONED:
            return Reading(None, None, None, None)
        watts = figure("hwmon/*/power1_average", 1e6) or figure("hwmon/*/power1_input", 1e6)
        return Reading(
            figure("gpu_busy_percent", 1),
            figure("mem_info_vram_used", 2**20),
            None if _content(device, "device") in self._TWO_DIES else watts,
            figure("hwmon/*/temp[12]_input", 1000),
        )


def _is_of_this_run(pid: int) -> bool:
    """Every rank has the run's folder in its variables, under whichever task."""
    own = os.environb.get(b"PROFSWEEP_RUN_DIR")
    return bool(own) and b"PROFSWEEP_RUN_DIR=%s" % own in _of_process(pid, "environ").split(b"\0")


def _of_process(pid: int, name: str) -> bytes:
    with suppress(OSError):
        return Path(f"/proc/{pid}/{name}").read_bytes()
    return b""


def _content(folder: Path, pattern: str) -> str:
    with suppress(OSError, ValueError):
        return min(folder.glob(pattern)).read_text().strip()
    return ""


def _number(text: str) -> float | None:
    with suppress(ValueError):  # such as [N/A]
        return float(text)
    return None


def open_gpus(root: Path = Path("/")) -> tuple[Nvml | NvidiaSmi | Amdgpu, list[Gpu]]:
    """The tool that works here, and those of its GPUs that this process may use."""
    tool: Nvml | NvidiaSmi | Amdgpu
    try:
        tool = Nvml()
    except (OSError, AttributeError):
        tool = NvidiaSmi() if shutil.which("nvidia-smi") else Amdgpu(root)
    return tool, visible_gpus(tool, os.environ)


def visible_gpus(tool: Nvml | NvidiaSmi | Amdgpu, environment: Mapping[str, str]) -> list[Gpu]:
    variables = ["CUDA_VISIBLE_DEVICES"]
    if isinstance(tool, Amdgpu):
        variables = ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", *variables]
    gpus, visible = tool.gpus(), next((environment[name] for name in variables if name in environment), None)
    if visible is None:
        return gpus
    # A MIG slice matches none, and the figures of its card would not be its own.
    chosen = [word for word in visible.replace(" ", "").split(",") if word]
    return [
        gpu for place, gpu in enumerate(gpus) if any(word == str(place) or gpu.uuid.startswith(word) for word in chosen)
    ]
