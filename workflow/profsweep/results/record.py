"""run.json, which says what one run was and how it ended, and study.json, which lists a folder's runs."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, Self

from profsweep.errors import ProfsweepError
from profsweep.results import notices
from profsweep.results.files import read_record, write_record
from profsweep.results.notices import Notice

Status = Literal["ok", "partial", "failed", "out_of_memory", "timeout", "pending"]
GOOD: tuple[Status, ...] = ("ok", "partial")
SCALE_AXIS = "ranks"
"""The parameter of the runs of `profsweep scale`. No sweep of a user's may have it."""


class _Stored:
    FILE: str

    def save(self, folder: Path) -> None:
        write_record(folder / self.FILE, self.to_json())

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / cls.FILE
        try:
            return cls.from_json(read_record(path))
        except (TypeError, KeyError) as error:
            raise ProfsweepError(f"{path} is incomplete. Delete it and run the study again.") from error

    def to_json(self: Any) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        known = {entry.name for entry in fields(cls)}  # type: ignore[arg-type]
        return cls(**{key: value for key, value in stored.items() if key in known})


@dataclass(frozen=True)
class Fingerprint:
    """What a capture was made with. fingerprint.py makes and compares them."""

    settings: dict[str, Any] = field(default_factory=dict)
    """The value that was in force for each key."""
    chosen: list[str] = field(default_factory=list)
    """The keys that the user or the recipe had set."""
    watched: str = ""
    template_inputs: str = ""
    """A digest of the user's own templates, and of the user's values that they can read."""
    template_changes: str = ""
    """A digest of what those templates changed in the job."""
    inherited: dict[str, str] = field(default_factory=dict)
    """In place of the rest, what an older format stored. Only the migrations can read it."""


@dataclass
class RunRecord(_Stored):
    FILE = "run.json"

    run: str
    point: str
    """The same for every repeat and profiler of one setting."""
    profiler: str
    status: Status = "pending"
    repeat: int = 1
    label: str = ""
    params: dict[str, str] = field(default_factory=dict)
    """The sweep's values as typed. A mapping is flattened to `axis.key`."""
    error: str = ""
    warnings: list[Notice] = field(default_factory=list)
    ranks: int | None = None
    resources: dict[str, Any] = field(default_factory=dict)
    samples_per_step: float | None = None
    total: dict[str, float] = field(default_factory=dict)
    """The real training's `epochs` or `steps`, if the study gives them."""
    host: str = ""
    slurm_job: str = ""
    started: str = ""
    ended: str = ""
    modules: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    git: dict[str, Any] = field(default_factory=dict)
    leaked_secrets: list[str] = field(default_factory=list)
    """Names of the credential variables whose values were found in this run's files."""
    sources: list[str] = field(default_factory=list)
    """The input files of a run made by `profsweep analyze`."""
    fingerprint: Fingerprint | None = None
    """Only a capture has one."""
    analysis: dict[str, Any] | None = None
    """The options that the tables are to be made with."""
    analysis_key: str = ""
    """A digest of the options and the code that made the tables; empty until they are made."""
    analysis_error: str = ""
    interrupted: bool = False
    """The job was ended from outside, so its failure says nothing of the program."""
    tools: dict[str, str] = field(default_factory=dict)
    """Where the job found each profiler's executable."""
    files: dict[str, str] = field(default_factory=dict)
    """A digest of each of the user's files that the job ran or read."""
    trial: bool = False
    """Made by `tune` or `verify`, which judges it. It may be a changed training, and so is never ranked."""

    @property
    def is_capture(self) -> bool:
        """Whether a study made it, as opposed to `analyze` from a trace that the user brought."""
        return self.fingerprint is not None

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"warnings": notices.to_json(self.warnings)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        fingerprint = Fingerprint(**stored["fingerprint"]) if stored.get("fingerprint") else None
        warnings = notices.from_json(stored.get("warnings", []))
        return super().from_json(stored | {"fingerprint": fingerprint, "warnings": warnings})

    def edited_before(self, later: "RunRecord") -> list[str]:
        return [name for name, digest in self.files.items() if later.files.get(name, digest) != digest]


@dataclass
class StudyRecord(_Stored):
    FILE = "study.json"

    name: str
    runs: list[str]
    """Folder names under runs/, in the order of the sweep."""
    axes: list[str] = field(default_factory=list)
    """Keys of `RunRecord.params`, in the order of the sweep."""
    compare_within: list[str] = field(default_factory=list)
    command: str = ""
    site: str = ""
    from_traces: bool = False
    """Made by `profsweep analyze`, which may therefore replace it."""
    config: str = "config.yaml"
    """What `-c` takes to name the study, from where it was started. Empty for a command without a config."""
