"""job.json: all that a capture has been asked to do.

The plan writes it into job.sh. The supervisor adds what only the running job knows, each task adds its own part, and
the probe reads the whole.

A key of `steps` or `capture` in config.yaml is declared here and nowhere else, together with its JSON Schema. Read it
where it is used, as `job.capture.lines`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields, is_dataclass, replace
from typing import Any, TypeVar, cast

FILE = "job.json"
USUAL_SKIP, USUAL_RECORD = 5, 10
# A tracer starts at most so many steps before its window, since nsys records them too. See capture/run_up.py.
LONGEST_RUN_UP = 100

# The kinds of run, each a module of probe/stages.
FIXED, EPOCH, SECONDS, AUTO_TIMED, AUTO_TRACED = "fixed", "epoch", "seconds", "auto_timed", "auto_traced"
TAKE_TURNS, WATCH = "take_turns", "watch"

SCRIPT = "script"
"""The launcher of a run whose command is the user's batch script."""

T = TypeVar("T")
_VARIABLE = {"type": "string", "pattern": r"^[A-Za-z_][A-Za-z0-9_]*\Z", "description": "the name of a variable"}


def option(default: T, schema: Mapping[str, Any]) -> T:
    """A key of config.yaml. The schema's `title` is its line in the manual."""
    if isinstance(default, list):
        return cast(T, field(default_factory=list, metadata=schema))
    return field(default=default, metadata=schema)


def schema_of(section: type) -> dict[str, dict[str, Any]]:
    return {one.name: dict(one.metadata) for one in fields(section)}


@dataclass
class Steps:
    skip: int | None = option(
        None, {"type": "integer", "minimum": 0, "title": "Steps before a fixed window; 5 if only `record` is set"}
    )
    record: int | None = option(
        None, {"type": "integer", "minimum": 1, "title": "Steps in it; 10 if only `skip` is set"}
    )
    epoch: bool = option(False, {"type": "boolean", "title": "Records until the first epoch ends"})
    delay: float = option(
        0, {"type": "number", "minimum": 0, "title": "Seconds from the program's start to a window by the clock"}
    )
    duration: float = option(0, {"type": "number", "exclusiveMinimum": 0, "title": "That window's seconds"})
    marker: str = option(
        "",
        {
            "type": "string",
            "pattern": r"^[\w./-]+:[\w.]+\Z",
            "description": "module:function",
            "title": "The `module:function` that makes one step",
        },
    )

    @property
    def skipped(self) -> int:
        if self.skip is not None:
            return self.skip
        return 0 if self.epoch else USUAL_SKIP

    @property
    def recorded(self) -> int:
        return self.record or USUAL_RECORD


@dataclass
class Capture:
    trace_ranks: list[int] = option(
        [],
        {
            "type": "array",
            "minItems": 1,
            "items": {"type": "integer", "minimum": 0},
            "title": "Traces only these ranks; the others are still timed",
        },
    )
    sample_seconds: float = option(
        0.1, {"type": "number", "minimum": 0, "title": "The interval of GPU and host samples; 0 for none"}
    )
    stepless_seconds: float = option(
        30,
        {
            "type": "number",
            "minimum": 0,
            "x-not-captured": True,
            "title": "How long a model may run with no step; 30 unless set, and 0 for no limit",
        },
    )
    divert_checkpoints: bool = option(
        True, {"type": "boolean", "title": "If false, there is no sandbox: the job changes your files for real"}
    )
    writable: list[str] = option(
        [],
        {
            "type": "array",
            "items": {"type": "string", "minLength": 1},
            "title": "Files and folders that the job may change for real, such as a cache of its data",
        },
    )
    fence: bool = option(
        True, {"type": "boolean", "title": "If false, the sandbox does without Landlock, so that the job may mount"}
    )
    offline: bool = option(True, {"type": "boolean", "title": "If false, experiment trackers may reach their servers"})
    lines: bool = option(True, {"type": "boolean", "title": "If false, lines are not sampled"})
    inspect: bool = option(True, {"type": "boolean", "title": "If false, there are no steps after the window"})
    skip_ahead: bool | None = option(
        None,
        {
            "type": "boolean",
            "title": "Whether the job skips ahead after its window; unless set, if the sandbox diverts every write",
        },
    )
    ahead_seconds: float = option(
        90, {"type": "number", "exclusiveMinimum": 0, "title": "How long to go on after the window; 90 unless set"}
    )
    secrets: list[str] = option(
        [], {"type": "array", "items": _VARIABLE, "title": "More variables that hold credentials"}
    )
    not_secrets: list[str] = option(
        [], {"type": "array", "items": _VARIABLE, "title": "Variables that only look as if they did"}
    )

    def traces(self, rank: int) -> bool:
        return not self.trace_ranks or rank in self.trace_ranks


@dataclass
class Trial:
    """What `tune` or `verify` asks of one of its runs."""

    kind: str = ""
    """`same` starts like every other trial. `varied` has the same weights and order of samples, but other random
    numbers for dropout and augmentation. Empty for a run that is no trial."""


@dataclass
class Script:
    """What is known of a batch script before it runs."""

    tasks: int = 0
    """The most that its request has room for."""
    file: str = ""
    folder: str = ""
    """Where it starts."""
    starts_containers: bool = False
    variables: list[str] = field(default_factory=list)
    """Those of `env` that win over a container's own."""


@dataclass
class Supervision:
    """The supervisor's part."""

    options: list[str] = field(default_factory=list)
    """The profiler's, from job.sh. Each is `--flag=value` for its command line, or `key=value`."""
    study: str = ""
    """Its folder. The set-up may have changed to another."""
    profiler_file: str = ""
    """The profiler's program as job.sh finds it, if it is one."""
    slurm_job: str = ""
    started_unix: float = 0
    """When job.sh started."""
    stop_by_unix: float = float("inf")
    save_by_unix: float = float("inf")
    """When a task stops waiting for its profiler, and saves what there is."""
    chose_window: bool = False
    """`steps` are profsweep's choice, and not the user's."""
    state_folder: str = ""
    """Where a program that takes turns saves and loads the state of its training."""


@dataclass
class Task:
    """A task's part, which only the probes below it see."""

    pid: int = 0
    tracer: str = ""
    """A module of probe/tracers, or nothing for timing alone."""
    tracer_options: dict[str, Any] = field(default_factory=dict)
    needs_exit: bool = False
    """The program gets SystemExit where it would be held, so that it ends in good order."""
    hidden_variables: list[str] = field(default_factory=list)
    """Credentials that the profiler was started without. The probe takes them from the task's environment."""


@dataclass
class Job:
    profiler: str = "none"
    kind: str = ""
    """The kind of run. Where the plan names none, the supervisor works it out from `steps`."""
    steps: Steps = field(default_factory=Steps)
    capture: Capture = field(default_factory=Capture)
    apply: dict[str, Any] = field(default_factory=dict)
    """The value of each remedy that was asked for."""
    trial: Trial = field(default_factory=Trial)
    collect: str = ""
    """A pattern for the program's own traces. With one, no profiler is started."""
    track_edits: bool = True
    total: dict[str, float] = field(default_factory=dict)
    """The real training's `epochs` or `steps`. With one, it is worth waiting for a validation or a checkpoint."""
    launcher: str = "none"
    script: Script = field(default_factory=Script)
    ranks: int | None = None
    """The world size that the program must have, if any."""
    or_ranks: int | None = None
    """One that is also right: that of a program which starts a rank for each GPU itself."""
    threads: int | None = None
    """For each rank, unless OMP_NUM_THREADS is set."""
    minutes: float | None = None
    scratch: str = ""
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    supervision: Supervision = field(default_factory=Supervision)
    task: Task = field(default_factory=Task)

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Job:
        job = cls(**content)
        for name, section in vars(cls()).items():
            if name in content and is_dataclass(section) and not isinstance(section, type):
                setattr(job, name, replace(section, **content[name]))
        return job

    def to_json(self) -> dict[str, Any]:
        """Without the defaults, so that job.sh shows what is particular to its run."""
        return _without_defaults(self)

    @property
    def goes_on(self) -> bool:
        """Whether the program is still followed after its window."""
        return bool(self.capture.skip_ahead) or self.kind == TAKE_TURNS

    @property
    def is_watched(self) -> bool:
        """It is the user's real job, which no task follows and nothing may disturb."""
        return self.kind == WATCH

    @property
    def poll_seconds(self) -> float:
        """How often the tasks look at the shared file system, which many ranks must not flood."""
        return min(1.0, 0.05 * float((self.ranks or self.script.tasks or 1) ** 0.5))


def _without_defaults(section: Any) -> dict[str, Any]:
    content = {}
    for one in fields(section):
        value = getattr(section, one.name)
        if value != (one.default if one.default_factory is MISSING else one.default_factory()):
            content[one.name] = _without_defaults(value) if is_dataclass(value) else value
    return content
