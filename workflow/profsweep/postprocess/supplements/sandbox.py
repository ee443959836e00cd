"""What a capture's supervisor has noted of its sandbox."""

from contextlib import suppress
from pathlib import Path

from profsweep.analysis.result import Analysis
from profsweep.errors import ProfsweepError
from profsweep.postprocess.supplements import Context
from profsweep.results.files import read_record


def add(analysis: Analysis, files: list[Path], context: Context) -> None:
    with suppress(OSError, ProfsweepError):
        if context.capture and (sandbox := read_record(context.capture / "capture.json").get("sandbox")):
            analysis.metrics["diverted_files"] = sandbox["diverted_files"]
            if analysis.metrics.get("checkpoint_s") is not None and sandbox["diverted_files"]:
                analysis.metrics["checkpoint_file_system"] = sandbox["file_system"]
