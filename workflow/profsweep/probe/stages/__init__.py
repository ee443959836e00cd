"""The kinds of run. Each module here defines

    def stages(schedule) -> list[Stage]

and is found by the `kind` in job.json. common.py and skip_ahead.py have the stages that several kinds share. A stage
knows no framework.
"""

from __future__ import annotations

from importlib import import_module

from ..schedule import Schedule, Stage


def stages_of(kind: str, schedule: Schedule) -> list[Stage]:
    stages: list[Stage] = import_module(f".{kind}", __package__).stages(schedule)
    return stages
