"""Reads a large PyTorch trace on several cores, a stretch of the file at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from profsweep import workers
from profsweep.trace.model import UNKNOWN, Calls, Interner, Memory, Ranges, Work
from profsweep.trace.readers.pytorch.events import Part, read_part
from profsweep.trace.readers.pytorch.format import Event
from profsweep.trace.readers.pytorch.json_stream import EventStream, Remarks

# Starting a worker takes about as long as reading this much.
BYTES_PER_WORKER = 32 << 20
_STRETCHES_PER_CORE = 10

_begun: dict[tuple[Path, int], Callable[[], Part]] = {}
"""By the file and the time of its last change."""


def read_in_parts(path: Path) -> Part:
    if finish := _begun.pop((path, path.stat().st_mtime_ns), None):
        return finish()
    with _reading(path) as finish:
        return finish()


@contextmanager
def head_start(path: Path) -> Iterator[None]:
    """Has workers begin on a file that `read_in_parts` will be asked for. The process must have no threads yet."""
    key = path, path.stat().st_mtime_ns
    with _reading(path, forked=True) as _begun[key]:
        yield


@contextmanager
def _reading(path: Path, forked: bool = False) -> Iterator[Callable[[], Part]]:
    """The workers begin at the file's end. The function that this gives reads from the start until it meets them."""
    size = path.stat().st_size
    cores = min(workers.usable_cores(), size // BYTES_PER_WORKER)
    if cores < 2 or not (cuts := sorted(set(EventStream(path, Event).cuts(cores * _STRETCHES_PER_CORE)))):
        yield partial(read_part, path)
        return
    stretches = list(pairwise([0, *cuts, size]))
    with ThreadPoolExecutor(cores - 1) as threads, workers.pool(cores - 1, forked) as pool:

        def elsewhere(stretch: tuple[int, int]) -> Part:
            return pool.submit(read_part, path, *stretch).result()

        def finish() -> Part:
            parts: list[Part] = []
            for stretch, future in zip(stretches, reversed(asked), strict=True):
                if not parts or parts[-1].remarks.after is None:
                    parts.append(read_part(path, *stretch) if future.cancel() else future.result())
            threads.shutdown(cancel_futures=True)
            pool.shutdown(wait=False)  # their memory is needed for the analysis
            return _joined(parts)

        asked = [threads.submit(elsewhere, stretch) for stretch in reversed(stretches)]
        try:
            yield finish
        finally:
            threads.shutdown(wait=False, cancel_futures=True)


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
