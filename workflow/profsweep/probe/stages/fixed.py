"""`steps: {skip: 5, record: 10}`."""

from __future__ import annotations

from ..job import LONGEST_RUN_UP
from ..schedule import Schedule, Stage
from ..window import Window
from .common import Hold, Inspect, Record, Skip

_FEW_STEPS = 50


def stages(schedule: Schedule) -> list[Stage]:
    job = schedule.probe.job
    steps = job.steps
    # In the second run of a program that ended before its automatic window, the tracer starts as early as it may.
    run_up = LONGEST_RUN_UP if job.supervision.chose_window else 1
    window = Window(schedule.probe, is_short=steps.recorded <= _FEW_STEPS)
    return [
        Skip(schedule, window, steps.skipped, run_up),
        Record(schedule, window, steps.recorded),
        Inspect(schedule, window),
        Hold(schedule),
    ]
