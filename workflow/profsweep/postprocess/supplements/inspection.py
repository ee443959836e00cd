"""The steps that rank 0 made after its window, and the text of the lines that the probe saw."""

from pathlib import Path

from profsweep.analysis.result import Analysis
from profsweep.analysis.source.source_lines import Line, users_line
from profsweep.analysis.supplements import inspection
from profsweep.errors import ProfsweepError
from profsweep.postprocess.supplements import Context
from profsweep.probe.protocol import INSPECTION
from profsweep.results.notices import notice
from profsweep.trace.readers.probe import read_records
from profsweep.trace.sources import read_traces


def add(analysis: Analysis, files: list[Path], context: Context) -> None:
    if not context.capture or "lines" not in analysis.tables:
        return
    records = read_records(context.capture)
    source = {frame: text for record in records.values() for frame, text in record.source.items()}
    if 0 in records and (about := records[0].inspected):
        source |= about.source
        try:
            trace = next(read_traces([context.capture / "probe" / f"{INSPECTION}.json.gz"], context.tools))
        except ProfsweepError as error:
            analysis.warnings.append(notice("modules_left_out", error=error))
        else:
            inspection.add(analysis, trace, about, records[0])
    texts, table = {users_line(frame): text for frame, text in source.items()}, analysis.tables["lines"]
    table["text"] = [texts.get(Line(*line), "") for line in table[list(Line._fields)].to_numpy()]
