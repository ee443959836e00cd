"""A Poplar profile, through the plain data that `pva` made of it in the job, or makes of it here."""

import sys
import tempfile
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Annotated

import msgspec

from profsweep.capture.graphcore import export
from profsweep.errors import ProfsweepError
from profsweep.results.migrations import upgrade
from profsweep.trace.model import Trace
from profsweep.trace.readers import Tools, probe

COMPUTE = "OnTileExecute"
_EXPORT_SECONDS = 1800

Positive = Annotated[int, msgspec.Meta(gt=0)]


class NotExportedError(ProfsweepError):
    """The profile may well be good, but there is no `pva` that reads it."""


class ComputeSet(msgspec.Struct):
    calls: int
    tile_cycles: int
    slowest_cycles: int
    """Of the slowest tile of each IPU, added over calls and IPUs."""


class Program(msgspec.Struct):
    """Cycles are those of its first run."""

    runs_us: list[float]
    tile_cycles: dict[str, dict[int, int]]
    """Added over tiles, by Poplar's type of step and then by IPU."""
    compute_sets: dict[str, ComputeSet]

    @property
    def work(self) -> int:
        return sum(self.tile_cycles.get(COMPUTE, {}).values())


class Profile(msgspec.Struct):
    """One engine. Lists of bytes have an entry for each tile."""

    poplar: str
    ipus: Positive
    replicas: Positive
    tiles_per_ipu: Positive
    bytes_per_tile: Positive
    clock_hz: float
    always_live_bytes: list[int]
    without_gaps_bytes: list[int]
    peak_bytes: Annotated[list[int], msgspec.Meta(min_length=1)]
    category_bytes: dict[str, int] = {}
    not_always_live_bytes: list[int] = []
    """Of one replica, at each step of the compiled program."""
    always_live_variables: dict[str, int] = {}
    peak_variables: dict[str, int] = {}
    programs: list[Program] = []
    problems: list[str] = []
    name: str = ""

    def __post_init__(self) -> None:
        if not len(self.always_live_bytes) == len(self.without_gaps_bytes) == len(self.peak_bytes):
            raise ValueError("its lists of tiles differ in length")

    @property
    def main_program(self) -> Program | None:
        """The one that computes most. The others move weights and seeds."""
        return max((program for program in self.programs if program.work), key=lambda one: one.work, default=None)


def run_folder(path: Path) -> Path | None:
    """That of the capture in whose raw/ a profile lies, if it does."""
    runs = (folder.parent for folder in path.absolute().parents if folder.name == "raw")
    return next((run for run in runs if (run / export.FOLDER).is_dir()), None)


def exported(run: Path) -> list[Path]:
    """Where the profiles lie, or lay, that a capture has exported."""
    exports = run / export.FOLDER
    return [run / "raw" / file.relative_to(exports).with_suffix(".pop") for file in exports.glob("*/**/*.json")]


def load(path: Path, tools: Tools) -> Profile:
    if run := run_folder(path):
        file = run / export.FOLDER / path.absolute().relative_to(run / "raw").with_suffix(".json")
        if file.is_file():
            return _decode(file)
    with tempfile.TemporaryDirectory(dir=tools.scratch) as folder:
        file = Path(folder) / "profile.json"
        if problem := export.export(path, file, ["python3", sys.executable], _EXPORT_SECONDS):
            raise NotExportedError(f"{path} gives no tables: {problem}. Analyse it with the SDK that wrote it enabled.")
        return _decode(file)


def _decode(file: Path) -> Profile:
    try:
        content = msgspec.json.decode(file.read_bytes(), type=dict)
        upgrade(content, msgspec.convert(content.get("format_version"), int), file, kind="profile.json")
        return msgspec.convert(content, Profile, str_keys=True)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise ProfsweepError(f"{file} is damaged ({error}). Delete it, and analyse where the SDK is.") from error


def as_trace(profile: Profile | None) -> Trace:
    """Each recorded run of the main program as a step, without the gaps in which the host saves the profile."""
    program = profile and profile.main_program
    edges = accumulate((round(1000 * us) for us in (program.runs_us if program else ()) if us > 0), initial=0)
    steps = [(number, start, end) for number, (start, end) in enumerate(pairwise(edges))]
    return probe.as_trace(probe.ProbeRecord(1, 0, timing_source="trace", steps=steps))
