"""`steps: auto` with a tracer: the task watches the steps, and names a window once the program has settled."""

from __future__ import annotations

from .. import protocol
from ..schedule import Schedule, Stage
from ..window import Window
from .common import NEVER, Describer, Hold, Inspect, Record, Skip


def stages(schedule: Schedule) -> list[Stage]:
    window = Window(schedule.probe)
    return [
        Settle(schedule, window),
        TraceAsTold(schedule, window),
        Inspect(schedule, window),
        Hold(schedule, only_if_alone=True),
    ]


class Settle(Skip):
    def __init__(self, schedule: Schedule, window: Window) -> None:
        super().__init__(schedule, window, NEVER)
        self._describer = Describer(self)

    def hear(self, order: str, numbers: list[int]) -> None:
        if order == protocol.OPEN:  # a rank that hears late still has a step in which to prepare its tracer
            first, _, self.run_up = numbers
            self.end_at(max(first, self.events.count + 2))

    def ends_with_step(self, whole: bool) -> bool:
        if self.until == NEVER:
            self._describer.after_step()
        return super().ends_with_step(whole)


class TraceAsTold(Record):
    def hear(self, order: str, numbers: list[int]) -> None:
        super().hear(order, numbers)
        if order == protocol.OPEN:
            self.length = numbers[1]
