"""What an Nsight Systems export says about the machine."""

from typing import Any

from profsweep.trace.model import Device
from profsweep.trace.naming import cuda_version
from profsweep.trace.readers.nsys.tables import Tables

_FACTS = {"Hostname": "host", "CpuCores": "cpu_cores", "CpuDescription": "cpu", "OsDescription": "os"}
PID_MASK = 0xFFFFFF


def facts(tables: Tables) -> dict[str, str]:
    """A chosen few: the same table holds the whole environment."""
    given = {row.get("name"): row.get("value") for row in tables.rows("TARGET_INFO_SYSTEM_ENV")}
    export = tables.rows("META_DATA_EXPORT") + tables.rows("EXPORT_META_DATA")
    found = {ours: given.get(theirs) for theirs, ours in _FACTS.items()}
    found["cuda_driver"] = cuda_version(given.get("CudaDriverVersion"))
    found["nsys_version"] = next((row["value"] for row in export if row.get("name") == "EXPORT_PRODUCT_VERSION"), None)
    return {key: str(value) for key, value in found.items() if value and value != "0"}


def gpus(tables: Tables, process: int) -> dict[int, dict[str, Any]]:
    """Rows of TARGET_INFO_GPU by the number that this process knows each by, after CUDA_VISIBLE_DEVICES."""
    rows = {row["id"]: row for row in tables.rows("TARGET_INFO_GPU") if _is_nvidia(row)}
    for older in tables.rows("TARGET_INFO_CUDA_GPU"):
        if (row := rows.get(older.get("gpuId", older.get("id")))) is not None:
            row.update({key: value for key, value in older.items() if not row.get(key)})
    mapping = [row for row in tables.rows("TARGET_INFO_CUDA_DEVICE") if row.get("pid") == process & PID_MASK]
    if seen := {row["cudaId"]: rows[row["gpuId"]] for row in mapping if row.get("gpuId") in rows}:
        return seen
    by_cuda = {row["cuDevice"]: row for row in rows.values() if row.get("cuDevice") is not None}
    return by_cuda if len(by_cuda) == len(rows) else rows


def _is_nvidia(row: dict[str, Any]) -> bool:
    name = str(row.get("name"))
    return bool(row.get("smCount")) or any(word in name for word in ("NVIDIA", "Tesla", "GeForce", "Quadro", "TITAN"))


def device(row: dict[str, Any]) -> Device:
    return Device(
        name=str(row.get("name") or ""),
        capability=f"{row['computeMajor']}.{row.get('computeMinor') or 0}" if row.get("computeMajor") else "",
        sm_count=row.get("smCount") or None,
        memory_bytes=row.get("totalMemory") or None,
        threads_per_sm=32 * (row.get("maxWarpsPerSm") or 0) or None,
        blocks_per_sm=row.get("maxBlocksPerSm") or None,
        registers_per_sm=row.get("maxRegistersPerSm") or None,
        shared_bytes_per_sm=row.get("maxShmemPerSm") or None,
    )
