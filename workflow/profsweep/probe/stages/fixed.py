"""`steps: {skip: 5, record: 10}`."""

from __future__ import annotations

from ..schedule import Schedule, Stage
from ..window import Window
from .common import Hold, Inspect, Record, Skip

_FEW_STEPS = 50


def stages(schedule: Schedule) -> list[Stage]:
    steps = schedule.probe.job.steps
    window = Window(schedule.probe, is_short=steps.recorded <= _FEW_STEPS)
    return [
        Skip(schedule, window, steps.skipped),
        Record(schedule, window, steps.recorded),
        Inspect(schedule, window),
        Hold(schedule),
    ]
