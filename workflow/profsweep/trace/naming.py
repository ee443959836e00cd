"""What the name of a host range says about it, whichever profiler recorded it."""

import re

from profsweep.trace.model import RangeKind

RANK_IN_NAME = re.compile(r"(?<![a-z])rank[-_ ]?(\d{1,9})", re.IGNORECASE)
STEP_PREFIXES = ("ProfilerStep#", "profsweep:step#")
SYNCED = "profsweep:synced"
# emit_nvtx and PyTorch before 1.12 record annotations just as they record operators.
_ANNOTATION = re.compile(
    r"(nccl|gloo|mpi|ucc|profsweep):\w|FSDP::|\[pl\]|DistributedDataParallel|[^#]*#|(?!Torch)[^:]* [^:]*$"
)
_OPERATOR = re.compile(r"\w+::\w|\w+Backward\d*$|record_param_comms$|detach_?$")


def range_kind(name: str, otherwise: RangeKind) -> RangeKind:
    if _ANNOTATION.match(name):
        return RangeKind.USER
    return RangeKind.OPERATOR if _OPERATOR.match(name) else otherwise


def named_rank(name: str) -> int | None:
    return int(found[1]) if (found := RANK_IN_NAME.search(name)) else None


def cuda_version(number: int | str | None) -> str | None:
    """12040 is 12.4."""
    return f"{int(number) // 1000}.{int(number) % 1000 // 10}" if str(number).isdecimal() and number else None
