"""The probe's own record of one rank, probe/rank<N>.json. Under profiler `none` it stands in for a trace."""

from collections.abc import Mapping
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from profsweep.capture.steady import Loader
from profsweep.errors import ProfsweepError
from profsweep.probe.protocol import COURSE_FILE, WINDOW_FILE
from profsweep.results.migrations import upgrade
from profsweep.trace.model import UNKNOWN, Device, Interner, RangeKind, Ranges, Stacks, Trace
from profsweep.trace.naming import STEP_PREFIXES, SYNCED

T = TypeVar("T")


class Gpu(msgspec.Struct):
    name: str | None = None
    index: int | None = None
    uuid: str = ""
    other_uuids: list[str] = []
    """Further GPUs on which the process held memory."""
    total_bytes: int | None = None
    window_peak_bytes: int | None = None
    peaks: list[tuple[int, int]] = []
    """For each stretch of the run, the count of steps at its end, and its peak in bytes."""
    peak_bytes: int | None = None
    reserved_bytes: int | None = None


class Feed(msgspec.Struct):
    """What fed a rank's steps. 0 is unknown, and `workers` is -1 without a DataLoader."""

    samples_per_step: float = 0
    batches_per_step: float = 0
    epoch_batches: int = 0
    workers: int = -1
    persistent: bool = False
    pinned: bool = False
    start_s: float = 0
    """From asking for an epoch to its first batch."""

    @property
    def loader(self) -> Loader:
        return Loader(max(self.workers, 0), self.epoch_batches)

    @property
    def restart_s(self) -> float:
        """What starting the workers again adds to each epoch."""
        return self.start_s if self.workers > 0 and not self.persistent else 0

    @property
    def epoch_steps(self) -> float:
        return self.epoch_batches / self.batches_per_step if self.batches_per_step else 0


class Window(msgspec.Struct):
    """window.json: the steps that count, by number."""

    first: int
    last: int
    chosen: bool
    """By profsweep, and not by the user."""
    startup_s: float
    before_s: float
    """What the steps before the first took."""
    period: int = 0
    doubt: dict[str, Any] | None = None
    """A notice that says why the program had not settled."""


class Sample(msgspec.Struct, array_like=True):
    """Where the host was from one time to another, counted from when it began the step."""

    step: int
    start_ns: int
    end_ns: int
    weight_ns: int
    phase: str
    stack: int
    behind: float | None
    """For how much of that the device had yet to finish earlier work."""


class Inspected(msgspec.Struct):
    """What the trace of the steps after the window leaves out."""

    marks: list[tuple[str, str]]
    """The stack and the module that each of its marks stands for."""
    modules: list[tuple[str, str, int]]
    """The name, class and parameters of each."""
    source: dict[str, str]


class Spot(msgspec.Struct, array_like=True, frozen=True):
    """A line of the user's code. Without a file, it is unknown."""

    file: str = ""
    line: int = 0
    function: str = ""
    text: str = ""


class Origin(msgspec.Struct):
    """What sets a number: a key in that file, or without one, a flag or an argument."""

    name: str
    file: str = ""
    line: int = 0


class LoaderFacts(msgspec.Struct):
    spot: Spot
    by_trainer: bool
    workers: int
    origin: Origin | None
    """Of the workers' number."""
    kind: str = ""
    """`stream` for an IterableDataset, and `rows` if it takes those of a TensorDataset one by one."""
    fetching_s: float = 0
    computing_s: float = 0
    """The part of that in which a core worked for it."""
    lines: list[tuple[Spot, float]] = []
    """The workers' seconds at each."""


class Holder(msgspec.Struct):
    """A variable, with estimates of what it keeps alive."""

    name: str
    spot: Spot
    objects: int
    grown_mb: float
    keeps_graph: bool


class Suspect(msgspec.Struct):
    """See probe/suspects.py. The numbers are for threads."""

    finding: str
    name: str
    spot: Spot
    side: str
    threads: int = 0
    fewer: int = 0
    ranks: int = 1
    origin: Origin | None = None


class Compiler(msgspec.Struct):
    spots: list[Spot] = []
    function: str = ""
    """The one that was compiled again most."""
    reason: str = ""
    has_given_up: bool = False


class ProbeRecord(msgspec.Struct):
    """Times are nanoseconds from the window's start, on the device's clock if `timing_source` says so."""

    format_version: int
    rank: int
    host: str = ""
    world: int | None = None
    program: tuple[str, str] = ("", "")
    """Its file, and a digest of its arguments."""
    collected: bool = False
    """The run's traces are the program's own, and cover other steps than these."""
    timing_source: str = "host"
    start_unix: float | None = None
    end_unix: float | None = None
    steps: list[tuple[int, int, int]] = []
    phases: list[tuple[str, int, int]] = []
    waits: list[tuple[int, int]] = []
    """When the rank was held up by a collective."""
    gpu: Gpu = msgspec.field(default_factory=Gpu)
    versions: dict[str, str] = {}
    feed: Feed = msgspec.field(default_factory=Feed)
    facts: dict[str, Any] = {}
    lost: list[str] = []
    """The features of the probe that failed."""
    samples: list[Sample] = []
    stacks: list[str] = []
    source: dict[str, str] = {}
    """The text of each line in those."""
    inspected: Inspected | None = None
    left_off: str = ""
    """How the program ended before it was stopped: a word of probe/protocol.py, or the name of its error."""
    collections: list[tuple[int, int, int]] | None = None
    """For each step that had any: its number, the time in garbage collections, and that in the full ones."""
    full_collections: tuple[int, int] = (0, 0)
    """How many there were, and the time of the longest."""
    collecting_at: list[tuple[Spot, int]] = []
    """The lines that ask for one, with its time."""
    tracked_objects: int = 0
    holders: list[Holder] = []
    compiling_steps: list[tuple[int, float]] = []
    """The number and the seconds of each, before the window too."""
    compiler: Compiler = msgspec.field(default_factory=Compiler)
    suspects: list[Suspect] = []
    tried_without: dict[str, list[float]] = {}
    """A step's seconds in each turn, by the side whose suspects were off. "" is the program as it is."""
    pauses: list[tuple[str, list[Spot], float]] = []
    """The phase, its lines, and the seconds that were seen of it."""
    loader: LoaderFacts | None = None
    validation_loader: LoaderFacts | None = None
    validations_waits_s: dict[str, float] = {}
    """For each loader, in all validations."""
    loading_lines: dict[str, list[tuple[Spot, float]]] = {}
    """As `LoaderFacts.lines`, for the training's own process: in the phases `data` and `validation`."""
    loop_progress: tuple[int, int, int] | None = None
    """A count of steps, the turns that the outermost loop had made by then, and all that it will make."""

    def spots(self) -> list[Spot]:
        """All that a finding may point at."""
        loaders = [loader for loader in (self.loader, self.validation_loader) if loader]
        timed = chain(self.collecting_at, *self.loading_lines.values(), *(loader.lines for loader in loaders))
        return [
            *(holder.spot for holder in self.holders),
            *(suspect.spot for suspect in self.suspects),
            *(loader.spot for loader in loaders),
            *(spot for spot, _ in timed),
            *(spot for _, spots, _ in self.pauses for spot in spots),
            *self.compiler.spots,
        ]


class StoredCourse(msgspec.Struct):
    """course.json: the entries of capture.course.Course."""

    entries: list[Any]
    clock_to_unix_s: float


def read_records(folder: Path) -> dict[int, ProbeRecord]:
    """By rank, from a run's folder."""
    records = (_read(path, ProbeRecord) for path in (folder / "probe").glob("rank*.json"))
    return {record.rank: record for record in sorted(records, key=lambda record: record.rank)}


def read_window(folder: Path) -> Window | None:
    return _read(folder / WINDOW_FILE, Window) if (folder / WINDOW_FILE).is_file() else None


def read_course(folder: Path) -> StoredCourse | None:
    """Only a run that went on after its window has one."""
    return _read(folder / COURSE_FILE, StoredCourse) if (folder / COURSE_FILE).is_file() else None


def _read(path: Path, kind: type[T]) -> T:
    try:
        content = msgspec.json.decode(path.read_bytes(), type=dict)
        upgrade(content, msgspec.convert(content.get("format_version"), int), path)
        return msgspec.convert(content, kind)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise ProfsweepError(f"{path} is damaged ({error}). Capture the run again with --rerun.") from error


def within(records: Mapping[int, ProbeRecord], window: Window | None) -> dict[int, ProbeRecord]:
    """Under `steps: auto` every step is timed, and the window is chosen among them afterwards."""
    return {rank: _trimmed(record, window) if window and window.chosen else record for rank, record in records.items()}


def _trimmed(record: ProbeRecord, window: Window) -> ProbeRecord:
    steps = [step for step in record.steps if window.first <= step[0] <= window.last]
    if not steps or not record.start_unix or len(steps) == len(record.steps):
        return record
    start, end = steps[0][1], steps[-1][2]
    return msgspec.structs.replace(
        record,
        steps=steps,
        phases=[phase for phase in record.phases if start <= phase[1] < end],
        gpu=_peak_within(record.gpu, steps[0][0], steps[-1][0]),
        waits=[wait for wait in record.waits if start <= wait[0] < end],
        start_unix=record.start_unix + start / 1e9,
        end_unix=record.start_unix + end / 1e9,
    )


def _peak_within(gpu: Gpu, first: int, last: int) -> Gpu:
    peaks = [peak for (start, _), (end, peak) in pairwise(gpu.peaks) if start <= last and end > first]
    return msgspec.structs.replace(gpu, window_peak_bytes=max(peaks)) if peaks else gpu


def add_samples(trace: Trace, record: ProbeRecord) -> Trace:
    """Each goes into its step, wherever the trace's clock has that."""
    if not record.samples:
        return trace
    names = Interner[str]({name: number for number, name in enumerate(trace.names)})
    marks = trace.ranges[np.isin(trace.ranges.name, [n for name, n in names.items() if name.startswith(STEP_PREFIXES)])]
    steps = {trace.names[marks.name[row]].partition("#")[2]: row for row in np.argsort(marks.start_ns)}
    if samples := [sample for sample in record.samples if str(sample.step) in steps]:
        step = marks[np.array([steps[str(sample.step)] for sample in samples])]
        # The device's step, which is all that profiler `none` has, may be shorter than the host's.
        starts = np.minimum(step.start_ns + [max(sample.start_ns, 0) for sample in samples], step.end_ns - 1)
        trace.stacks = Stacks.of(
            start_ns=starts,
            end_ns=starts + [sample.end_ns - sample.start_ns + 1 for sample in samples],
            name=names.numbers(record.stacks)[[sample.stack for sample in samples]],
            sampled_ns=[sample.weight_ns for sample in samples],
            behind_ns=[UNKNOWN if one.behind is None else round(one.behind * one.weight_ns) for one in samples],
            phase=names.numbers(sample.phase for sample in samples),
        )
        trace.names = list(names)
    return trace


def take_steps(trace: Trace, record: ProbeRecord) -> None:
    """Put the device's steps and phases in place of the host's, for a trace in which nothing ties the two."""
    names = Interner[str]({name: number for number, name in enumerate(trace.names)})
    synced = trace.ranges[trace.ranges.name == names[SYNCED]]
    if len(synced) and record.steps:
        own = as_trace(record)
        marks = own.ranges
        marks.name, marks.thread[:] = names.numbers(own.names)[marks.name], synced.thread[0]
        marks.start_ns, marks.end_ns = marks.start_ns + synced.end_ns[0], marks.end_ns + synced.end_ns[0]
        ours = [number for name, number in names.items() if name.startswith("profsweep:")]
        trace.ranges = Ranges.join([trace.ranges[~np.isin(trace.ranges.name, ours)], marks])
        trace.names = list(names)


def as_trace(record: ProbeRecord) -> Trace:
    """With the markers that the probe gives nsys."""
    spans = [(f"profsweep:step#{number}", start, end) for number, start, end in record.steps]
    spans += [(f"profsweep:{phase}", start, end) for phase, start, end in record.phases]
    if record.steps:
        start = record.steps[0][1]
        spans.append((SYNCED, start - 2, start - 1))
        # Time that was not a whole step must not be added to the step after it.
        for (_, _, end), (number, start, _) in zip(record.steps, record.steps[1:], strict=False):
            if start > end:
                spans += [(f"profsweep:step#{number}", end, start), ("profsweep:unfinished", end + 1, end + 2)]
    elif record.start_unix and record.end_unix:
        spans.append(("profsweep:window", 0, round((record.end_unix - record.start_unix) * 1e9)))
    names = Interner[str]()
    ranges = Ranges.of(
        start_ns=[start for _, start, _ in spans],
        end_ns=[end for _, _, end in spans],
        kind=RangeKind.USER,
        name=names.numbers(name for name, _, _ in spans),
        thread=0,
    )
    gpu = record.gpu
    return Trace(
        "none",
        list(names),
        ranges=ranges,
        devices={gpu.index or 0: Device(gpu.name, memory_bytes=gpu.total_bytes)} if gpu.name else {},
        rank=record.rank,
        world_size=record.world,
        source=f"rank{record.rank}.json",
        timing_source=record.timing_source,
        system={"host": record.host},
    )
