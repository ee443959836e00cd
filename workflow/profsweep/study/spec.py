"""A study, frozen: all that jobs need to know, so that they never read config.yaml."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from profsweep.results.files import read_record, write_record
from profsweep.results.notices import Notice
from profsweep.results.record import RunRecord, StudyRecord
from profsweep.results.request import Request
from profsweep.study.jobs.allocation import Allocation


@dataclass(frozen=True)
class RunSpec:
    record: RunRecord
    """What is known of the run before it starts."""
    folder: str
    """The study folder, where the command runs."""
    script: str
    launcher: str
    allocation: Allocation
    analysis: dict[str, Any]
    analysis_key: str
    analysis_allocation: Allocation
    settings: dict[str, Any]
    """The run's settings with the templates filled in."""
    request: Request
    manifest: str = ""
    """The IPUJob in which the script runs, on a Kubernetes site."""
    traced: str = ""
    """Under `ncu`: the run that says which kernels to measure, and whose tables get their counters."""

    @property
    def name(self) -> str:
        return self.record.run

    @property
    def gpu_hours(self) -> float:
        return float(self.record.resources["gpus"] * self.allocation.nodes * self.allocation.minutes / 60)

    def save(self, path: Path) -> None:
        write_record(path, asdict(self) | {"record": self.record.to_json()})

    @classmethod
    def load(cls, path: Path) -> Self:
        fields = read_record(path)
        fields["record"] = RunRecord.from_json(fields["record"])
        fields["request"] = Request(**fields["request"])
        for key in ("allocation", "analysis_allocation"):
            fields[key] = Allocation(**fields[key])
        return cls(**fields)


def device_hours(runs: Sequence[RunSpec]) -> tuple[str, float]:
    """GPU or IPU, and the most hours that the runs can hold them for."""
    ipu_minutes = [run.record.resources.get("ipus", 0) * run.allocation.nodes * run.allocation.minutes for run in runs]
    return ("IPU", sum(ipu_minutes) / 60) if any(ipu_minutes) else ("GPU", sum(run.gpu_hours for run in runs))


@dataclass(frozen=True)
class Plan:
    folder: Path
    results: Path
    study: StudyRecord
    runs: list[RunSpec]
    label: str = ""
    max_queued: int = 1
    command_suffix: str = ""
    """What the site adds to the names of Slurm's commands."""
    warnings: list[Notice] = field(default_factory=list)
    max_minutes: int = 0
    """The site's limit on one job; 0 if it has none."""

    @property
    def on_kubernetes(self) -> bool:
        return any(run.manifest for run in self.runs)
