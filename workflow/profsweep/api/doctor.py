"""`doctor`: what would go wrong, before anything is queued."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from profsweep.api.run import StrPath, load
from profsweep.doctor.examine import examine
from profsweep.engine import progress
from profsweep.errors import ProfsweepError
from profsweep.study import plan
from profsweep.study.settings import config

if TYPE_CHECKING:
    import pandas as pd


def doctor(
    study: StrPath | None = None,
    *,
    command: str | Sequence[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: StrPath | None = None,
    slurm: bool | None = None,
    on_node: bool = False,
    wait_minutes: float = 10,
    quiet: bool = False,
) -> "pd.DataFrame":
    """Check what `run` would do with the same arguments. The set-up lines are run, and the program is not.

    The result has a row per check: `check`, `status` (ok, warning, failed or skipped), `where` (`here` or a node),
    `detail`, `remedy`, and `runs`, the names of those that it is about (none for the whole study).

    `slurm` defaults to whether this machine has Slurm. `on_node` repeats the checks in a short job, and waits up to
    `wait_minutes` for it to start. Where there is no study, `settings={"site": ...}` checks that recipe alone.
    """
    import pandas as pd

    if on_node and slurm is False:
        raise ProfsweepError("--on-node sends a job to Slurm, so it does not go with --local.")
    if study is None and not command and "site" in (settings or {}) and not _has_config(Path()):
        command = "true"
    loaded = load(study, command, settings)
    planned = plan.make(loaded, Path(out) if out else loaded.folder / "results")
    say = (lambda _line: None) if quiet else progress.say
    checks = examine(loaded, planned, on_node or slurm, wait_minutes if on_node else None, say)
    rows = [vars(check) | {"runs": list(check.runs)} for check in checks]
    return pd.DataFrame(rows, columns=["check", "status", "where", "detail", "remedy", "runs"])


def _has_config(folder: Path) -> bool:
    try:
        return bool(config.locate(folder))
    except ProfsweepError:
        return False
