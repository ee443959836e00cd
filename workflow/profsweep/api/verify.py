"""`verify`: whether an edit makes the program faster, and leaves its training as it was."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from profsweep.api.run import StrPath, load
from profsweep.engine import progress
from profsweep.errors import ProfsweepError
from profsweep.results import notices
from profsweep.results.files import read_record
from profsweep.results.notices import Notice
from profsweep.trials.edition import Edition
from profsweep.verify import revision
from profsweep.verify.verifying import VERDICT, Verifying

_KEYS = ("verdict", "speedup", "speedup_low", "speedup_high", "same_training", "reason")


@dataclass(frozen=True, eq=False)
class Verified:
    """The working tree against a revision."""

    verdict: Literal["faster", "slower", "no_difference", "changed_training", "failed"]
    speedup: float | None
    speedup_low: float | None
    speedup_high: float | None
    """Of the whole training, with its 95% interval."""
    same_training: bool | None
    """None if that is unchecked."""
    reason: str
    agree: dict[str, bool | None]
    """The same for `data`, `losses` and `weights`."""
    parts: pd.DataFrame = field(repr=False)
    """Where the time moved: each `part` of the training, with its seconds `before_s` and `after_s`."""
    cautions: list[Notice]
    minutes: float
    folder: Path

    @property
    def passed(self) -> bool:
        """It is not slower, has not changed the training, and has not failed."""
        return self.verdict in ("faster", "no_difference")

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return {key: getattr(self, key) for key in _KEYS}


def verify(
    study: StrPath | None = None,
    *,
    command: str | Sequence[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: StrPath | None = None,
    slurm: bool = False,
    against: str = "HEAD",
    budget: float = 10,
    quiet: bool = False,
) -> Verified:
    """Compare the working tree with the revision `against`, and touch neither.

    The first arguments are those of `run`; of a sweep, the first point is used. `out` is results/verify unless given.
    It stops as soon as the answer is clear, or after `budget` minutes. With `slurm` it is one job.
    """
    loaded = load(study, command, settings)
    if not loaded.settings.get("capture", {}).get("divert_checkpoints", True):
        raise ProfsweepError("`verify` shows the program the revision through the sandbox, which the config turns off.")
    folder = (Path(out) if out else loaded.folder / "results" / "verify").resolve()
    files = {
        path: one for path, one in revision.differences(loaded.folder, against).items() if folder not in path.parents
    }
    earlier = None
    if config := files.get(Path(loaded.source).resolve()):
        with tempfile.TemporaryDirectory() as scratch:
            (file := Path(scratch, f"config of {against.replace('/', '_')}")).write_bytes(config.content)
            earlier = load(file, command, {**(settings or {}), "folder": str(loaded.folder)})
    say = (lambda _line: None) if quiet else progress.say
    Verifying(loaded, folder, budget, against, Edition(files, study=earlier)).carry_out(slurm, say)
    said = read_record(folder / VERDICT)
    parts = pd.DataFrame(said.pop("parts"), columns=["part", "before_s", "after_s"])
    said["cautions"] = notices.from_json(said["cautions"])
    return Verified(**said, parts=parts, folder=folder)
