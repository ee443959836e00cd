"""run.json, which says what one run was and how it ended, and study.json, which lists a folder's runs."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, Self

from profsweep.errors import ProfsweepError
from profsweep.results.files import read_record, write_record

Status = Literal["ok", "partial", "failed", "out_of_memory", "timeout", "pending"]
GOOD: tuple[Status, ...] = ("ok", "partial")


class _Stored:
    FILE: str

    def save(self: Any, folder: Path) -> None:
        write_record(folder / self.FILE, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / cls.FILE
        known = {entry.name for entry in fields(cls)}  # type: ignore[arg-type]
        try:
            return cls(**{key: value for key, value in read_record(path).items() if key in known})
        except TypeError as error:
            raise ProfsweepError(f"{path} is incomplete. Delete it and run the study again.") from error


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
    warnings: list[str] = field(default_factory=list)
    ranks: int | None = None
    resources: dict[str, Any] = field(default_factory=dict)
    samples_per_step: float | None = None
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
    capture_key: str = ""
    """A digest of the job script and the watched files."""
    settings_key: str = ""
    """A digest of the user's and the recipe's settings, their own templates and the watched files. Not in 0.1.0."""
    analysis: dict[str, Any] | None = None
    """The options that the tables are to be made with. Not in 0.1.0."""
    analysis_key: str = ""
    """A digest of the options and the code that made the tables; empty until they are made."""
    analysis_error: str = ""
    interrupted: bool = False
    """The job was ended from outside, so its failure says nothing of the program."""
    tools: dict[str, str] = field(default_factory=dict)
    """Where the job found each profiler's executable."""
    files: dict[str, str] = field(default_factory=dict)
    """A digest of each of the user's files that the job ran or read. Not in 0.1.0."""
    trial: bool = False
    """Made by `tune`, which judges it. It may be a changed training, and so is never ranked."""

    @property
    def is_capture(self) -> bool:
        """Whether a study made it, as opposed to `analyze` from a trace that the user brought."""
        return bool(self.capture_key)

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
