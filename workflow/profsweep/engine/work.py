"""One invocation's folder: the frozen specs that its jobs read, and the events that they report."""

import os
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from profsweep.engine.slurm import Slurm
from profsweep.results.files import read_record, write_record, write_text
from profsweep.results.layout import Results
from profsweep.study.spec import RunSpec

VARIABLE = "PROFSWEEP_WORK"
"""Names the folder for a Snakemake process that is to carry out a plan, not to make one."""

FAILED = "failed"
"""A file that the rule `collect` leaves in the folder if a run has failed."""

Event = Literal["queued", "started", "captured", "analysed", "failed"]

# Snakemake sets these for each job. A program must get the user's own, or its timings are not the user's.
SET_BY_SNAKEMAKE = (
    "OMP_NUM_THREADS",
    "GOTO_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
)


@dataclass(frozen=True)
class Orders:
    study: str
    """Its folder."""
    runs: list[str]
    """All of the plan, with those that need nothing."""
    capture: list[str]
    analyse: list[str]
    """Includes the runs to capture."""
    on_slurm: bool
    max_queued: int
    command_suffix: str
    on_kubernetes: bool = False
    threads: dict[str, str] = field(
        default_factory=lambda: {name: os.environ[name] for name in SET_BY_SNAKEMAKE if name in os.environ}
    )


@dataclass(frozen=True)
class Work:
    folder: Path
    orders: Orders
    specs: dict[str, RunSpec] = field(default_factory=dict)
    """Those read so far."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(folder, Orders(**read_record(folder / "orders.json")))

    def save(self) -> None:
        for name, spec in self.specs.items():
            spec.save(self.folder / "specs" / f"{name}.json")
        (self.folder / "events").mkdir(parents=True)
        write_record(self.folder / "orders.json", asdict(self.orders))

    @property
    def results(self) -> Results:
        return Results(self.folder.parents[2])

    @property
    def slurm(self) -> Slurm:
        return Slurm(self.results.folder, self.orders.command_suffix)

    @cached_property
    def to_capture(self) -> dict[str, int]:
        """Each run's place in line."""
        return {run: place for place, run in enumerate(self.orders.capture)}

    def spec(self, run: str) -> RunSpec:
        if run not in self.specs:
            self.specs[run] = RunSpec.load(self.folder / "specs" / f"{run}.json")
        return self.specs[run]

    def report(self, run: str, event: Event, detail: Any = "") -> None:
        write_text(self.folder / "events" / f"{run}.{event}", str(detail))

    def happened(self, run: str, event: Event) -> bool:
        return (self.folder / "events" / f"{run}.{event}").exists()
