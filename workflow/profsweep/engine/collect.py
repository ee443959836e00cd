"""The study's tables and report. The rule `collect` calls it as `python -m profsweep.engine.collect WORK`."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from profsweep import garbage
from profsweep.engine import edits, locks
from profsweep.engine.job import ANALYSIS_UNFINISHED
from profsweep.engine.work import FAILED, Work
from profsweep.results.layout import Results, standing
from profsweep.results.record import GOOD

if TYPE_CHECKING:
    from profsweep.postprocess.study_tables import Collected


def gather(results: Results, study: Path, runs: Sequence[str]) -> "Collected":
    """Runs under another label are shown too, but only `runs` can make it count as failed."""
    from profsweep.postprocess.study_tables import collect  # pandas stays out of the Snakefile's start-up

    edits.list_earlier(results)
    collected = collect(results.folder, study / "templates")
    own = collected.summary[collected.summary["run"].isin(runs)]
    return replace(collected, failed=not own["status"].isin(GOOD).all())


def fail_the_unanalysed(work: Work) -> None:
    """An analysis that never started has recorded nothing, and its run would pass for good without its figures."""
    for run in work.orders.analyse:
        folder = work.results.run(run)
        record = standing(folder)
        if record and record.status in GOOD and record.analysis_key != work.spec(run).analysis_key:
            replace(record, analysis_key="", analysis_error=ANALYSIS_UNFINISHED).save(folder)


def main(folder: str) -> None:
    from profsweep.report.terminal import print_study

    with locks.working(Results(Path(folder).parents[2])):
        work = Work.load(Path(folder))
        fail_the_unanalysed(work)
        collected = gather(work.results, Path(work.orders.study), work.orders.runs)
        if collected.failed:
            (work.folder / FAILED).touch()
    print_study(collected)


if __name__ == "__main__":
    garbage.collect_seldom()
    main(*sys.argv[1:])
