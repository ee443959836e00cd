"""`scale`: the same job at several sizes, and which of them to ask for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from profsweep.analysis.study.model import Point
from profsweep.analysis.study.sizes import Sized, Sizes
from profsweep.analysis.study.whole import Whole, whole_of
from profsweep.api.run import StrPath, as_list, load
from profsweep.engine import progress
from profsweep.engine.execute import execute
from profsweep.postprocess.load_results import load_study
from profsweep.report import proposal
from profsweep.results.notices import Notice
from profsweep.results.record import SCALE_AXIS
from profsweep.results.redaction.learning import redactor_for
from profsweep.results.tables import redact_table, write_table
from profsweep.study.sizes import plan_sizes

_SOCKETS = b"NCCL INFO Using network Socket"
_LOG_BYTES = 8 << 20


@dataclass(frozen=True, eq=False)
class Scaled:
    """A scaling test's results."""

    folder: Path
    table: pd.DataFrame = field(repr=False)
    """scaling.csv: a row per size."""
    answer: list[str]
    """In words: the size to use, the kind of scaling, and what the efficiency is lost to."""
    whole: Whole | None
    """How long the training takes at that size, and what to ask for."""
    cautions: list[Notice]
    files: list[Path]
    """The figure and the table for a proposal. Empty if there is no scaling."""
    failed: bool
    """Whether any size gave no result."""

    @property
    def report(self) -> Path:
        return self.folder / "report.html"


def scale(
    study: StrPath | None = None,
    *,
    command: str | Sequence[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: StrPath | None = None,
    slurm: bool = False,
    nodes: Sequence[int] = (),
    ranks: Sequence[int] = (),
    rerun: str | Sequence[str] = (),
    quiet: bool = False,
) -> Scaled:
    """Time the study's job at several sizes, and recommend the largest that has 75% efficiency.

    The other arguments are those of `run`. `nodes` are full nodes, and `ranks` are counted over the whole job. With
    neither, the sizes double up to the study's own.
    """
    loaded = load(study, command, settings)
    plan = plan_sizes(loaded, Path(out) if out else loaded.folder / "results", as_list(nodes), as_list(ranks), slurm)
    say = (lambda _line: None) if quiet else progress.say
    for warning in plan.warnings:
        say(f"Warning: {warning}")
    execute(plan, slurm, say, as_list(rerun))

    points = {point.record.point: point for point in load_study(plan.results).points}
    firsts = [spec.record for spec in plan.runs if spec.record.repeat == 1]
    sizes = Sizes(
        [
            Sized(first.resources["nodes"], int(first.params[SCALE_AXIS]), point, _uses_sockets(point))
            for first in firsts
            if (point := points[first.point])
        ]
    )
    redactor = redactor_for(plan.results)
    table = redact_table(sizes.table(), redactor)
    write_table(plan.results / "scaling.csv", table, redactor)
    best = sizes.recommended
    scaled = Scaled(
        plan.results,
        table,
        sizes.answer(),
        whole_of(best.point, best.name) if best else None,
        sizes.cautions(),
        proposal.write(plan.results, table, _device(sizes)),
        failed=len(sizes.good) < len(firsts),
    )
    return redactor.data(scaled)


def _device(sizes: Sizes) -> str:
    runs = [(size.ranks, run) for size in sizes.good for run in size.point.timed]
    return "GPUs" if runs and all(run.gpu_name and run.workers == ranks for ranks, run in runs) else "Ranks"


def _uses_sockets(point: Point) -> bool:
    for run in point.timed:
        if (log := run.folder / "job.log").is_file():
            with log.open("rb") as file:
                return _SOCKETS in file.read(_LOG_BYTES)
    return False
