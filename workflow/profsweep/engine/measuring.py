"""What a run under `ncu` needs of the traced run of its point."""

import csv
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from profsweep.capture.profilers.ncu import TRACED
from profsweep.errors import ProfsweepError
from profsweep.results import analysed
from profsweep.results.files import write_record
from profsweep.results.layout import Results, latest, standing
from profsweep.results.record import GOOD, RunRecord
from profsweep.study.spec import RunSpec

_MOST_KERNELS = 1000


def hand_over(traced: Path, attempt: Path) -> None:
    """Without its tables, ncu takes the step's first launches."""
    with suppress(OSError, ProfsweepError), (traced / "kernels.csv").open(newline="", encoding="utf-8") as file:
        record, metrics = RunRecord.load(traced), analysed.read(traced)["metrics"]
        passes = (metrics.get("steps") or 1) * (metrics.get("ranks") or 1)
        rows = (row for row in islice(csv.DictReader(file), _MOST_KERNELS) if row["family"] != "communication")
        kernels = [
            {"name": row["name"], "short_name": row["short_name"], "calls": int(row["calls"]) / passes} for row in rows
        ]
        write_record(attempt / TRACED, {"run": record.run, "started": record.started, "kernels": kernels})


def fail_if_blocked(results: Results, spec: RunSpec) -> str:
    """Records that a run cannot be captured because its traced run has failed, and returns that cause."""
    traced = standing(results.run(spec.traced)) if spec.traced else None
    if not traced or traced.status in GOOD:
        return ""
    error = f"It takes its kernels from {traced.run}, which failed. Fix that, or leave out `{traced.profiler}`."
    replace(spec.record, status="failed", error=error).save(latest(results.run(spec.name)))
    return error
