"""The figures of an epoch and of the whole training: their time, their memory, and what to ask for."""

from typing import Any

import pandas as pd

from profsweep.analysis.job import pausing, request
from profsweep.analysis.job.amounts import Amount, added
from profsweep.analysis.job.projection import Asked, Projection
from profsweep.analysis.job.seen import Seen
from profsweep.analysis.result import Analysis
from profsweep.analysis.run import plain
from profsweep.analysis.steps.markers import PAUSES
from profsweep.results import columns
from profsweep.results.notices import Notice, notice


def add(analysis: Analysis, projection: Projection, seen: Seen, asked: Asked) -> None:
    # A tracer slows the steps and takes memory, so its run says nothing of a request.
    steps = None if analysis.traced else projection.steps()
    figures: dict[str, Any] = {f"{phase}_s": pausing.length_s(projection.series, phase) for phase in PAUSES}
    table = pd.DataFrame({"part": ["steps", *PAUSES, "startup"]}).set_index("part")
    unknowns, remarks = projection.unknowns(steps), list(projection.pace.remarks)
    if projection.has_epochs:
        parts = projection.of_epoch()
        figures["epoch_steps"] = projection.epoch
        figures |= _with_interval("epoch", added(parts.values()), projection.shared_error)
        table["epoch_s"] = pd.Series({name: part.usual for name, part in parts.items()})
        if cold := projection.pace.cold:
            figures["first_epoch_s"] = figures["epoch_s"] + projection.epoch * (cold.usual - projection.pace.step.usual)
    if steps:
        steps = projection.within_time_limit(steps)
        counted = projection.of_training(steps)
        table["count"] = pd.Series({name: round(count) for name, (count, _) in counted.items()})
        table["seconds"] = pd.Series({name: part.usual for name, (_, part) in counted.items()})
        figures |= _of_total(projection, seen, asked, steps, added(part for _, part in counted.values()), remarks)
    elif not analysis.traced and ("epochs" in asked.total or (seen.course.trainer and seen.course.trainer.epochs)):
        analysis.warnings.append(notice("total_needs_steps") if seen.epochs.are_alike else notice("epochs_differ"))
    if projection.has_epochs or steps:
        figures["at_least"] = bool(unknowns)
        scope = notice("what_was_seen", steps=seen.course.count, epochs=len(seen.course.epochs))
        analysis.caveats = [*unknowns, *remarks, scope]
    if not analysis.traced:
        figures |= _of_memory(analysis, projection, steps)
    analysis.warnings += projection.pace.unknowns if projection.pace.line else []
    analysis.metrics |= {name: plain(value) for name, value in figures.items() if value is not None}
    analysis.metrics["at_least"] = figures.get("at_least")
    table = table.reset_index().reindex(columns=list(columns.of("total")))
    analysis.tables["total"] = table.assign(pct=100 * table["seconds"] / table["seconds"].sum()).round(6)


def _with_interval(name: str, seconds: Amount, shared_error: float) -> dict[str, float]:
    low, high = seconds.interval(shared_error)
    return {f"{name}_s": seconds.usual, f"{name}_low_s": low, f"{name}_high_s": high}


def _of_total(
    projection: Projection, seen: Seen, asked: Asked, steps: float, seconds: Amount, remarks: list[Notice]
) -> dict[str, Any]:
    figures: dict[str, Any] = _with_interval("total", seconds, projection.shared_error)
    trainer = seen.course.trainer
    if trainer and trainer.most_s and figures["total_high_s"] > seen.window.startup_s + trainer.most_s:
        remarks.append(notice("trainer_has_time_limit", limit_s=trainer.most_s))
    if trainer and trainer.may_stop_early:
        remarks.append(notice("may_stop_early"))
    minutes, jobs = request.minutes(figures["total_s"], figures["total_high_s"]), 1
    if asked.job_limit and minutes > asked.job_limit["minutes"]:
        jobs = request.jobs(minutes, asked.job_limit["minutes"], seen.window.startup_s)
        minutes = asked.job_limit["minutes"]
        remarks.append(notice("takes_several_jobs", jobs=jobs, limit_s=60 * minutes, of=asked.job_limit["of"]))
    return figures | {
        "total_steps": round(steps),
        "total_epochs": steps / projection.epoch if projection.has_epochs else None,
        "request_minutes": minutes,
        "request_jobs": jobs,
        "node_hours": asked.nodes * figures["total_s"] / 3600,
    }


def _of_memory(analysis: Analysis, projection: Projection, steps: float | None) -> dict[str, Any]:
    own = projection.memory
    if own is None:
        return {}
    analysis.warnings += own.warnings
    analysis.caveats += own.warnings
    if own.leaks and not steps:
        return {}
    needed_mb = own.after(steps or 0, (steps or 0) / projection.epoch if projection.epoch else 0)
    has_launcher = float(analysis.metrics.get("ranks") or 1) > 1
    return {
        "total_host_memory_mb": needed_mb,
        "request_mem_gb": request.gigabytes(needed_mb, projection.pace.cached_mb, has_launcher),
    }
