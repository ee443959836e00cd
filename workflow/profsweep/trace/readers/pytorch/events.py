"""Turns the events of a stretch of a PyTorch trace into columns."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from profsweep.errors import ProfsweepError
from profsweep.trace.model import UNKNOWN, Array, Calls, Interner, Memory, RangeKind, Ranges, Work
from profsweep.trace.model import WorkKind as Kind
from profsweep.trace.readers.pytorch.format import ELEMENT_BYTES, Args, Event, ExactEvent
from profsweep.trace.readers.pytorch.json_stream import EventStream, Remarks

# Categories in lower case, today's and those of 2021. Annotations and synchronisation records that are drawn on a
# GPU stream are absent on purpose: they are not work.
WORK = {
    "kernel": Kind.KERNEL,
    "gpu_memcpy": Kind.COPY,
    "memcpy": Kind.COPY,
    "gpu_memset": Kind.MEMSET,
    "memset": Kind.MEMSET,
}
CALLS = {"cuda_runtime", "cuda_driver", "runtime", "hip_runtime"}
_RANGES = {
    "cpu_op": RangeKind.OPERATOR,
    "operator": RangeKind.OPERATOR,
    "user_annotation": RangeKind.USER,
    "python_function": RangeKind.FRAME,
}
_MEMORY = {"cpu_instant_event", ""}
_WITH_VALUES = ("aten::convolution", "aten::_scaled_dot_product")
_COUNTER_RANGES = "cuda_profiler_range"
_FLOAT_HOLDS_NS_BELOW_US = 2.0**43
_LATEST_US = 2.0**62 / 1000
_BATCH = 512


@dataclass
class Part:
    names: list[str]
    threads: list[tuple[int | str, int | str]]
    """The process and thread that each number in a `thread` column stands for."""
    work: Work
    calls: Calls
    ranges: Ranges
    memory: Memory
    counter_ranges: int
    remarks: Remarks


class _NeedsExactTimes(Exception):
    pass


def read_part(path: Path, start: int = 0, stop: int | None = None) -> Part:
    try:
        try:
            return _Collector(exact=False).collect(EventStream(path, Event, start, stop))
        except _NeedsExactTimes:
            return _Collector(exact=True).collect(EventStream(path, ExactEvent, start, stop))
    except OverflowError as error:
        raise ProfsweepError(f"{path} is damaged: a number is out of range ({error}).") from error


class _Collector:
    def __init__(self, exact: bool) -> None:
        self.exact = exact
        self.names: Interner[str] = Interner()
        self.threads: Interner[tuple[int | str, int | str]] = Interner()
        self.streams: Interner[int | str] = Interner()
        self.raw_names: dict[bytes, int] = _RawNames(self.names)
        self.work: list[Work] = []
        self.calls: list[Calls] = []
        self.ranges: list[Ranges] = []
        self.memory: list[Memory] = []
        self.counter_ranges = 0

    def collect(self, stream: EventStream[Any]) -> Part:
        waiting: defaultdict[str, list[Event]] = defaultdict(list)
        for events in stream:
            for event in events:
                waiting[event.cat].append(event)
            for category in [category for category, group in waiting.items() if len(group) >= _BATCH]:
                self._add(category.lower(), waiting.pop(category))
        for category, group in waiting.items():
            self._add(category.lower(), group)

        work = Work.join(self.work)
        work.stream = np.array([number_in(stream) % 2**31 for stream in self.streams], np.int32)[work.stream]
        rest = Calls.join(self.calls), Ranges.join(self.ranges), Memory.join(self.memory)
        return Part(list(self.names), list(self.threads), work, *rest, self.counter_ranges, stream.remarks)

    def _add(self, category: str, events: list[Event]) -> None:
        if category in _MEMORY:
            self._add_memory([e for e in events if e.name == "[memory]" and e.args.device_type])
        elif category == _COUNTER_RANGES:
            self.counter_ranges += len(events)
        elif category in WORK or category in CALLS or category in _RANGES:
            if not (events := [event for event in events if event.ph == "X"]):
                return
            start = self._starts(events)
            length = np.array([event.dur for event in events], float)
            # An unreadable time becomes a negative length, and is counted with the lost timestamps.
            end = start + np.rint(np.where(np.abs(length) < _LATEST_US, length, -1) * 1000).astype(np.int64)
            common = {"start_ns": start, "end_ns": end, "name": self.names.numbers([event.name for event in events])}
            args = [event.args for event in events]
            if category in WORK:
                self._add_work(WORK[category], events, args, common)
                return
            common["thread"] = self.threads.numbers([(event.pid, event.tid) for event in events])
            if category in CALLS:
                self.calls.append(Calls.of(**common, correlation=_numbers(args, "correlation")))
            else:
                inputs = {} if category == "python_function" else self._inputs(events, args)
                self.ranges.append(Ranges.of(**common, kind=_RANGES[category], **inputs))

    def _starts(self, events: list[Event]) -> Array:
        """Nanoseconds; 0 where the time is unreadable."""
        if self.exact:
            return np.array([int(e.ts * 1000) if abs(float(e.ts)) < _LATEST_US else 0 for e in events], np.int64)
        micro = np.array([event.ts for event in events], float)
        micro[~(np.abs(micro) < _LATEST_US)] = 0
        whole = np.floor(micro)
        if (micro != whole)[micro > _FLOAT_HOLDS_NS_BELOW_US].any():
            raise _NeedsExactTimes
        nano: Array = whole.astype(np.int64) * 1000 + np.rint((micro - whole) * 1000).astype(np.int64)
        return nano

    def _inputs(self, events: list[Event], args: list[Args]) -> dict[str, Array]:
        found = {"sequence": _numbers(args, "sequence")}
        if [arg for arg in args if arg.stack]:
            found["stack"] = self.names.numbers(arg.stack.replace(";", "\n") for arg in args)
        if [arg for arg in args if arg.dims or arg.dims_2020]:
            dims = [bytes(arg.dims or arg.dims_2020) for arg in args]
            dtypes = map(bytes, map(attrgetter("dtypes"), args))
            found["shapes"] = np.fromiter(map(self.raw_names.__getitem__, dims), np.int32)
            found["dtypes"] = np.fromiter(map(self.raw_names.__getitem__, dtypes), np.int32)
            found["values"] = np.full(len(args), UNKNOWN, np.int32)
            # Those of other operators differ from call to call, and nothing reads them.
            for row in [row for row, event in enumerate(events) if event.name.startswith(_WITH_VALUES)]:
                found["values"][row] = self.raw_names[bytes(args[row].values)]
        return found

    def _add_work(self, kind: Kind, events: list[Event], args: list[Args], common: dict[str, Array]) -> None:
        work = Work.of(
            **common,
            kind=kind,
            device=_numbers(args, "device"),
            stream=self.streams.numbers(e.tid if e.args.stream == UNKNOWN else e.args.stream for e in events),
            correlation=_numbers(args, "correlation"),
            bytes=_numbers(args, "bytes"),
        )
        for row in np.flatnonzero(work.device == UNKNOWN).tolist():
            work.device[row] = number_in(events[row].pid) % 2**15
        if kind == Kind.KERNEL:
            work.blocks[:], work.threads[:] = _volumes(args, "grid"), _volumes(args, "block")
            work.registers[:], work.shared_bytes[:] = _numbers(args, "registers"), _numbers(args, "shared")
            for row, arg in enumerate(args):
                if arg.collective:
                    work.collective[row] = self.names[f"{arg.collective}|{arg.group} {arg.members}"]
                    if arg.dtype in ELEMENT_BYTES and arg.elements >= 0:
                        work.bytes[row] = arg.elements * ELEMENT_BYTES[arg.dtype]
        self.work.append(work)

    def _add_memory(self, events: list[Event]) -> None:
        # Before PyTorch 1.10 an event has only the change, from which the total cannot be told.
        if args := [event.args for event in events if event.args.allocated != UNKNOWN]:
            self.memory.append(
                Memory.of(
                    time_ns=self._starts([event for event in events if event.args.allocated != UNKNOWN]),
                    device=_numbers(args, "device_id"),
                    allocated_bytes=_numbers(args, "allocated"),
                    reserved_bytes=_numbers(args, "reserved"),
                )
            )


class _RawNames(dict[bytes, int]):
    """Interns JSON lists as they stand in the file. One that lists nothing is UNKNOWN."""

    def __init__(self, names: Interner[str]) -> None:
        self.names = names

    def __missing__(self, raw: bytes) -> int:
        text = re.sub(r",\s*", ", ", re.sub(r"\s*\n\s*", "", raw.decode(errors="replace")))
        self[raw] = number = self.names[text] if re.search(r"\w", text) else UNKNOWN
        return number


def _numbers(records: Sequence[Any], field: str) -> Array:
    return np.fromiter(map(attrgetter(field), records), np.int64, len(records))


def _volumes(args: list[Args], field: str) -> Array:
    shapes = list(map(attrgetter(field), args))
    if str in set(map(type, shapes)):
        shapes = [(0, 0, 0) if isinstance(shape, str) else shape for shape in shapes]
    sides = np.fromiter(chain.from_iterable(shapes), np.int64, 3 * len(args))
    volumes = sides[0::3] * sides[1::3] * sides[2::3]
    return np.where(volumes > 0, volumes, UNKNOWN)


def number_in(label: int | str) -> int:
    """7, from `7` or `stream 7`."""
    if isinstance(label, int):
        return label
    found = re.search(r"0x[0-9a-f]{1,16}|\d{1,18}", label)
    return int(found[0], 16 if "x" in found[0] else 10) if found else 0
