"""rocprofv3's tables. Their columns, and the case of their names, vary with the release."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from profsweep.errors import ProfsweepError
from profsweep.trace.model import UNKNOWN, Array, Device
from profsweep.trace.readers.rocprof.process import Process
from profsweep.trace.tables import read_table

KERNELS = "kernel_trace"
_OTHERS = ("hip_api_trace", "marker_api_trace", "regions_trace", "memory_copy_trace", "agent_info")
_NAMES = {
    **dict.fromkeys(("kernel_name", "function", "direction"), "name"),
    **dict.fromkeys(("lds_block_size", "group_segment_size"), "shared"),
    **{f"{name}_id": name for name in ("correlation", "queue", "stream", "thread")},
    "start_timestamp": "start",
    "end_timestamp": "end",
    "vgpr_count": "registers",
}
_SIZES = [f"{of}_size_{axis}" for of in ("grid", "workgroup") for axis in "xyz"]
_NUMBERS = ["start", "end", "correlation", "queue", "stream", "thread", "registers", "shared", "bytes", *_SIZES]
_TEXTS = ["name", "guid", "domain", "agent_id", "source_agent_id", "destination_agent_id"]


def beside(path: Path) -> dict[str, Path]:
    before, found, after = path.name.rpartition(KERNELS)
    files = ((kind, path.with_name(before + kind + end)) for kind in _OTHERS for end in (".csv.gz", ".csv", after))
    return {kind: file for kind, file in files if found and file.is_file()}


def read(path: Path) -> Iterator[Process]:
    """A converted database may hold several processes, each under its `Guid`."""
    files, kernels = beside(path), _events(path)
    gpus = read_table(files.pop("agent_info"), dtype=str) if "agent_info" in files else pd.DataFrame()
    gpus = gpus.rename(columns=str.lower)
    copies = _events(files.pop("memory_copy_trace")) if "memory_copy_trace" in files else kernels.iloc[:0]
    regions = pd.concat([_events(file) for file in files.values()] or [kernels.iloc[:0]])
    for guid, own in kernels.groupby("guid", sort=False):
        numbers, devices = _agents(gpus[gpus["guid"] == guid] if "guid" in gpus else gpus)
        own = own.assign(device=_devices(own["agent_id"], numbers))
        for name, of in (("grid", "grid"), ("threads", "workgroup")):
            own[name] = own[[f"{of}_size_{axis}" for axis in "xyz"]].prod(axis=1)
        moved, host = copies[copies["guid"] == guid], regions[regions["guid"] == guid]
        agent = moved["destination_agent_id"].where(moved["name"].str.contains("TO_DEVICE"), moved["source_agent_id"])
        yield Process(
            own,
            moved.assign(device=_devices(agent, numbers))[~moved["name"].str.contains("HOST_TO_HOST")],
            host[host["domain"].str.contains("HIP_RUNTIME")],
            host[host["domain"].str.contains("MARKER_CORE")],
            devices,
        )


def _agents(table: pd.DataFrame) -> tuple[dict[str, int], dict[int, Device]]:
    """Each way to name a GPU, with its place among the GPUs, and the GPUs."""
    rows = [row for row in table.to_dict("records") if row.get("agent_type") == "GPU"]
    numbers = {f"Agent {row.get('logical_node_id')}": place for place, row in enumerate(rows)}
    numbers |= {str(row.get("node_id")): place for place, row in enumerate(rows)}
    counts = [int(row["cu_count"]) if row.get("cu_count", "").isdecimal() else None for row in rows]
    return numbers, {
        place: Device(row.get("product_name", ""), sm_count=counts[place]) for place, row in enumerate(rows)
    }


def _devices(agents: pd.Series, numbers: dict[str, int]) -> Array:
    codes, names = pd.factorize(agents)
    return np.array([numbers.get(name, int((re.findall(r"\d{1,4}", name) or [0])[0])) for name in names], int)[codes]


def _events(path: Path) -> pd.DataFrame:
    table = read_table(path).rename(columns=str.lower).rename(columns=_NAMES)
    if not {"name", "start", "end"} <= set(table):
        raise ProfsweepError(f"{path} is cut short or changed: it lacks the columns for names and times.")
    table = table.loc[:, ~table.columns.duplicated()]
    numbers = table.reindex(columns=_NUMBERS, fill_value=UNKNOWN)
    if len(table) and (wrong := [name for name in _NUMBERS if numbers[name].dtype != np.int64]):
        raise ProfsweepError(
            f"{path} is damaged: `{wrong[0]}` is not a whole number in every row. A spreadsheet rounds such numbers, "
            "so give the file as rocprofv3 wrote it."
        )
    if len(table) and table["end"].iloc[-1] < table["start"].iloc[-1]:
        raise ProfsweepError(f"{path} is cut short: its last row ends before it starts. Copy it again.")
    return numbers.astype(np.int64).join(table.reindex(columns=_TEXTS, fill_value="").astype(str))
