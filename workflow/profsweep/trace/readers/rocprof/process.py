"""What either form says of one process, as tables, and the trace that they make."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from profsweep.results.notices import notice
from profsweep.trace.model import UNKNOWN, Array, Calls, Device, Interner, Ranges, Trace, Work, WorkKind
from profsweep.trace.readers.nsys.nvtx import NvtxNames
from profsweep.trace.readers.nsys.tables import SEPARATOR

# The share of kernel time after the last marker that shows the host to have run ahead.
_BEHIND = 0.2


@dataclass
class Process:
    """Each table has `name`, `start`, `end` and `correlation`."""

    kernels: pd.DataFrame
    """Also `device`, `queue`, `stream`, `grid` and `threads` in work-items, `registers` and `shared`."""
    copies: pd.DataFrame
    """Named by their direction. Also `device`, `stream` and `bytes`."""
    calls: pd.DataFrame
    markers: pd.DataFrame
    """These two also have `thread`."""
    devices: dict[int, Device]
    id: str = ""
    host: str = ""

    def as_trace(self) -> Trace:
        names, kernels, copies = Interner[str](), self.kernels, self.copies
        threads = kernels["threads"].where(kernels["threads"].between(1, 1024), UNKNOWN)
        launched = Work.of(
            **_events(kernels, names.numbers(name.removesuffix(".kd") for name in kernels["name"])),
            kind=WorkKind.KERNEL,
            device=kernels["device"],
            # Streams are told apart only where HIP is traced.
            stream=kernels["stream" if (kernels["stream"] > 0).any() else "queue"] % 2**31,
            blocks=np.where(threads > 0, -(-kernels["grid"] // threads), UNKNOWN),
            threads=threads,
            registers=kernels["registers"],
            shared_bytes=kernels["shared"],
        )
        copied = Work.of(
            **_events(copies, names.numbers(map(_copy_name, copies["name"]))),
            kind=WorkKind.COPY,
            device=copies["device"],
            stream=copies["stream"].clip(lower=0) % 2**31,
            bytes=copies["bytes"],
        )
        calls = Calls.of(**_events(self.calls, names.numbers(self.calls["name"])), thread=self.calls["thread"])
        ranges, markers = Ranges(), self.markers[self.markers["end"] > self.markers["start"]]
        if len(markers):
            # PyTorch's emit_nvtx writes the same texts through ROCTx.
            labels = NvtxNames(names).labels(SEPARATOR.join(markers["name"]), np.zeros(len(markers)), lambda _: {})
            own = {key: labels[key] for key in ("name", "kind", "shapes")}
            ranges = Ranges.of(start_ns=markers["start"], end_ns=markers["end"], thread=markers["thread"], **own)
        trace = Trace("rocprofv3", list(names), Work.join([launched, copied]), calls, ranges, devices=self.devices)
        trace.process, trace.system = self.id, {"host": self.host} if self.host else {}
        if len(ranges) and not len(calls):
            lengths = kernels["end"] - kernels["start"]
            if lengths[kernels["start"] > ranges.end_ns.max()].sum() > _BEHIND * lengths.sum():
                trace.ranges = Ranges()
                trace.warnings.append(notice("rocprof_markers_left_out"))
            else:
                trace.warnings.append(notice("rocprof_markers_on_host"))
        if copies.empty:
            trace.warnings.append(notice("rocprof_without_copies"))
        return trace


def _events(table: pd.DataFrame, name: Array) -> dict[str, object]:
    return {"start_ns": table["start"], "end_ns": table["end"], "correlation": table["correlation"], "name": name}


def _copy_name(direction: str) -> str:
    found = re.search(r"(H)OST_TO_(H|D)|(D)EVICE_TO_(H|D)", direction)
    return f"Memcpy {'to'.join(filter(None, found.groups())) if found else 'Unknown'} (Unknown -> Unknown)"
