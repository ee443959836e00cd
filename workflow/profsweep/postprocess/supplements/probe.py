"""What the probe saw on every rank, and a trace may lack."""

from pathlib import Path

from profsweep.analysis import probed
from profsweep.analysis.result import Analysis
from profsweep.postprocess.supplements import Context
from profsweep.trace.readers.probe import read_records


def add(analysis: Analysis, files: list[Path], context: Context) -> None:
    if context.capture and "ranks" in analysis.tables:
        records = read_records(context.capture)
        probed.add_ranks(analysis, records)
        probed.add_devices(analysis, records)
