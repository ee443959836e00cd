"""From the files of one run to its traces, each with a rank."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from profsweep import workers
from profsweep.errors import ProfsweepError
from profsweep.results.notices import Notice, notice
from profsweep.trace import unread
from profsweep.trace.cleaning import drop_lost_times
from profsweep.trace.model import Trace
from profsweep.trace.naming import named_rank
from profsweep.trace.ranks import first_windows, without_helpers
from profsweep.trace.readers import Reader, Tools, companions, forms, readers

# In bytes of plain JSON. A rank takes about a third of its file's size in memory, and two are held for each worker.
_UNZIPPED, _BYTES_AS_SLOW_AS_A_RANK, _WORTH_WORKERS_BYTES, _MOST_BYTES_AT_ONCE = 12, 8 << 20, 120 << 20, 2 << 30


def traces_among(files: Iterable[Path]) -> list[Path]:
    """Pass over what is not a trace, and all but one form of each capture."""
    captures: dict[tuple[Path, str], list[tuple[int, Path]]] = {}
    endings = forms()
    for path in files:
        if any(path.name.endswith(reader.SUFFIXES) or reader.recognises(path, False) for reader in readers()):
            form = next((form for form in endings if path.name.endswith(form)), "")
            preference = endings.index(form) if form and path.stat().st_size else len(endings)
            captures.setdefault((path.parent, path.name.removesuffix(form)), []).append((preference, path))
    found = [min(alike)[1] for alike in captures.values()]
    repeated = {file for path in found for file in companions(path)}
    return [path for path in found if path not in repeated]


def read_traces(files: Sequence[Path], tools: Tools, left_out: list[Notice] | None = None) -> Iterator[Trace]:
    """A few at a time, so that memory does not grow with the ranks. Each that is no rank is told in `left_out`.

    A rank is the one that the trace states, else the one in its file's name, else the lowest that is free.
    """
    left_out = [] if left_out is None else left_out
    named = {named_rank(file.name) for file in files}
    taken: set[int] = set()
    for trace in first_windows(without_helpers(_processes(files, tools), left_out), left_out):
        stated, in_name = trace.rank, named_rank(trace.source)
        claims = itertools.chain((stated, in_name), (rank for rank in itertools.count() if rank not in named))
        trace.rank = next(rank for rank in claims if rank is not None and rank not in taken)
        if stated is not None and trace.rank not in (stated, in_name):
            trace.warnings.append(notice("rank_claimed_twice", stated=stated, shown=trace.rank))
        taken.add(trace.rank)
        yield trace
        del trace


def workers_for(files: Sequence[Path]) -> int:
    """How many of these files to work on at once. Few or small ones are not worth starting workers for."""
    sizes = [file.stat().st_size * (_UNZIPPED if file.suffix == ".gz" else 1) for file in files if file.is_file()]
    if sum(sizes) + len(sizes) * _BYTES_AS_SLOW_AS_A_RANK < _WORTH_WORKERS_BYTES:
        return 1
    return max(1, min(workers.usable_cores(), len(sizes), _MOST_BYTES_AT_ONCE // max(*sizes, 1)))


def _processes(files: Sequence[Path], tools: Tools) -> Iterator[Trace]:
    for traces in workers.spread(partial(_read, tools=Tools(tools.nsys, tools.scratch)), files, workers_for(files)):
        while traces:
            yield traces.pop(0)


def _read(file: Path, tools: Tools) -> list[Trace]:
    try:
        traces = list(_reader_of(file).read(file, tools))
    except ProfsweepError as error:
        if file.is_file() and (other := unread.explain(file)):
            raise ProfsweepError(other) from error
        raise
    except OSError as error:
        raise ProfsweepError(f"{file} cannot be read: {error.strerror or error}.") from error
    for trace in traces:
        drop_lost_times(trace)
        trace.source = file.name
    return traces


def _reader_of(file: Path) -> Reader:
    if not file.is_file():
        raise ProfsweepError(f"{file} {'is not a regular file' if file.exists() else 'does not exist'}.")
    if not file.stat().st_size:
        raise ProfsweepError(f"{file} is empty.")
    for alone in (False, True):
        for reader in readers():
            if reader.recognises(file, alone):
                return reader
    formats = [*(reader.FORMAT for reader in readers()), "a report of Nsight Compute"]
    raise ProfsweepError(f"{file} is damaged or not a trace: it is not {', nor '.join(formats)}.")
