"""From the tables of an export to a trace for each process that is a rank."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from profsweep.results.notices import notice
from profsweep.trace.model import (
    UNKNOWN,
    Array,
    Calls,
    Columns,
    Counters,
    Interner,
    Memory,
    RangeKind,
    Ranges,
    Trace,
    Work,
)
from profsweep.trace.model import WorkKind as Kind
from profsweep.trace.operator_ranges import relabel
from profsweep.trace.readers.nsys import system
from profsweep.trace.readers.nsys.copies import copy_name
from profsweep.trace.readers.nsys.nvtx import NvtxNames
from profsweep.trace.readers.nsys.tables import Chunk, Tables

KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
_ON_GPU = ("start", "end", "deviceId", "streamId", "correlationId", "globalPid")
_BLOCKS, _THREADS = "gridX*gridY*gridZ", "blockX*blockY*blockZ"
_LAUNCH = (_BLOCKS, _THREADS, "staticSharedMemory", "dynamicSharedMemory")
# CUPTI's kinds of memory, other than pageable and pinned.
_ON_DEVICE = (2, 3, 4, 5, 6)
_NVTX_RANGES = (59, 60, 70, 71)
_THREAD_BITS = 24


class Events:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.names: Interner[str] = Interner()
        self.nvtx = NvtxNames(self.names)
        # Processes reuse correlation ids and device numbers, so their rows are kept apart from the start.
        self.parts: defaultdict[tuple[int, type], list[Any]] = defaultdict(list)
        self.ranks: dict[int, int] = {}
        self.unfinished = 0
        self.nameless: set[int] = set()

    def read(self) -> list[Trace]:
        self._read_work()
        self._read_calls()
        callers = [process for process, kind in self.parts if kind is Calls]
        if len(callers) == 1 and callers != [0] and (0, Work) in self.parts:
            # Work that names no process can only be this one's.
            self.parts[callers[0], Work] += self.parts.pop((0, Work))
        self._read_ranges()
        relabel(self.names, (part for (_, kind), parts in self.parts.items() if kind is Ranges for part in parts))
        self._read_memory()
        counters = self._read_counters()
        for row in self.tables.rows("MPI_RANKS"):
            self.ranks.setdefault(row["globalTid"] >> _THREAD_BITS, row["rank"])

        facts, names = system.facts(self.tables), list(self.names)
        traces = []
        for process in self._rank_processes():
            gpus = system.gpus(self.tables, process)
            trace = Trace("nsys", names, *(self._take(process, kind) for kind in (Work, Calls, Ranges)))
            trace.memory = _held(self._take(process, Memory))
            trace.counters = Counters.join(
                [_on(counters[counters.device == gpus.get(own, {"id": own})["id"]], own) for own in _devices(trace)]
            )
            trace.devices = {number: system.device(row) for number, row in gpus.items()}
            trace.rank, trace.system = self.ranks.get(process), dict(facts)
            trace.process = str(process & system.PID_MASK or "")
            traces.append(trace)
        if self.unfinished:
            traces[0].warnings.append(notice("unfinished_nvtx_ranges", ranges=self.unfinished))
        if self.nameless:
            traces[0].warnings.append(notice("export_lacks_names", names=len(self.nameless)))
        return sorted(traces, key=lambda trace: _devices(trace)[:1])

    def _rank_processes(self) -> list[int]:
        """Those that state a rank or use a GPU, else those that mark steps, else the busiest: never a mere launcher."""
        if certain := {*self.ranks, *(process for process, kind in self.parts if kind is Work)}:
            return sorted(certain)
        ranges = {process: parts for (process, kind), parts in self.parts.items() if kind is Ranges}
        steps = [number for name, number in self.names.items() if re.search(r"(?i)step|iter(ation)?\b", name)]
        stepping = [process for process, parts in ranges.items() if any(np.isin(p.name, steps).any() for p in parts)]
        events: defaultdict[int, int] = defaultdict(int)
        for (process, _), parts in self.parts.items():
            events[process] += sum(map(len, parts))
        return sorted(stepping) or [max(events, key=events.__getitem__, default=0)]

    def _timed(self, table: str, columns: Sequence[str], text: str = "") -> Iterator[Chunk]:
        """Versions differ in their other columns, but an absent time would be read as 0."""
        absent = {"start", "end", "timestamp"}.intersection(columns).difference(self.tables.columns(table))
        for chunk in self.tables.chunks(table, columns, text):
            if absent:
                raise ValueError(f"{table} has no column {min(absent)}")
            yield chunk

    def _keep(self, processes: Array, rows: Columns) -> None:
        for process in pd.unique(processes):
            self.parts[int(process), type(rows)].append(rows[processes == process])

    def _take(self, process: int, kind: type[Columns]) -> Any:
        return kind.join(self.parts.pop((process, kind), []))

    def _named(self, ids: Array, tidy: Callable[[str], str] = str) -> Array:
        """From StringIds to our own names."""
        codes, distinct = pd.factorize(ids)
        known = self.tables.strings(distinct.tolist())
        self.nameless.update(key for key in distinct.tolist() if key not in known)
        return self.names.numbers(tidy(known.get(key) or f"(name {key} missing)") for key in distinct.tolist())[codes]

    def _keep_work(self, chunk: Chunk, kind: Kind, **columns: Any) -> None:
        work = Work.of(
            start_ns=chunk["start"],
            end_ns=chunk["end"],
            kind=kind,
            device=chunk["deviceId"],
            stream=chunk["streamId"],
            correlation=_or_unknown(chunk["correlationId"]),
            **columns,
        )
        self._keep(chunk["globalPid"] >> _THREAD_BITS, work)

    def _read_work(self) -> None:
        # A short name can be just `Kernel`.
        known = self.tables.columns(KERNELS)
        name = "demangledName" if "demangledName" in known else "shortName"
        sized = "staticSharedMemory" in known or "dynamicSharedMemory" in known
        for c in self._timed(KERNELS, (*_ON_GPU, *_LAUNCH, "registersPerThread", name)):
            self._keep_work(
                c,
                Kind.KERNEL,
                name=self._named(c[name]),
                blocks=_or_unknown(c[_BLOCKS]),
                threads=_or_unknown(c[_THREADS]),
                registers=_or_unknown(c["registersPerThread"]),
                shared_bytes=c["staticSharedMemory"] + c["dynamicSharedMemory"] if sized else UNKNOWN,
            )
        for c in self._timed("CUPTI_ACTIVITY_KIND_MEMCPY", (*_ON_GPU, "bytes", "copyKind", "srcKind", "dstKind")):
            codes, kinds = pd.factorize(c["copyKind"] << 16 | c["srcKind"] << 8 | c["dstKind"])
            names = self.names.numbers(copy_name(kind >> 16, kind >> 8 & 255, kind & 255) for kind in kinds.tolist())
            self._keep_work(c, Kind.COPY, name=names[codes], bytes=c["bytes"])
        for c in self._timed("CUPTI_ACTIVITY_KIND_MEMSET", (*_ON_GPU, "bytes")):
            self._keep_work(c, Kind.MEMSET, name=self.names["Memset (Device)"], bytes=c["bytes"])
        for c in self._timed("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", _ON_GPU):
            self._keep_work(c, Kind.GRAPH, name=self.names["CUDA graph"])

    def _read_calls(self) -> None:
        for c in self._timed("CUPTI_ACTIVITY_KIND_RUNTIME", ("start", "end", "globalTid", "correlationId", "nameId")):
            calls = Calls.of(
                start_ns=c["start"],
                end_ns=c["end"],
                name=self._named(c["nameId"], lambda name: re.sub(r"_v\d{4,}$", "", name)),
                thread=c["globalTid"] & system.PID_MASK,
                correlation=_or_unknown(c["correlationId"]),
            )
            self._keep(c["globalTid"] >> _THREAD_BITS, calls)

    def _read_ranges(self) -> None:
        # What is open at the end of a --duration gets a time on another clock: the session's stop, or one of no length.
        session = next(iter(self.tables.rows("ANALYSIS_DETAILS")), {})
        stop, length = (session.get(key) or 2**62 for key in ("stopTime", "duration"))
        for c in self._timed("NVTX_EVENTS", ("start", "end", "eventType", "globalTid", "textId"), text="text"):
            labels = self.nvtx.labels(c["text"], c["textId"], self.tables.strings)
            processes = c["globalTid"] >> _THREAD_BITS
            for row in np.flatnonzero(labels["rank"] != UNKNOWN):
                self.ranks[int(processes[row])] = int(labels["rank"][row])
            ranges = Ranges.of(
                start_ns=c["start"],
                end_ns=c["end"],
                thread=c["globalTid"] & system.PID_MASK,
                **{column: labels[column] for column in ("name", "kind", "shapes")},
            )
            spans, closed = np.isin(c["eventType"], _NVTX_RANGES), c["end"] != 0
            closed &= (c["end"] != stop) & ((c["end"] != c["start"]) | (c["end"] <= length))
            self.unfinished += int((spans & ~closed & (labels["ours"] == 0)).sum())
            self._keep(processes[spans & closed], ranges[spans & closed])
        # Collectives and other MPI calls have tables of their own since 2022.3.
        for table in ("MPI_COLLECTIVES_EVENTS", "MPI_P2P_EVENTS", "MPI_START_WAIT_EVENTS"):
            for c in self._timed(table, ("start", "end", "globalTid", "textId")):
                calls = Ranges.of(
                    start_ns=c["start"],
                    end_ns=c["end"],
                    kind=RangeKind.USER,
                    name=self._named(c["textId"]),
                    thread=c["globalTid"] & system.PID_MASK,
                )
                self._keep(c["globalTid"] >> _THREAD_BITS, calls)

    def _read_memory(self) -> None:
        columns = ("start", "globalPid", "deviceId", "bytes", "memKind", "memoryOperationType")
        for c in self._timed("CUDA_GPU_MEMORY_USAGE_EVENTS", columns):
            change = np.where(c["memoryOperationType"] == 0, c["bytes"], -c["bytes"])
            on_device = np.isin(c["memKind"], _ON_DEVICE)
            changes = Memory.of(time_ns=c["start"], device=c["deviceId"], reserved_bytes=change)
            self._keep(c["globalPid"][on_device] >> _THREAD_BITS, changes[on_device])

    def _read_counters(self) -> Counters:
        """`device` is the machine's number for the GPU, which the low byte of a type's id holds."""
        labels = {
            (row["typeId"] & 255) << 32 | row["metricId"]: row["metricName"]
            for row in self.tables.rows("TARGET_INFO_GPU_METRICS")
        }
        parts = []
        for c in self._timed("GPU_METRICS", ("timestamp", "typeId", "metricId", "value")):
            codes, keys = pd.factorize((c["typeId"] & 255) << 32 | c["metricId"])
            names = self.names.numbers(labels.get(key, f"metric {key & 0xFFFFFFFF}") for key in keys.tolist())
            parts.append(
                Counters.of(time_ns=c["timestamp"], device=c["typeId"] & 255, name=names[codes], value=c["value"])
            )
        return Counters.join(parts)


def _or_unknown(values: Array) -> Array:
    return np.where(values > 0, values, UNKNOWN)


def _devices(trace: Trace) -> list[int]:
    return sorted(pd.unique(trace.work.device).tolist())


def _on(counters: Counters, device: int) -> Counters:
    return replace(counters, device=np.full_like(counters.device, device))


def _held(changes: Memory) -> Memory:
    """Running totals from allocations and releases. What is released without being seen allocated was there before."""
    parts = []
    for device in np.unique(changes.device):
        own = changes[changes.device == device]
        own = own[np.argsort(own.time_ns, kind="stable")]
        total = np.cumsum(own.reserved_bytes)
        parts.append(replace(own, reserved_bytes=total - min(0, total.min())))
    return Memory.join(parts)
