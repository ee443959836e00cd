"""rocprofv3's *_results.json."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import pandas as pd
from msgspec import Struct, field

from profsweep.errors import ProfsweepError
from profsweep.trace.model import UNKNOWN, Device
from profsweep.trace.readers.rocprof.process import Process
from profsweep.trace.source_bytes import all_bytes

_GPU = 2


class _Id(Struct, frozen=True):
    handle: int = UNKNOWN
    internal: int = UNKNOWN


class _Size(Struct):
    x: int
    y: int
    z: int


class _Record(Struct, kw_only=True):
    start_timestamp: int
    end_timestamp: int
    kind: int = 0
    operation: int = 0
    thread_id: int = 0
    correlation_id: _Id = _Id()
    stream_id: _Id = _Id()
    src_agent_id: _Id = _Id()
    dst_agent_id: _Id = _Id()
    bytes: int = UNKNOWN


class _Dispatch(Struct):
    agent_id: _Id
    queue_id: _Id
    kernel_id: int
    workgroup_size: _Size
    grid_size: _Size
    group_segment_size: int = UNKNOWN


class _Kernel(_Record):
    dispatch_info: _Dispatch


class _Records(Struct):
    kernel_dispatch: list[_Kernel] = []
    memory_copy: list[_Record] = []
    hip_api: list[_Record] = []
    marker_api: list[_Record] = []


class _Symbol(Struct):
    kernel_id: int
    formatted_kernel_name: str = ""
    kernel_name: str = ""
    arch_vgpr_count: int = UNKNOWN


class _Agent(Struct):
    id: _Id
    type: int
    product_name: str = ""
    cu_count: int | None = None


class _Kind(Struct):
    kind: str
    operations: list[str]


class _Text(Struct):
    key: int
    value: str


class _Strings(Struct):
    buffer_records: list[_Kind] = []
    marker_api: list[_Text] = []


class _Node(Struct, frozen=True):
    hostname: str = ""


class _About(Struct, frozen=True):
    pid: int | str = ""
    node: _Node = _Node()


class _Tool(Struct):
    buffer_records: _Records
    metadata: _About = _About()
    agents: list[_Agent] = []
    kernel_symbols: list[_Symbol] = []
    strings: _Strings = field(default_factory=_Strings)


class _File(Struct):
    tools: list[_Tool] = field(name="rocprofiler-sdk-tool")


def read(path: Path) -> Iterator[Process]:
    try:
        return map(_process, msgspec.json.decode(all_bytes(path), type=_File).tools)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ProfsweepError(f"{path} is cut short or damaged ({error}). Copy it again.") from error


def _process(tool: _Tool) -> Process:
    records, gpus = tool.buffer_records, [agent for agent in tool.agents if agent.type == _GPU]
    places = {agent.id.handle: place for place, agent in enumerate(gpus)}
    symbols = {symbol.kernel_id: symbol for symbol in tool.kernel_symbols}
    operations = {
        (kind, number): name
        for kind, entry in enumerate(tool.strings.buffer_records)
        for number, name in enumerate(entry.operations)
    }

    def cells(row: _Record) -> tuple[object, ...]:
        name = operations.get((row.kind, row.operation), "")
        device = places.get(row.dst_agent_id.handle, places.get(row.src_agent_id.handle, UNKNOWN))
        times, ids = (row.start_timestamp, row.end_timestamp), (row.correlation_id.internal, row.thread_id)
        return name, *times, *ids, row.stream_id.handle, row.bytes, device

    def table(rows: Sequence[_Record]) -> pd.DataFrame:
        columns = ["name", "start", "end", "correlation", "thread", "stream", "bytes", "device"]
        return pd.DataFrame(map(cells, rows), columns=columns)

    launches = [row.dispatch_info for row in records.kernel_dispatch]
    used = [symbols.get(one.kernel_id) or _Symbol(0, f"(kernel {one.kernel_id})") for one in launches]
    kernels = table(records.kernel_dispatch).assign(
        name=[symbol.formatted_kernel_name or symbol.kernel_name for symbol in used],
        registers=[symbol.arch_vgpr_count for symbol in used],
        device=[places.setdefault(one.agent_id.handle, len(places)) for one in launches],
        queue=[one.queue_id.handle for one in launches],
        shared=[one.group_segment_size for one in launches],
        grid=[one.grid_size.x * one.grid_size.y * one.grid_size.z for one in launches],
        threads=[one.workgroup_size.x * one.workgroup_size.y * one.workgroup_size.z for one in launches],
    )
    copies, calls, markers = table(records.memory_copy), table(records.hip_api), table(records.marker_api)
    markers["name"] = markers["correlation"].map({text.key: text.value for text in tool.strings.marker_api})
    return Process(
        kernels,
        copies[copies["device"] != UNKNOWN],
        calls[[not name.startswith("__") for name in calls["name"]]] if len(calls) else calls,
        markers.dropna(),
        {place: Device(agent.product_name, sm_count=agent.cu_count) for place, agent in enumerate(gpus)},
        str(tool.metadata.pid),
        tool.metadata.node.hostname,
    )
