"""Puts the processes of a watched job, and the times that Slurm started it, in order."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from profsweep.probe.protocol import FINISHED
from profsweep.probe.watching.protocol import period_s
from profsweep.results.notices import Notice, notice
from profsweep.results.watched import SlurmRun
from profsweep.trace.model import Array
from profsweep.trace.watched import Gpus, Header, Process, Records

RUNNING = "RUNNING"
# The clocks of a cluster's nodes differ by less than this, and Slurm gives whole seconds.
_CLOCKS_S = 2
# A job that Slurm has not been heard on is over once it has missed two lines and this much more.
_LATE_S = 30

Span = tuple[float, float]


@dataclass
class Start:
    """One start of the training: its ranks, the lowest first. If it made no step, the process that came nearest."""

    ranks: list[Process]

    @property
    def leader(self) -> Process:
        return self.ranks[0]

    @property
    def span(self) -> Span:
        return _span(self.leader)

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys(rank.header.host for rank in self.ranks))

    @property
    def has_finished(self) -> bool:
        """By itself, and without an exception or an exit status on any rank."""
        has_failed = any(rank.record.left_off not in ("", FINISHED) for rank in self.ranks)
        return self.leader.record.left_off == FINISHED and not has_failed

    @property
    def is_over(self) -> bool:
        return self.leader.record.is_gone and not self.leader.record.error


@dataclass
class Attempt:
    """One time that Slurm started the job, or one `watch` outside Slurm."""

    began_unix: float
    ended_unix: float
    """While it runs, the time of its last record."""
    slurm_job: str = ""
    slurm: SlurmRun | None = None
    starts: list[Start] = field(default_factory=list)
    is_running: bool = False
    array_task: str = ""
    later_failure: Process | None = None
    """A program that began after the training, and ended with an exception."""

    @property
    def has_trained(self) -> bool:
        return any(start.leader.record.first_step_unix for start in self.starts)

    @property
    def name(self) -> str:
        """As Slurm shows it. Empty outside Slurm."""
        return self.array_task or self.slurm_job

    @property
    def seconds(self) -> float:
        return self.ended_unix - self.began_unix

    def beginning_of(self, start: Start | None) -> float:
        """The script's lines before the first start belong to it."""
        return start.leader.record.began_unix if start and start is not self.starts[0] else self.began_unix


@dataclass
class Story:
    attempts: list[Attempt]
    waiting: list[SlurmRun]
    """Jobs that are in the queue."""
    gpus: list[Gpus]
    warnings: list[Notice]

    @property
    def starts(self) -> list[Start]:
        return [start for attempt in self.attempts for start in attempt.starts]

    @property
    def trainings(self) -> list[Start]:
        """The starts that have made a step."""
        return [start for start in self.starts if start.leader.record.first_step_unix]

    @property
    def seconds(self) -> float:
        return sum(attempt.seconds for attempt in self.attempts)

    @property
    def is_running(self) -> bool:
        return bool(self.attempts) and self.attempts[-1].is_running

    @cached_property
    def _edges(self) -> tuple[Array, Array]:
        ends = np.cumsum([attempt.seconds for attempt in self.attempts])
        unix = np.array([(attempt.began_unix, attempt.ended_unix) for attempt in self.attempts])
        return unix.ravel(), np.c_[np.r_[0, ends[:-1]], ends].ravel()

    def elapsed(self, unix: Array | float) -> Array:
        """The job's own time, which stands still while it is in the queue."""
        return np.asarray(np.interp(unix, *self._edges))


def put_together(records: Records, slurm: list[SlurmRun], now_unix: float, job: str = "") -> Story:
    """Trainings that ran at the same time are no one story, and nor are an array's. The longest counts, or `job`."""
    by_job: dict[str, list[Process]] = {}
    for process in records.processes:
        if not job or job == (process.header.array_task or process.header.slurm_job):
            by_job.setdefault(process.header.job, []).append(process)
    every = [_attempt(processes, slurm, now_unix) for processes in by_job.values()]
    runs = [run for run in slurm if not job or run.job in {job, *(one.slurm_job for one in every)}]
    tasks = {one.slurm_job: one.array_task for one in every}
    unrecorded = [run for run in runs if run.began_unix and all(one.slurm is not run for one in every)]
    every += [_without_records(run, now_unix, tasks.get(run.job, "")) for run in unrecorded]

    attempts: list[Attempt] = []
    for attempt in sorted(every, key=lambda one: (not one.has_trained, not one.starts, -one.seconds)):
        is_apart = all(_overlap(_trained(attempt), _trained(other)) <= _CLOCKS_S for other in attempts)
        if is_apart and all(attempt.array_task == other.array_task for other in attempts):
            attempts.append(attempt)
    attempts.sort(key=lambda attempt: attempt.began_unix)
    for earlier, later in pairwise(attempts):
        earlier.is_running, later.began_unix = False, max(later.began_unix, earlier.ended_unix)
        later.ended_unix = max(later.ended_unix, later.began_unix)

    warnings = list(records.warnings)
    if others := [one for one in every if not any(one is attempt for attempt in attempts)]:
        warnings.append(notice("watch_other_jobs", jobs=[one.name or "a run outside Slurm" for one in others]))
    followed = {id(rank) for attempt in attempts for start in attempt.starts for rank in start.ranks}
    jobs = {attempt.starts[0].leader.header.job for attempt in attempts if attempt.starts}
    stepping = (one for name in jobs for one in by_job[name] if one.record.first_step_unix)
    if left_out := sum(id(one) not in followed for one in stepping):
        warnings.append(notice("watch_other_trainings", processes=left_out))
    gpus = [one for one in records.gpus if one.header.job in jobs]
    return Story(attempts, [run for run in runs if run.state == "PENDING"], gpus, warnings)


def _attempt(processes: list[Process], runs: list[SlurmRun], now_unix: float) -> Attempt:
    header, starts = processes[0].header, _starts(processes)
    began = min(process.record.began_unix for process in processes)
    last = max(float(process.unix[-1]) for process in processes)
    failed = (one for one in processes if one.record.left_off not in ("", FINISHED))
    later_failure = next((one for one in failed if one.record.began_unix > starts[-1].span[1]), None)
    run = _run_of(header, began, runs)
    if run and run.began_unix:
        # Slurm notes the end as it signals the job, which may then take some time to go.
        began, ended = min(run.began_unix, began), max(run.ended_unix or last, float(starts[-1].leader.until[-1]))
        is_running = run.state == RUNNING
    else:
        began, ended = began if header.slurm_job else min(began, header.watch_began_unix), last
        is_recent = now_unix < last + 2 * period_s(last - began) + _LATE_S
        is_running = is_recent and not starts[-1].leader.record.is_gone
    return Attempt(began, ended, header.slurm_job, run, starts, is_running, header.array_task, later_failure)


def _run_of(header: Header, began_unix: float, runs: list[SlurmRun]) -> SlurmRun | None:
    """By its times too: a job keeps its id when it is requeued, and another cluster has the same ids."""
    own = [run for run in runs if run.job == header.slurm_job and run.began_unix]
    within = [
        run for run in own if (run.began_unix or 0) - _CLOCKS_S <= began_unix <= (run.ended_unix or np.inf) + _CLOCKS_S
    ]
    return max(within, key=lambda run: run.began_unix or 0, default=None)


def _without_records(run: SlurmRun, now_unix: float, array_task: str) -> Attempt:
    began = run.began_unix or 0
    ended = run.ended_unix or (now_unix if run.state == RUNNING else began)
    return Attempt(began, max(ended, began), run.job, run, is_running=run.state == RUNNING, array_task=array_task)


def _starts(processes: list[Process]) -> list[Start]:
    """One job may start the training several times, as torchrun does after a failure."""
    stepping = [process for process in processes if process.record.first_step_unix]
    if not stepping:  # a launcher lives as long as its ranks, but began before them
        last = max(process.unix[-1] for process in processes)
        alive = [process for process in processes if process.unix[-1] > last - _LATE_S]
        return [Start([max(alive, key=lambda one: (one.doing.spot.file != "", one.record.began_unix))])]
    lowest = min(process.record.rank for process in stepping)
    leaders: list[Process] = []
    for process in sorted(stepping, key=lambda one: -np.diff(_span(one))[0]):
        if process.record.rank == lowest and all(_overlap(_span(process), _span(one)) <= 0 for one in leaders):
            leaders.append(process)
    return [Start([leader, *_fellows(leader, stepping)]) for leader in sorted(leaders, key=_span)]


def _fellows(leader: Process, stepping: Iterable[Process]) -> list[Process]:
    """The other ranks, which ended their first step at nearly the same time."""
    span, ranks = _span(leader), {}
    for process in sorted(stepping, key=lambda one: -abs(_span(one)[0] - span[0])):
        record = process.record
        if (
            record.rank > leader.record.rank
            and record.world == leader.record.world
            and _overlap(_span(process), span) >= 0
        ):
            ranks[record.rank] = process
    return [ranks[rank] for rank in sorted(ranks)]


def _span(process: Process) -> Span:
    """From its first step to its last record."""
    return process.record.first_step_unix or process.record.began_unix, float(process.unix[-1])


def _trained(attempt: Attempt) -> Span:
    return (
        (attempt.starts[0].span[0], attempt.starts[-1].span[1])
        if attempt.starts
        else (attempt.began_unix, attempt.ended_unix)
    )


def _overlap(one: Span, other: Span) -> float:
    return min(one[1], other[1]) - max(one[0], other[0])
