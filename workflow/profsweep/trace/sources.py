"""From the files of one run to its traces, each with a rank."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from profsweep.errors import ProfsweepError
from profsweep.trace.cleaning import drop_lost_times
from profsweep.trace.model import Trace
from profsweep.trace.naming import RANK_IN_NAME
from profsweep.trace.readers import Reader, Tools, forms, readers


def traces_among(files: Iterable[Path]) -> list[Path]:
    """Pass over what is not a trace, and all but one form of each capture."""
    captures: dict[tuple[Path, str], list[tuple[int, Path]]] = {}
    endings = forms()
    for path in files:
        if any(path.name.endswith(reader.SUFFIXES) or reader.recognises(path, False) for reader in readers()):
            form = next((form for form in endings if path.name.endswith(form)), "")
            preference = endings.index(form) if form and path.stat().st_size else len(endings)
            captures.setdefault((path.parent, path.name.removesuffix(form)), []).append((preference, path))
    return [min(alike)[1] for alike in captures.values()]


def read_traces(files: Sequence[Path], tools: Tools) -> Iterator[Trace]:
    """One at a time, so that a run of many ranks needs the memory of one.

    A rank is the one that the trace states, else the one in its file's name, else the lowest that is free.
    """
    named = {file: int(found[1]) for file in files if (found := RANK_IN_NAME.search(file.name))}
    taken: set[int] = set()
    for file in files:
        try:
            for trace in _reader_of(file).read(file, tools):
                drop_lost_times(trace)
                trace.source = file.name
                free = (rank for rank in itertools.count() if rank not in named.values())
                stated, claims = trace.rank, itertools.chain((trace.rank, named.get(file)), free)
                trace.rank = next(rank for rank in claims if rank is not None and rank not in taken)
                if stated is not None and trace.rank not in (stated, named.get(file)):
                    trace.warnings.append(
                        f"a second trace says it is rank {stated}, and is shown as rank {trace.rank}. "
                        "If they are separate captures, give each as a path of its own"
                    )
                taken.add(trace.rank)
                yield trace
                del trace
        except OSError as error:
            raise ProfsweepError(f"{file} cannot be read: {error.strerror or error}.") from error


def _reader_of(file: Path) -> Reader:
    if not file.is_file():
        raise ProfsweepError(f"{file} {'is not a regular file' if file.exists() else 'does not exist'}.")
    if not file.stat().st_size:
        raise ProfsweepError(f"{file} is empty.")
    for reader in readers():
        if reader.recognises(file, True):
            return reader
    raise ProfsweepError(f"{file} is damaged or not a trace: it is not {', nor '.join(r.FORMAT for r in readers())}.")
