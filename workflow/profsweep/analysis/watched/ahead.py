"""Where a running job stands, and what it will meet first: its end, its time limit or its memory limit."""

from dataclasses import dataclass

import numpy as np

from profsweep.analysis.watched.leaks import Leak
from profsweep.analysis.watched.pace import Change, Pace
from profsweep.analysis.watched.story import Story
from profsweep.results.notices import Notice, notice

# "Now" is at most this last share of the steps' time, and at least so many rows.
_RECENT, _FEWEST_ROWS = 0.1, 3


@dataclass(frozen=True)
class Speed:
    now_ms: float
    before_ms: float | None
    """Before the last change, or else in the job so far. Its first steps warm up, and are left out."""


@dataclass(frozen=True)
class Ahead:
    steps_left: float | None
    end_unix: float | None
    limit_unix: float | None
    warnings: list[Notice]


def speed_of(pace: Pace, changes: list[Change]) -> Speed | None:
    if not len(pace):
        return None
    ends = np.cumsum(pace.ms)
    first = min(int(np.searchsorted(ends, (1 - _RECENT) * ends[-1])), max(len(pace) - _FEWEST_ROWS, 0))
    if changes:
        return Speed(pace.step_ms(slice(max(first, changes[-1].after.start), None)), pace.step_ms(changes[-1].before))
    return Speed(pace.step_ms(slice(first, None)), pace.step_ms(slice(1, first)) if first > _FEWEST_ROWS else None)


def ahead_of(story: Story, speed: Speed | None, leak: Leak | None, total_steps: float | None) -> Ahead:
    """`total_steps` is the study's, for a program that does not say and has not been started again."""
    attempt = story.attempts[-1]
    limit_unix = attempt.began_unix + attempt.slurm.limit_s if attempt.slurm and attempt.slurm.limit_s else None
    left = end_unix = step_s = None
    if speed and attempt.starts and not attempt.starts[-1].is_over and attempt.starts[-1].leader.record.steps_made:
        leader, leaders = attempt.starts[-1].leader, [start.leader for start in story.trainings]
        pausing_ms = sum(one["validation_ms"].sum() + one["checkpoint_ms"].sum() for one in leaders)
        step_s = (speed.now_ms + pausing_ms / sum(one["steps"].sum() for one in leaders)) / 1000
        planned = leader.record.planned_steps or (total_steps if len(leaders) == 1 else None)
        if planned and planned >= leader.record.steps_made:
            left = planned - leader.record.steps_made
            end_unix = float(leader.unix[-1]) + left * step_s  # so the end moves on while a job stands still

    warnings, now_unix = [], attempt.ended_unix
    if leak and leak.full_unix < min(end_unix or np.inf, limit_unix or np.inf):
        figures = {"host": leak.host, "limit_mb": leak.limit_mb, "in_s": max(leak.full_unix - now_unix, 0)}
        warnings.append(notice("watch_memory_limit_first", **figures))
    if end_unix and limit_unix and step_s and limit_unix < end_unix:
        short_s = end_unix - limit_unix
        figures = {"in_s": max(limit_unix - now_unix, 0), "short_s": short_s, "steps": round(short_s / step_s)}
        warnings.append(notice("watch_time_limit_first", **figures))
    return Ahead(left, end_unix, limit_unix, warnings)
