"""`steps: epoch`: the window ends with the first epoch's last step. Its validation and checkpoint come after."""

from __future__ import annotations

from .. import protocol
from ..schedule import Schedule, Stage
from ..window import Window
from .common import Hold, Record, Skip
from .skip_ahead import SkipAhead


def stages(schedule: Schedule) -> list[Stage]:
    window = Window(schedule.probe)
    return [
        Skip(schedule, window, schedule.probe.job.steps.skipped),
        RecordEpoch(schedule, window),
        SkipAhead(schedule),
        Hold(schedule),
    ]


class RecordEpoch(Record):
    def ends_with_epoch(self) -> bool:
        if not (self.window.timeline and self.window.timeline.steps):
            return False
        self.window.close(protocol.DONE, False)
        return True
