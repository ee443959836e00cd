"""Makes a run's folder from each path that `analyze` was given."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from profsweep import workers
from profsweep.digests import of_analysis
from profsweep.errors import ProfsweepError
from profsweep.postprocess.inputs import Inputs, brought
from profsweep.postprocess.run_tables import analyse_into
from profsweep.postprocess.timelines import ORIGIN
from profsweep.report.progress_bar import progress_bar
from profsweep.results import analysed
from profsweep.results.record import RunRecord
from profsweep.trace import store
from profsweep.trace.readers import Tick
from profsweep.trace.sources import workers_for

# From this size on, the readers themselves use several cores.
_LARGE_BYTES = 64 << 20


@dataclass
class _Run:
    record: RunRecord
    inputs: Inputs
    folder: Path

    @property
    def uses_every_core(self) -> bool:
        files = self.inputs.timelines
        return workers_for(files) > 1 or any(file.stat().st_size > _LARGE_BYTES for file in files if file.is_file())


def analyse_all(
    paths: Sequence[Path], records: Sequence[RunRecord], options: dict[str, Any], runs: Path, earlier: Path
) -> None:
    """A run that `earlier` already has becomes a link to it."""
    due = []
    for path, record in zip(paths, records, strict=True):
        run = _Run(record, Inputs(), runs / record.run)
        try:
            run.inputs = brought(path)
            due += [run] * _prepare(run, options, earlier / record.run)
        except ProfsweepError as error:
            _fail(run, error)
    large = [run for run in due if run.uses_every_core]
    small = [run for run in due if run not in large]
    with progress_bar(sum(len(run.inputs.files) for run in due)) as advance:
        for run in large:
            _analyse(run, options, partial(advance, 1))
        for files in workers.spread(
            partial(_analyse, options=options), small, workers_for([file for run in small for file in run.inputs.files])
        ):
            advance(files)


def _prepare(run: _Run, options: dict[str, Any], earlier: Path) -> bool:
    """Whether it has to be analysed. With other options, the traces that were stored spare reading it."""
    record, stamp = run.record, run.inputs.stamp()
    record.sources = [str(file.absolute()) for file in run.inputs.files]
    record.analysis_key = f"{stamp}-{of_analysis(options, record.samples_per_step, record.total)}"
    with suppress(OSError, ProfsweepError):
        last = RunRecord.load(earlier)
        if last.status == "ok" and last.analysis_key == record.analysis_key and analysed.is_whole(earlier):
            run.folder.symlink_to(earlier.absolute())
            return False
        if last.status == "ok" and last.analysis_key.startswith(stamp):
            run.folder.mkdir()
            for file in (*store.files_in(earlier), earlier / ORIGIN):
                shutil.copy(file, run.folder)
    return True


def _analyse(run: _Run, options: Mapping[str, Any], tick: Tick = int) -> int:
    """Gives the number of its files."""
    record = run.record
    run.folder.mkdir(exist_ok=True)
    try:
        analysis = analyse_into(run.folder, record, options, run.inputs, tick)
        record.status, record.profiler = "ok", analysis.system["profiler"]
        if (ranks := analysis.tables.get("ranks")) is not None:
            record.ranks, record.host = len(ranks), ", ".join(sorted(set(ranks["host"]) - {""}))
        record.save(run.folder)
    except ProfsweepError as error:
        _fail(run, error)
    return len(run.inputs.files)


def _fail(run: _Run, error: ProfsweepError) -> None:
    shutil.rmtree(run.folder, ignore_errors=True)
    run.record.status, run.record.error = "failed", " ".join(str(error).splitlines())
    run.record.save(run.folder)
