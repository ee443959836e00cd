"""One module for each input that is not a timeline. A new one is a new module here:

    def claims(path) -> bool                     whether a file is its own. Timelines are what is left
    def add(analysis, files, context) -> None    called if it has files. `analysis` is empty if there is no timeline

One without `claims` reads a capture's own records, and is called for every run, after the others.
Two more functions are optional:

    def elsewhere(folder) -> list[Path]          its files in a run's or a user's folder, where no trace is looked for
    def prepare(files, context) -> None          may change the context before the timelines are read
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from profsweep.analysis.options import Options
from profsweep.errors import ProfsweepError
from profsweep.trace.readers import Tools


@dataclass
class Context:
    options: Options
    samples_per_step: float | None
    tools: Tools
    capture: Path | None
    """The folder of the run that captured the files, if one did."""
    earlier: Mapping[str, Any]
    """That run's last analysis.json, if it has had one."""
    resources: Mapping[str, Any] = field(default_factory=dict)
    """Those that the run asked for."""
    total: Mapping[str, float] = field(default_factory=dict)
    """The real training's `epochs` or `steps`, if the study gives them."""
    in_job: bool = False
    """A Slurm job holds them whether or not it uses them."""
    measured: Mapping[str, str] | None = None
    """As `Rank` takes it."""
    unread: ProfsweepError | None = None
    """Why the timelines could not be read. It fails the run, unless a supplement stands in for them and clears it."""

    @property
    def gpus(self) -> int:
        """Over all the run's nodes."""
        return int(self.resources.get("gpus", 0) * self.resources.get("nodes", 1))
