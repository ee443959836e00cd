"""What every reader fills: one process's events as columns, in integer nanoseconds, with interned names."""
# ruff: noqa: RUF009  (`_column` returns a dataclass field)

from collections.abc import Hashable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from profsweep.results.notices import Notice

Array = NDArray[Any]
UNKNOWN = -1
"""In any integer column: the trace does not say."""

K = TypeVar("K", bound=Hashable)


class Interner(dict[K, int], Generic[K]):
    """Numbers keys from 0 in order of first sight; `list(interner)` maps the numbers back."""

    def __missing__(self, key: K) -> int:
        self[key] = number = len(self)
        return number

    def numbers(self, keys: Iterable[K]) -> Array:
        return np.fromiter(map(self.__getitem__, keys), np.int32)


class WorkKind(IntEnum):
    KERNEL = 0
    COPY = 1
    MEMSET = 2
    GRAPH = 3
    """One execution of a CUDA graph whose kernels were not traced."""


class RangeKind(IntEnum):
    OPERATOR = 0
    USER = 1
    FRAME = 2
    """A Python call."""


def _column(dtype: type) -> Any:
    return field(default_factory=lambda: np.empty(0, dtype), metadata={"dtype": dtype})


@dataclass
class Columns:
    """Arrays of one length. Rows are in no particular order."""

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Build from sequences. A single value is repeated, and a column that is left out is UNKNOWN."""
        rows = len(given[fields(cls)[0].name])
        made = {}
        for column in fields(cls):
            values = np.asarray(given.pop(column.name, UNKNOWN), column.metadata["dtype"])
            made[column.name] = values if values.ndim else np.full(rows, values)
        return cls(**made, **given)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Empties the parts a column at a time, so that the rows are never in memory twice."""
        parts = [part for part in parts if len(part)]
        if len(parts) < 2:
            return parts[0] if parts else cls()
        return cls(**{name: np.concatenate([vars(part).pop(name) for part in parts]) for name in list(vars(parts[0]))})

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: Array | slice) -> Self:
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
            return self
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})


@dataclass
class Work(Columns):
    """What ran on a GPU. A copy is named as PyTorch does: `Memcpy HtoD (Pageable -> Device)`."""

    start_ns: Array = _column(np.int64)
    end_ns: Array = _column(np.int64)
    kind: Array = _column(np.int8)
    name: Array = _column(np.int32)
    device: Array = _column(np.int16)
    stream: Array = _column(np.int32)
    correlation: Array = _column(np.int64)
    """Shared with the call that launched it."""
    bytes: Array = _column(np.int64)
    """Copied, set, or given to a collective."""
    blocks: Array = _column(np.int64)
    threads: Array = _column(np.int16)
    """Per block, as is `shared_bytes`."""
    registers: Array = _column(np.int16)
    """Per thread."""
    shared_bytes: Array = _column(np.int32)
    collective: Array = _column(np.int32)
    """A name: the collective and its process group as `allreduce|0 [0, 1]`, where the trace records them."""


@dataclass
class Calls(Columns):
    """Host calls of the CUDA or HIP runtime and driver."""

    start_ns: Array = _column(np.int64)
    end_ns: Array = _column(np.int64)
    name: Array = _column(np.int32)
    thread: Array = _column(np.int32)
    correlation: Array = _column(np.int64)


@dataclass
class Ranges(Columns):
    """Named spans of host time: operators, annotations (step markers and phases among them) and Python calls."""

    start_ns: Array = _column(np.int64)
    end_ns: Array = _column(np.int64)
    kind: Array = _column(np.int8)
    name: Array = _column(np.int32)
    thread: Array = _column(np.int32)
    shapes: Array = _column(np.int32)
    """A name: the inputs' dimensions, such as `[[64, 512], [512, 10]]`."""
    dtypes: Array = _column(np.int32)
    """A name: the inputs' types."""
    values: Array = _column(np.int32)
    """A name: the inputs that are no tensors, such as a convolution's stride, as a JSON list of texts."""
    sequence: Array = _column(np.int32)
    """Autograd's number, which a node of the backward pass shares with the operator that made it."""
    stack: Array = _column(np.int32)
    """A name, as in `Stacks`: the Python calls around an operator, where the trace has no ranges for them."""


@dataclass
class Stacks(Columns):
    """Where in its Python code the training thread was."""

    start_ns: Array = _column(np.int64)
    end_ns: Array = _column(np.int64)
    name: Array = _column(np.int32)
    """A line for each call, the innermost first: `train.py(12): step`."""
    module: Array = _column(np.int32)
    """A name: the module being called, after those that it is part of, with dots between."""
    sampled_ns: Array = _column(np.int64)
    """The time that a sample stands for. UNKNOWN where every change was recorded."""
    behind_ns: Array = _column(np.int64)
    """The part of that in which the device had yet to finish earlier work."""
    phase: Array = _column(np.int32)
    """A name, for a sample."""


@dataclass
class Memory(Columns):
    """Device memory in tensors, and held by the allocator, after each change."""

    time_ns: Array = _column(np.int64)
    device: Array = _column(np.int16)
    allocated_bytes: Array = _column(np.int64)
    reserved_bytes: Array = _column(np.int64)


@dataclass
class Counters(Columns):
    """Samples of hardware counters."""

    time_ns: Array = _column(np.int64)
    device: Array = _column(np.int16)
    name: Array = _column(np.int32)
    value: Array = _column(np.float32)


@dataclass(frozen=True)
class Device:
    name: str = ""
    capability: str = ""
    """NVIDIA's compute capability, such as `8.0`; empty for other makers."""
    sm_count: int | None = None
    memory_bytes: int | None = None
    threads_per_sm: int | None = None
    blocks_per_sm: int | None = None
    registers_per_sm: int | None = None
    shared_bytes_per_sm: int | None = None


@dataclass
class Trace:
    """One process, which is one rank. All its times are on one clock, whose zero means nothing."""

    profiler: str
    names: list[str] = field(default_factory=list)
    """What the name columns index."""
    work: Work = field(default_factory=Work)
    calls: Calls = field(default_factory=Calls)
    ranges: Ranges = field(default_factory=Ranges)
    memory: Memory = field(default_factory=Memory)
    counters: Counters = field(default_factory=Counters)
    stacks: Stacks = field(default_factory=Stacks)
    devices: dict[int, Device] = field(default_factory=dict)
    """May list devices that did no work, and lack some that did."""
    rank: int | None = None
    world_size: int | None = None
    process: str = ""
    """Its id on its host, where the trace gives one."""
    source: str = ""
    """The file's name, without its folder."""
    timing_source: str = "trace"
    system: dict[str, str] = field(default_factory=dict)
    """Facts for the reader of a report: host, versions, backend."""
    warnings: list[Notice] = field(default_factory=list)

    def frozen(self) -> "Trace":
        """A copy that shares the arrays. From now on they can be replaced, but not written to."""
        own = Trace(**{name: copy(value) for name, value in vars(self).items()})
        for rows in (value for value in vars(own).values() if isinstance(value, Columns)):
            for values in vars(rows).values():
                values.flags.writeable = False
        return own
