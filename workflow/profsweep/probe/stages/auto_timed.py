"""`steps: auto` without a tracer: every step but the first is timed, and the task chooses among them afterwards."""

from __future__ import annotations

from .. import protocol
from ..schedule import Schedule, Stage
from ..window import Window
from .common import NEVER, Describer, Hold, Inspect, Record, Skip
from .skip_ahead import FinishStep, SkipAhead
from .try_without import TryWithout


def stages(schedule: Schedule) -> list[Stage]:
    window = Window(schedule.probe)
    return [
        Skip(schedule, window, 1),
        TimeUntilTold(schedule, window),
        FinishStep(schedule, window),
        TryWithout(schedule, window),
        Inspect(schedule, window),
        SkipAhead(schedule),
        Hold(schedule, only_if_alone=True),
    ]


class TimeUntilTold(Record):
    def __init__(self, schedule: Schedule, window: Window) -> None:
        super().__init__(schedule, window)
        self._until, self._describer = NEVER, Describer(self)
        self._cuts_validation = False

    def hear(self, order: str, numbers: list[int]) -> None:
        super().hear(order, numbers)
        if order == protocol.CLOSE:
            (self._until,) = numbers
        elif order == protocol.AHEAD:
            self._until, self._cuts_validation = 0, bool(protocol.Ahead(*numbers).validation_batches)

    def ends_within_validation(self) -> bool:
        """The window is saved before anything is cut short, which the program may not survive."""
        if self._cuts_validation:
            self.window.close(protocol.DONE, False)
        return self._cuts_validation

    def is_complete(self, recorded: int) -> bool:
        return self.events.count >= self._until

    def ends_with_step(self, whole: bool) -> bool:
        if super().ends_with_step(whole):
            return True
        self._describer.after_step()
        return False
