"""The fields that we read from a PyTorch trace. The decoder skips all others."""

from decimal import Decimal
from math import nan

from msgspec import Raw, Struct, field

from profsweep.trace.model import UNKNOWN

_ABSENT = Raw(b"")


class Args(Struct, frozen=True, gc=False):
    correlation: int = UNKNOWN
    device: int = UNKNOWN
    stream: int | str = UNKNOWN
    bytes: int = UNKNOWN
    grid: tuple[int, int, int] | str = (0, 0, 0)
    """A Triton operator has text here, such as `grid(4096,)`."""
    block: tuple[int, int, int] = (0, 0, 0)
    registers: int = field(default=UNKNOWN, name="registers per thread")
    shared: int = field(default=UNKNOWN, name="shared memory")

    dims: Raw = field(default=_ABSENT, name="Input Dims")
    dims_2020: Raw = field(default=_ABSENT, name="Input dims")
    dtypes: Raw = field(default=_ABSENT, name="Input type")
    values: Raw = field(default=_ABSENT, name="Concrete Inputs")
    sequence: int = field(default=UNKNOWN, name="Sequence number")
    stack: str = field(default="", name="Call stack")

    collective: str = field(default="", name="Collective name")
    group: str | int = field(default="", name="Process Group Name")
    members: str | list[int] = field(default="", name="Process Group Ranks")
    elements: int = field(default=UNKNOWN, name="In msg nelems")
    dtype: str = ""

    device_type: int = field(default=0, name="Device Type")
    device_id: int = field(default=UNKNOWN, name="Device Id")
    allocated: int = field(default=UNKNOWN, name="Total Allocated")
    reserved: int = field(default=UNKNOWN, name="Total Reserved")


class Event(Struct, gc=False):
    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: int | str = 0
    tid: int | str = 0
    ts: float = nan
    dur: float = nan
    args: Args = Args()


class ExactEvent(Event, gc=False):
    """For microseconds since 1970 with decimals, which have more digits than a float."""

    ts: Decimal = Decimal("nan")  # type: ignore[assignment]


class DeviceProperties(Struct, rename="camel"):
    id: int = 0
    name: str = ""
    total_global_mem: int | None = None
    compute_major: int | None = None
    compute_minor: int = 0
    warp_size: int = 32
    num_sms: int | None = None
    max_threads_per_multiprocessor: int | None = None
    regs_per_multiprocessor: int | None = None
    shared_mem_per_multiprocessor: int | None = None


class Distributed(Struct, frozen=True):
    rank: int | None = None
    world_size: int | None = None
    backend: str | None = None
    nccl_version: str | None = None


class Header(Struct):
    devices: list[DeviceProperties] = field(default_factory=list, name="deviceProperties")
    distributed: Distributed = field(default=Distributed(), name="distributedInfo")
    host_name: str | None = None
    cuda_runtime_version: int | str | None = None
    cuda_driver_version: int | str | None = None
    hip_runtime_version: int | str | None = None


ELEMENT_BYTES = {
    **dict.fromkeys(("Byte", "Char", "Bool", "Float8_e4m3fn", "Float8_e5m2"), 1),
    **dict.fromkeys(("Half", "BFloat16", "Short"), 2),
    **dict.fromkeys(("Float", "Int"), 4),
    **dict.fromkeys(("Double", "Long", "ComplexFloat"), 8),
}
