"""`tune`: a patch that makes the program faster, and its proof."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from profsweep.api.run import StrPath, load
from profsweep.engine import progress
from profsweep.postprocess.study_tables import read_tuning
from profsweep.results.notices import Notice
from profsweep.tune.tuning import CONFIG, PATCH, Tuning


@dataclass(frozen=True, eq=False)
class Tuned:
    """A search's results."""

    folder: Path
    answer: str
    """The confirmed speed-up in words, or why there is none."""
    cautions: list[Notice]
    edit_lines: list[str]
    """The edits as they are printed."""
    trials: pd.DataFrame = field(repr=False)
    """tuning.csv: a row per trial."""
    edits: pd.DataFrame = field(repr=False)
    """tuning_edits.csv: a row per line to edit."""
    failed: bool
    """Whether the unchanged program gave no result."""
    minutes: float
    """What the trials took of the budget."""
    patch_folder: Path
    """Where the patch is applied: the study's folder, or one above it if a file lies outside."""

    @property
    def confirmed(self) -> bool:
        return bool((self.trials["verdict"] == "confirmed").any())

    @property
    def speedup(self) -> float | None:
        return float(self.trials["speedup"].iloc[-1]) if self.confirmed else None

    @property
    def config(self) -> Path | None:
        """tuned.yaml, which repeats the winner as a study."""
        return self.folder / CONFIG if self.confirmed else None

    @property
    def patch(self) -> Path | None:
        """tuned.patch, which `git apply` takes in `patch_folder`. None if no file is to be edited."""
        return self.folder / PATCH if self.confirmed and (self.folder / PATCH).exists() else None

    @property
    def report(self) -> Path:
        return self.folder / "report.html"


def tune(
    study: StrPath | None = None,
    *,
    command: str | Sequence[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: StrPath | None = None,
    slurm: bool = False,
    budget: float = 30,
    exact: bool = False,
    quiet: bool = False,
) -> Tuned:
    """Try remedies and the study's own sweep on copies of the program, and prove the winner's patch with fresh runs.

    The first arguments are those of `run`. `budget` is in minutes. `exact` tries only remedies that leave the
    arithmetic alone. With `slurm` the search is one job. A search that was interrupted goes on where it was.
    """
    loaded = load(study, command, settings)
    folder = (Path(out) if out else loaded.folder / "results").resolve()
    config = Path(loaded.source).resolve() if Path(loaded.source).is_file() else None
    Tuning(loaded, folder, budget, exact, config).carry_out(slurm, (lambda _line: None) if quiet else progress.say)
    said, trials, edits = read_tuning(folder)
    patched = (loaded.folder / said.get("patched", ".")).resolve()
    answer = said["answer"], said["cautions"], said["edits"]
    return Tuned(folder, *answer, trials, edits, said["failed"], said["minutes"], patched)
