"""Ways of starting the ranks that distort a run, as its job.sh shows them. Release 0.1.0 chose both by itself."""

import os
import re
from pathlib import Path

from profsweep.analysis.result import Analysis
from profsweep.postprocess.supplements import Context
from profsweep.study.commands import ranks
from profsweep.study.commands.calls import follow

_PLACED = re.compile(r"bind-to|binding_policy|map-by|rankfile|cpus-per-(proc|rank)")
_BOUND = (
    "Open MPI confines each of one or two ranks to one core, which its threads and loader workers share, so the steps "
    "may be too slow. If the command names mpirun, add `--bind-to none`. Otherwise capture it again with --rerun"
)
_NESTED = (
    "each of the job's tasks ran the command's launcher, so the program ran several times side by side, and the steps "
    "are too slow. Capture it again with --rerun"
)


def add(analysis: Analysis, files: list[Path], context: Context) -> None:
    if not (context.capture and (context.capture / "job.sh").is_file()):
        return
    script = (context.capture / "job.sh").read_text(errors="replace")
    program = script.rpartition('--option=}" -- \\\n')[2]
    starts = [ranks.start([call]) for call in follow(program, Path(os.devnull), {})]
    kinds = {start.kind: start.on_each_of(1) for start in starts if start}
    if kinds.get("mpirun") in (1, 2) and "mpirun" in program and not _PLACED.search(script):
        analysis.warnings.append(_BOUND)
    if kinds and re.search(r"^start=\(srun .*--ntasks-per-node=(?!1\b)", script, re.M):
        analysis.warnings.append(_NESTED)
