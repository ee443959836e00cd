"""The whole training in words: how long it will take, and what to ask of Slurm."""

from dataclasses import dataclass

from profsweep.analysis.job.request import LAUNCHER_MB, gigabytes
from profsweep.analysis.study.model import Point, Study
from profsweep.analysis.study.ranking import Ranking, deciding
from profsweep.analysis.study.scaling import largest_efficient
from profsweep.results.notices import Notice, notice
from profsweep.wording import count, duration, megabytes, number

_PARTS = {"steps": "steps", "validation": "validation", "checkpoint": "checkpoints", "startup": "start-up"}


@dataclass(frozen=True)
class Whole:
    headline: str
    """Empty where neither an epoch nor the whole training is known."""
    request: str
    """The options for sbatch, if any is known."""
    details: list[str]
    caveats: list[Notice]

    @property
    def lines(self) -> list[str]:
        return [line for line in (self.headline, self.request, *self.details) if line]


def wholes_of(study: Study, every: list[Ranking]) -> list[Whole]:
    """For the best setting of each ranking that has unprofiled runs."""
    found = []
    for ranking in deciding(every):
        if ranking.profiler == "none":
            efficient = largest_efficient(study, ranking) if ranking.is_over_sizes else None
            point = efficient.point if efficient else soonest_of(ranking)
            name = point.name(study.axes) if len(study.settings) > 1 else ""
            found.append(whole_of(point, "" if name == "default" else name))
    return [whole for whole in found if whole.lines]


def later_epochs_change_winner(study: Study, every: list[Ranking]) -> list[Notice]:
    return [
        notice("epoch_changes_winner", by_steps=ranking.best.name(study.free), by_epoch=soonest.name(study.free))
        for ranking in deciding(every)
        if not ranking.is_over_sizes and (soonest := soonest_of(ranking)) is not ranking.best
    ]


def soonest_of(ranking: Ranking) -> Point:
    """The setting with the fastest steps, unless another's epoch is shorter beyond doubt."""
    known = [point for point in ranking.points if point.mean("epoch_high_s")]
    other = min(known, key=lambda point: point.mean("epoch_high_s") or 0, default=ranking.best)
    is_sooner = (other.mean("epoch_high_s") or 0) < (ranking.best.mean("epoch_low_s") or 0)
    return other if is_sooner else ranking.best


def whole_of(point: Point, name: str) -> Whole:
    scope = "total" if point.mean("total_s") else "epoch" if point.mean("epoch_s") else ""
    headline = _headline(point, scope) if scope else ""
    if name and headline:
        headline = f"{name}: {headline}"
    options, details = [], []
    if minutes := max(point.values("request_minutes"), default=0):
        options.append(f"--time={_slurm_time(int(minutes))}")
    if mem_gb := max(point.values("request_mem_gb"), default=0):
        options.append(f"--mem={mem_gb:.0f}G" if mem_gb % 1 == 0 else f"--mem={1024 * mem_gb:.0f}M")
    request = ""
    if options:
        # With no epoch and no total, nothing says that the job has seen the program's peak.
        is_bound = any(point.values("at_least")) or not scope
        request = f"Ask for{' at least' if is_bound else ''}:  #SBATCH {' '.join(options)}"
        if hours := point.mean("node_hours"):
            request += f"      The training costs {number(hours)} node-hours."
        details.append(_margins(point, bool(minutes)))
    if scope != "total" and (options or scope):
        unit = "epochs" if scope else "steps"
        details.append(f"For the time to ask for, set `total: {{{unit}: N}}`.")
    # Repeats say the same with other figures.
    caveats = {(one.id, one.figures.get("phase")): one for run in point.timed for one in run.caveats}
    if what_was_seen := caveats.pop(("what_was_seen", None), None):
        details.insert(0, what_was_seen)
    return Whole(headline, request, [detail for detail in details if detail], list(caveats.values()))


def _headline(point: Point, scope: str) -> str:
    usual, values = point.mean(f"{scope}_s") or 0, point.values(f"{scope}_s")
    # Repeats that disagree by more than their own intervals allow widen it.
    low, high = min(point.mean(f"{scope}_low_s") or 0, *values), max(point.mean(f"{scope}_high_s") or 0, *values)
    subject = _length(point) if scope == "total" else f"An epoch{_of_steps(point)}"
    estimate = f"{duration(usual)} ({duration(low)} to {duration(high)}){_shares(point, scope)}."
    if any(point.values("at_least")):
        return f"{subject} will take at least {duration(low)}. What was seen adds up to {estimate}"
    return f"{subject} will take {estimate}"


def _length(point: Point) -> str:
    epochs, steps = point.mean("total_epochs") or 0, round(point.mean("total_steps") or 0)
    if "epochs" in point.record.total or (not point.record.total and abs(epochs - max(round(epochs), 1)) < 1e-4):
        return f"{epochs:,.6g} {'epoch' if epochs == 1 else 'epochs'}{_of_steps(point)}"
    return count(steps, "step")


def _of_steps(point: Point) -> str:
    return f" of {count(round(point.mean('epoch_steps') or 0), 'step')}"


def _shares(point: Point, scope: str) -> str:
    column = "seconds" if scope == "total" else "epoch_s"
    seconds = dict.fromkeys(_PARTS, 0.0)
    for run in point.timed:
        table = run.table("total")
        for part, time in zip(table.get("part", ()), table.get(column, ()), strict=True):
            seconds[part] += time if time > 0 else 0
    shares = {_PARTS[part]: 100 * time / sum(seconds.values()) for part, time in seconds.items() if time}
    said = [f"{part} {share:.0f}%" if share >= 0.5 else f"{part} under 1%" for part, share in shares.items()]
    return f": {', '.join(said)}" if len(said) > 1 else ""


def _margins(point: Point, has_time: bool) -> str:
    sentences = []
    if has_time and max(point.values("request_jobs")) == 1:
        margin = 60 * max(point.values("request_minutes")) / (point.mean("total_s") or 1) - 1
        sentences.append(f"The time is {margin:.0%} above the estimate.")
    if needed_mb := max(point.values("total_host_memory_mb"), default=0):
        is_projected = needed_mb > 1.001 * max(point.values("job_host_memory_mb"))
        peak = f"{'projected' if is_projected else 'measured'} peak of {megabytes(needed_mb)}"
        asked_mb = 1024 * max(point.values("request_mem_gb"))
        sentences.append(f"The memory is {asked_mb / needed_mb - 1:.0%} above a node's {peak}.")
        has_launcher = (point.mean("ranks") or 1) > 1
        if has_launcher:
            sentences.append(f"That includes {LAUNCHER_MB} MB for the ranks' launcher.")
        if asked_mb > 1024 * gigabytes(1.001 * needed_mb, 0, has_launcher):
            sentences.append("It has room to keep the data in the page cache.")
    return " ".join(sentences)


def _slurm_time(minutes: int) -> str:
    days, minutes = divmod(minutes, 24 * 60)
    clock = f"{minutes // 60:02}:{minutes % 60:02}:00"
    return f"{days}-{clock}" if days else clock
