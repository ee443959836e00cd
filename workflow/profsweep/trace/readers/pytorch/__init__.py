"""Traces of the PyTorch profiler (Kineto): Chrome JSON, plain or gzip, from NVIDIA and AMD GPUs or none."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from profsweep.errors import ProfsweepError
from profsweep.results.notices import notice
from profsweep.trace.model import Device, RangeKind, Trace
from profsweep.trace.naming import cuda_version, range_kind
from profsweep.trace.readers import Tools
from profsweep.trace.readers.pytorch.events import number_in
from profsweep.trace.readers.pytorch.format import Header
from profsweep.trace.readers.pytorch.json_repair import pick
from profsweep.trace.readers.pytorch.json_stream import Remarks, too_deep
from profsweep.trace.readers.pytorch.parts import read_in_parts
from profsweep.trace.source_bytes import first_bytes

FORMAT = "a PyTorch trace"
SUFFIXES = (".trace.json", ".trace.json.gz", ".pt.trace.json")
FORMS = (".json", ".json.gz")

_ANOTHER_TRACE = re.compile(rb'"traceEvents"\s*:\s*\[|\A\]\s*\[')


def recognises(path: Path, alone: bool) -> bool:
    head = first_bytes(path, 1 << 20).lstrip()
    if alone:
        return head.startswith((b"{", b"["))
    return bool(re.match(rb'\{.*"traceEvents"\s*:|\[\s*\{.{0,4096}"ph"\s*:', head, re.DOTALL))


def read(path: Path, tools: Tools) -> Iterator[Trace]:
    traces = _read(path)
    while traces:
        yield traces.pop(0)


def _read(path: Path) -> list[Trace]:
    from profsweep.trace.readers.pytorch.processes import split_merged  # the workers start sooner without its pandas

    whole = read_in_parts(path)
    remarks = whole.remarks
    cut_short = remarks.after is None
    if not (len(whole.work) or len(whole.calls) or len(whole.ranges)):
        why = "it ends before its first event" if cut_short else "it has no operators, calls or kernels"
        raise ProfsweepError(f"{path} is empty or not a PyTorch trace: {why}.")

    trace = Trace("torch", whole.names, whole.work, whole.calls, whole.ranges, whole.memory)
    _tell_annotations_from_operators(trace)
    try:
        frame, rest = _around_events(remarks)
        _describe(trace, _header(frame, remarks))
    except RecursionError:
        raise too_deep(path) from None

    if remarks.repaired:
        trace.warnings.append(notice("json_repaired", records=remarks.repaired))
    if remarks.dropped:
        trace.warnings.append(notice("unreadable_events", events=remarks.dropped))
    if remarks.corrupt:
        trace.warnings.append(notice("gzip_corrupt"))
    elif cut_short:
        trace.warnings.append(notice("file_cut_short"))
    if _ANOTHER_TRACE.search(remarks.after or b""):
        trace.warnings.append(notice("second_trace_in_file"))
    elif rest.strip(" \t\r\n\0"):
        trace.warnings.append(notice("overwritten_trace"))
    if whole.counter_ranges:
        trace.warnings.append(notice("counter_ranges_left_out", kernels=whole.counter_ranges))
    traces = split_merged(trace, [str(process) for process, _ in whole.threads], path)
    for trace in traces:
        _name_threads(trace, whole.threads)
    return traces


def _name_threads(trace: Trace, threads: list[tuple[int | str, int | str]]) -> None:
    """By their own ids, where those tell them apart. `7` and `"7"` are one thread."""
    columns = (trace.calls.thread, trace.ranges.thread)
    used = np.flatnonzero(sum(np.bincount(column, minlength=len(threads)) for column in columns)).tolist()
    keys = [(str(threads[number][0]), str(threads[number][1])) for number in used]
    ids = {key: number_in(key[1]) % 2**31 for key in sorted(keys)}
    if len(set(ids.values())) < len(ids):
        ids = {key: place for place, key in enumerate(ids)}
    lookup = np.zeros(len(threads), np.int32)
    lookup[used] = [ids[key] for key in keys]
    for column in columns:
        column[:] = lookup[column]


def _tell_annotations_from_operators(trace: Trace) -> None:
    operators = trace.ranges.kind == RangeKind.OPERATOR
    kinds = np.zeros(len(trace.names), np.int8)
    for name in np.flatnonzero(np.bincount(trace.ranges.name[operators])):
        kinds[name] = range_kind(trace.names[name], RangeKind.OPERATOR)
    trace.ranges.kind[operators] = kinds[trace.ranges.name[operators]]


def _around_events(remarks: Remarks) -> tuple[str, str]:
    """The trace's JSON without its events, and what follows it in the file."""
    text = (remarks.before + (remarks.after or b"]}")).decode(errors="replace").lstrip()
    try:
        end = json.JSONDecoder(strict=False).raw_decode(text)[1]
    except ValueError:
        end = len(text)
    return text[:end], text[end:] if remarks.after else ""


def _header(text: str, remarks: Remarks) -> Header:
    if text.startswith("["):
        return Header()
    try:
        return msgspec.json.decode(text, type=Header)
    except msgspec.DecodeError:
        remarks.repaired += 1
        return pick(text, Header)


def _describe(trace: Trace, header: Header) -> None:
    for gpu in header.devices:
        nvidia = gpu.warp_size == 32 and not header.hip_runtime_version and not re.search("AMD|Radeon", gpu.name)
        trace.devices[gpu.id] = Device(
            name=gpu.name,
            capability=f"{gpu.compute_major}.{gpu.compute_minor}" if nvidia and gpu.compute_major else "",
            sm_count=gpu.num_sms,
            memory_bytes=gpu.total_global_mem,
            threads_per_sm=gpu.max_threads_per_multiprocessor,
            registers_per_sm=gpu.regs_per_multiprocessor,
            shared_bytes_per_sm=gpu.shared_mem_per_multiprocessor,
        )
    job = header.distributed
    trace.rank, trace.world_size = job.rank if (job.rank or 0) >= 0 else None, job.world_size
    facts = {
        "host": header.host_name,
        "backend": job.backend,
        "nccl": job.nccl_version,
        "cuda_runtime": cuda_version(header.cuda_runtime_version),
        "cuda_driver": cuda_version(header.cuda_driver_version),
        "hip_runtime": header.hip_runtime_version,
    }
    trace.system = {key: str(value) for key, value in facts.items() if value}
