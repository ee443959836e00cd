"""One module for each profiler. It defines PROFILER, a subclass of `Profiler`, and is found by its name."""

from __future__ import annotations

import gzip
import os
import shutil
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from profsweep.capture.probes import Probes
from profsweep.capture.processes import Process
from profsweep.probe.protocol import Notice


class Setup(NamedTuple):
    folder: Path
    """Private and node-local. Whatever is in its raw/ at the end goes to the run's raw/."""
    rank: int
    alone: bool
    """False where the command may start further ranks itself."""
    by_clock: bool
    """The window is in seconds, and not in steps."""
    options: list[str]
    """Each is `--flag=value`, for the profiler's own command line, or `key=value`."""
    first_on_host: bool = True
    """Among the tasks that are traced. Only one can sample what the whole host shares."""
    out: Path = Path()
    """The run's folder."""
    search_path: str | None = None
    """Where to look for the profiler, if not on PATH."""


class Profiler:
    """A task makes one, and calls its methods in the order in which they stand. Any may raise CaptureError."""

    program = ""
    """The name of its program, if it is one. The setting `executable` gives another."""
    tracer = ""
    """The module of probe/tracers that runs inside the program, if any."""
    records_environment = False
    """If so, the profiler starts without the variables that look like credentials."""
    artefact = ""
    """A pattern under raw/ that a good capture matches, for each `{rank}` or for the first rank of each `{task}`."""
    aggregates = False
    """If so, its files are of use before it has ended, and are saved near the time limit even if it has not."""
    artefact_advice = ""
    """What to check when there is none."""
    needs_steps = True
    """False for a profiler that records the whole program, whether or not the probe sees its steps."""
    can_wait = True
    """False for one that records from the program's start, and so cannot wait for it to settle."""
    needs_exit = False
    """True for one whose files are whole only once the program has ended: see `Task.needs_exit` in probe/job.py."""
    replays = False
    """True for one that runs kernels again and again. It is given one rank, and the steps' times are not kept."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.raw = setup.folder / "raw"
        pairs = [option.partition("=") for option in setup.options if "=" in option and not option.startswith("-")]
        self.settings: dict[str, Any] = {
            key: {"true": True, "false": False}.get(value.lower(), value) for key, _, value in pairs
        }

    @classmethod
    def locate(cls, options: list[str]) -> str:
        """Its program's file, without links. Empty if there is none."""
        names = [cls.program, *(one.partition("=")[2] for one in options if one.startswith("executable="))]
        found = shutil.which(names[-1]) if cls.program else None
        return os.path.realpath(found) if found else ""

    @classmethod
    def own_folders(cls, options: list[str]) -> list[str]:
        """Makes those outside the run's folder that the profiler's files go to, so that the sandbox can allow them."""
        return []

    def tracer_options(self) -> dict[str, Any]:
        return {}

    def wrap(self, command: list[str], environment: dict[str, str]) -> tuple[list[str], dict[str, str]]:
        """The command and environment to start."""
        return command, environment

    def owns(self, process: Process) -> bool:
        """Whether a process is the profiler's, which may finish its report after the program is killed."""
        return False

    def start(self, probes: Probes) -> bool:
        """Open a window in seconds. False means not yet, and it is asked again."""
        return True

    def check(self, awaited: bool) -> None:
        """Called all along, to find a profiler that hangs. `awaited` says that the capture is waiting for it now."""

    def has_started_program(self) -> bool:
        """Asked once the wrapped command has ended by itself. If the program has not run, that is started again."""
        return True

    def forget_start(self) -> None:
        """Before it is started again. Its processes are gone."""

    def stop(self) -> None:
        """End the collection if it is still going. The program is alive, and this may be called twice."""

    def versions(self) -> dict[str, str]:
        return {}

    def tools(self) -> dict[str, str]:
        """Paths of programs that the analysis should use too."""
        return {}

    def renumber(self, rank: int) -> None:
        """The task's first rank has turned out to be this one. Files that are named after the task get that name."""
        if "{task}" in self.artefact:
            for file in list(self.raw.glob(f"rank{self.setup.rank}*")):
                file.rename(file.with_name(file.name.replace(str(self.setup.rank), str(rank), 1)))
        self.setup = self.setup._replace(rank=rank)

    def scrub(self, secrets: Mapping[str, str], choose: Callable[[dict[str, str]], dict[str, str]]) -> list[str]:
        """Take these credentials out of the files, and any that `choose` picks. Returns the names that may remain."""
        return []

    def publish(self, raw: Path) -> list[Notice]:
        """Move the files into the run's raw/, and return any warnings."""
        for file in sorted(self.raw.rglob("*")):
            if file.is_file() and not file.name.startswith("."):
                put(file, raw / file.relative_to(self.raw), shutil.move)
        return []


def compress(source: str, target: str) -> None:
    # The GPU is still held: the fastest level gives most of the saving.
    with open(source, "rb") as plain, open(target, "wb") as file, gzip.GzipFile("", "wb", 1, file) as packed:
        shutil.copyfileobj(plain, packed, 1 << 20)


def put(source: Path, target: Path, transfer: Callable[[str, str], object]) -> None:
    """The target appears whole or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    unfinished = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        transfer(str(source), str(unfinished))
        os.replace(unfinished, target)
    finally:
        unfinished.unlink(missing_ok=True)


def names() -> list[str]:
    return sorted(file.stem for file in Path(__file__).parent.glob("[!_]*.py"))


def load(name: str) -> type[Profiler]:
    profiler: type[Profiler] = import_module(f"{__name__}.{name}").PROFILER
    return profiler
