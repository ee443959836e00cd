"""Reads a large PyTorch trace on several cores, a stretch of the file in each process.

The workers are fresh interpreters. Forking is unsafe in a program with threads, and multiprocessing's other methods
run the caller's main module again.
"""

import os
import pickle
import subprocess
import sys
from contextlib import ExitStack, suppress
from itertools import pairwise
from pathlib import Path

import numpy as np

from profsweep.trace.model import UNKNOWN, Calls, Interner, Memory, Ranges, Work
from profsweep.trace.readers import usable_cores
from profsweep.trace.readers.pytorch.events import Part, read_part
from profsweep.trace.readers.pytorch.format import Event
from profsweep.trace.readers.pytorch.json_stream import EventStream, Remarks

# Starting a worker takes about as long as reading this much.
BYTES_PER_WORKER = 32 << 20
_WORKER = f"import sys; sys.path[:] = sys.argv[4:]; from {__name__} import serve; serve(*sys.argv[1:4])"


def read_in_parts(path: Path) -> Part:
    cuts = EventStream(path, Event).cuts(min(usable_cores(), path.stat().st_size // BYTES_PER_WORKER))
    if not (cuts := sorted(set(cuts))):
        return read_part(path)
    stretches = list(pairwise([*cuts, path.stat().st_size]))
    with ExitStack() as stack:
        workers = [_start(stack, path, start, stop) for start, stop in stretches]
        parts = [read_part(path, 0, cuts[0])]
        for worker, (start, stop) in zip(workers, stretches, strict=True):
            if parts[-1].remarks.after is None:
                # What a worker could not do is done here, where an error reaches the user.
                parts.append(_result(worker) or read_part(path, start, stop))
    return _joined(parts)


def serve(path: str, start: str, stop: str) -> None:
    pickle.dump(read_part(Path(path), int(start), int(stop)), sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)


def _start(stack: ExitStack, path: Path, start: int, stop: int) -> "subprocess.Popen[bytes] | None":
    try:
        worker = subprocess.Popen(
            [sys.executable, "-c", _WORKER, path, str(start), str(stop), *map(str, sys.path)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        )
    except OSError:
        return None
    stack.enter_context(worker)
    stack.callback(worker.kill)
    return worker


def _result(worker: "subprocess.Popen[bytes] | None") -> Part | None:
    if worker and worker.stdout:
        with suppress(EOFError, ValueError, pickle.UnpicklingError):
            part: Part = pickle.load(worker.stdout)
            return part
    return None


def _joined(parts: list[Part]) -> Part:
    names: Interner[str] = Interner()
    threads: Interner[tuple[int | str, int | str]] = Interner()
    for part in parts:
        name, thread = np.append(names.numbers(part.names), np.int32(UNKNOWN)), threads.numbers(part.threads)
        work, calls, ranges = part.work, part.calls, part.ranges
        inputs = ranges.shapes, ranges.dtypes, ranges.values, ranges.stack
        for column in (work.name, work.collective, calls.name, ranges.name, *inputs):
            column[:] = name[column]
        for column in (calls.thread, ranges.thread):
            column[:] = thread[column]
    return Part(
        list(names),
        list(threads),
        Work.join([part.work for part in parts]),
        Calls.join([part.calls for part in parts]),
        Ranges.join([part.ranges for part in parts]),
        Memory.join([part.memory for part in parts]),
        sum(part.counter_ranges for part in parts),
        Remarks(
            parts[0].remarks.before,
            parts[-1].remarks.after,
            sum(part.remarks.repaired for part in parts),
            sum(part.remarks.dropped for part in parts),
        ),
    )
