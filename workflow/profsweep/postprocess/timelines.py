"""Analyses a run's timelines, from its raw files or from the traces that were stored of them."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from profsweep import digests, workers
from profsweep.analysis.options import Options
from profsweep.analysis.rank.model import put_in_order
from profsweep.analysis.result import Analysis
from profsweep.analysis.run import Reduced, combine, reduce
from profsweep.analysis.steps import pauses
from profsweep.errors import ProfsweepError
from profsweep.postprocess.inputs import Inputs
from profsweep.postprocess.supplements import Context
from profsweep.results import notices
from profsweep.results.files import read_record, write_record
from profsweep.results.notices import Notice
from profsweep.trace import store
from profsweep.trace.model import Trace
from profsweep.trace.readers.probe import (
    ProbeRecord,
    add_samples,
    as_trace,
    read_records,
    read_window,
    take_steps,
    within,
)
from profsweep.trace.readers.xprof.host import BEHIND
from profsweep.trace.sources import read_traces, workers_for

_STORED, ORIGIN = "trace-rank{}.h5", "traces.json"
"""The latter says which raw files, read by which release, gave the stored traces, and what in them was left out."""


class UnreadError(ProfsweepError):
    """The traces cannot be read, as opposed to analysed with the options given."""


def analyse_timelines(inputs: Inputs, context: Context, keep: Path | None, only_timed: bool) -> Analysis:
    """Stores the traces in `keep`, in place of those there once all have been read. `only_timed` runs have no raw."""
    files, stored = inputs.timelines, store.files_in(keep) if keep else []
    records = within(read_records(context.capture), read_window(context.capture)) if context.capture else {}
    held_up = pauses.share(records)
    # The probe's times must not pass for a profiler's trace that there once was.
    timed_by = context.earlier.get("metrics", {}).get("timing_source", "host")
    if not (files or stored or only_timed) and timed_by not in ("host", "device_events"):
        raise UnreadError("Its raw files and its trace*.h5 are gone.")
    if inputs.claimed and not (files or stored or any(record.steps for record in records.values())):
        return Analysis()

    def reduced(traces: Iterable[Trace], into: Path | None) -> Iterator[Reduced]:
        ranks, job = [], partial(_reduce, options=context.options, measured=context.measured, into=into)
        for rank in workers.spread(job, _read(traces), workers_for(files or stored)):
            ranks.append(rank.rank)
            context.tools.tick()
            yield rank
        if into:
            _put_in_place(into, ranks, stored, origin, left_out)

    def analysed(traces: Iterable[Trace], left_out: list[Notice], into: Path | None = None) -> Analysis:
        analysis = combine(reduced(traces, into), context.samples_per_step)
        analysis.warnings += left_out
        return analysis

    left_out: list[Notice] = []
    read = _with_probe(read_traces(files, context.tools, left_out), records, held_up)
    fresh = read if files else (add_samples(as_trace(record), record) for record in records.values())
    if not keep:
        return analysed(fresh, left_out)
    about = _origin_in(keep)
    once_left_out = notices.from_json(about.pop("left_out", []))
    # Raw reports get deleted, for space or for their credentials. The store then holds all that is left.
    if stored and not files and not (only_timed and records):
        return analysed(map(store.load, stored), once_left_out)
    origin = digests.of(digests.of_code("trace"), [(file.name, file.stat().st_size) for file in files])
    with suppress(UnreadError):
        if files and about == {"origin": origin, "files": [file.name for file in stored]}:
            return analysed(map(store.load, stored), once_left_out)

    staging = keep / ".traces"
    try:
        return analysed(fresh, left_out, staging)
    except UnreadError as error:
        with suppress(UnreadError):
            if stored:
                analysis = analysed(map(store.load, stored), once_left_out)
                analysis.warnings.append(notices.notice("stored_trace_analysed", error=error))
                return analysis
        raise
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _read(traces: Iterable[Trace]) -> Iterator[tuple[Trace, bool]]:
    """With whether each is the first."""
    first = True
    try:
        for trace in traces:
            yield trace, first
            first = False
            del trace
    except ProfsweepError as error:
        raise UnreadError(str(error)) from error


def _reduce(
    given: tuple[Trace, bool], options: Options, measured: Mapping[str, str] | None, into: Path | None
) -> Reduced:
    trace, first = given
    if not into:
        return reduce(trace, options, first, measured)
    put_in_order(trace)
    as_read = trace.frozen()
    with ThreadPoolExecutor(1) as thread:
        saved = thread.submit(store.save, as_read, into / _STORED.format(trace.rank))
        rank = reduce(trace, options, first, measured)
        saved.result()
    return rank


def _with_probe(traces: Iterable[Trace], records: Mapping[int, ProbeRecord], held_up: set[int]) -> Iterator[Trace]:
    for trace in traces:
        if record := records.get(trace.rank or 0):
            trace.system["host"] = record.host
            if trace.profiler == "xprof" and record.timing_source == "device_events" and not len(trace.work):
                take_steps(trace, record)
                trace.warnings = [warning for warning in trace.warnings if warning != BEHIND]
            add_samples(trace, record)
            pauses.leave_out(trace, held_up)
        yield trace
        del trace


def _put_in_place(staging: Path, ranks: list[int], earlier: list[Path], origin: str, left_out: list[Notice]) -> None:
    names = [_STORED.format(rank) for rank in ranks]
    # An earlier release may have taken for a rank what is now left out.
    if len(names) + len(left_out) < len(earlier):
        raise UnreadError(f"raw/ has only {len(names)} of the {len(earlier)} ranks left.")
    folder = staging.parent
    (folder / ORIGIN).unlink(missing_ok=True)
    for name in names:
        (staging / name).replace(folder / name)
    for file in earlier:
        if file.name not in names:
            file.unlink()
    files = [file.name for file in store.files_in(folder)]
    write_record(folder / ORIGIN, {"origin": origin, "files": files, "left_out": notices.to_json(left_out)})


def _origin_in(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ProfsweepError):
        return read_record(folder / ORIGIN)
    return {}
