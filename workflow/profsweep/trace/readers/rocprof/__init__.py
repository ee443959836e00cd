"""AMD's rocprofv3: *_results.json, or *_kernel_trace.csv with the tables beside it."""

import re
from collections.abc import Iterator
from pathlib import Path

from profsweep.errors import ProfsweepError
from profsweep.trace.model import Trace
from profsweep.trace.readers import Tools
from profsweep.trace.readers.rocprof import from_csv, from_json
from profsweep.trace.source_bytes import first_bytes

FORMAT = "a kernel trace of rocprofv3"
SUFFIXES = ("_kernel_trace.csv", "_kernel_trace.csv.gz")
FORMS = (".csv", ".csv.gz")

_JSON = re.compile(rb'\s*\{\s*"rocprofiler-sdk-tool"')
_CSV = re.compile(rb"(?!.*counter_name)(?=.*agent_id)(?=.*kernel_name).*start_timestamp", re.IGNORECASE)


def recognises(path: Path, alone: bool) -> bool:
    head = first_bytes(path, 1024)
    return bool(_JSON.match(head) or _CSV.match(head)) or path.name.endswith(SUFFIXES)


def companions(path: Path) -> list[Path]:
    """The JSON of the same capture says no more, and is slower to read."""
    if from_csv.KERNELS not in path.name:
        return []
    stem = path.name.rpartition(from_csv.KERNELS)[0]
    return [*from_csv.beside(path).values(), *(path.with_name(f"{stem}results.json{end}") for end in ("", ".gz"))]


def read(path: Path, tools: Tools) -> Iterator[Trace]:
    form = from_json if _JSON.match(first_bytes(path, 1024)) else from_csv
    traces = [process.as_trace() for process in form.read(path)]
    if not any(len(trace.work) for trace in traces):
        raise ProfsweepError(f"{path} is empty: it lists no kernels. Record with rocprofv3 --kernel-trace.")
    yield from traces
