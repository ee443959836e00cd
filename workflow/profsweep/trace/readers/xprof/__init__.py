"""XProf's *.xplane.pb, which JAX and TensorFlow write: one process, with all its devices."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from google.protobuf.message import DecodeError

from profsweep.errors import ProfsweepError
from profsweep.results.notices import notice
from profsweep.trace.model import UNKNOWN, Interner, Trace, Work
from profsweep.trace.readers import Tools
from profsweep.trace.readers.xprof import devices, host
from profsweep.trace.readers.xprof.planes import read_space
from profsweep.trace.source_bytes import first_bytes

FORMAT = "an XProf trace"
SUFFIXES = (".xplane.pb", ".xplane.pb.gz")
FOLDERS = ("plugins/profile/*", "*/plugins/profile/*")
# The format has no mark of its own. This is a plane, perhaps its id, and the start of its name.
_START = re.compile(rb"\n.{1,5}(\x08.{1,10})?\x12.(/host:|/device:|Task Env)", re.DOTALL)


def recognises(path: Path, alone: bool) -> bool:
    return bool(_START.match(first_bytes(path, 64))) or path.name.endswith(SUFFIXES)


def companions(path: Path) -> list[Path]:
    """JAX writes a part of the same events again, for a browser."""
    stem = path.name.rpartition(SUFFIXES[0])[0]
    return [path.with_name(name) for name in (f"{stem}.trace.json.gz", "perfetto_trace.json.gz")]


def read(path: Path, tools: Tools) -> Iterator[Trace]:
    try:
        trace = _read(path)
    except DecodeError as error:
        raise ProfsweepError(f"{path} is cut short or damaged: it is no whole XProf trace. Copy it again.") from error
    yield trace


def _read(path: Path) -> Trace:
    planes, hosts, complaints = read_space(path)
    facts = {
        key: value for plane in planes if not plane.name.startswith("/device:") for key, value in plane.facts.items()
    }
    trace, names = Trace("xprof", process=str(facts.get("process_id", ""))), Interner[str]()
    trace.warnings += [notice("xprof_complaint", message=text.rstrip(". \n")) for text in dict.fromkeys(complaints)]
    trace.system = {key: str(facts[key]) for key in ("jax_version", "jaxlib_version") if key in facts}
    trace.system["host"] = "".join(hosts[:1]).partition(":")[0]

    parts, launched, ticks = [], [], np.empty(0, np.int64)
    for plane in planes:
        if gpu := re.fullmatch(r"/device:GPU:(\d{1,4})", plane.name):
            trace.devices[int(gpu[1])] = devices.described(plane.facts)
            # The other lines show the same time again, by operator or by step.
            events = plane.events(b"Stream #")
            is_clocks = events["hlo_module"] == host.CLOCK
            ticks, events = np.r_[ticks, events["correlation_id"][is_clocks]], events[~is_clocks]
            parts.append(devices.work(events, int(gpu[1]), names))
            launched.append(host.launchers(events, names))
        elif plane.name.startswith("/device:TPU:0"):
            trace.warnings.append(notice("tpu_not_read"))
    trace.work = Work.join(parts)

    cpu = next((plane for plane in planes if plane.name == "/host:CPU"), None)
    if cpu is None:
        raise ProfsweepError(f"{path} is cut short, or was recorded without the host: it has no plane /host:CPU.")
    events = cpu.events()
    if len(ticks):
        events = events[~events["correlation_id"].isin(ticks[ticks != UNKNOWN])].copy()
    host.add(trace, events, pd.concat(launched) if launched else None, names)
    if not (len(trace.work) or len(trace.ranges)):
        raise ProfsweepError(f"{path} is empty: it has no operators, calls or kernels.")
    trace.names = list(names)
    # So that the files of several hosts share a clock. Older ones count from 1970 already.
    began = np.int64(facts.get("profile_start_time", 0) % 2**62)
    for rows in (trace.work, trace.calls, trace.ranges):
        rows.start_ns, rows.end_ns = rows.start_ns + began, rows.end_ns + began
    trace.memory.time_ns = trace.memory.time_ns + began
    return trace
