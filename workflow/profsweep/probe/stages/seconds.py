"""`steps: {delay: 5, duration: 30}`: the task watches the clock, and says when the window opens and closes.

The program is never held, since its ranks end the window at different steps.
"""

from __future__ import annotations

import sys

from .. import process, protocol
from ..schedule import Schedule, Stage
from ..tracers import NEEDS
from ..window import Window
from .common import NEVER, Record, Skip


def stages(schedule: Schedule) -> list[Stage]:
    window = Window(schedule.probe)
    return [AwaitOrder(schedule, window, NEVER), RecordUntilOrder(schedule, window)]


class AwaitOrder(Skip):
    """A program that makes no steps never gets past this stage, so its tracer is started and stopped here."""

    def hear(self, order: str, numbers: list[int]) -> None:
        count, state = self.events.count, self.link.state
        if order == protocol.OPEN:
            self.end_at(min(self.until, count + 2 if count else 0))
            # Starting a tracer imports parts of the framework.
            if state == protocol.IDLE and not process.is_multiprocessing_child() and not process.is_importing():
                self.schedule.act(self._trace_without_steps)
        elif order == protocol.CLOSE and state == protocol.RECORDING:
            self.schedule.act(self.schedule.cut, protocol.DONE, False)

    def _trace_without_steps(self) -> None:
        if any(name in sys.modules for name in NEEDS.get(self.job.task.tracer, ())) and self.schedule.claim():
            self.window.start_tracer()


class RecordUntilOrder(Record):
    def hear(self, order: str, numbers: list[int]) -> None:
        super().hear(order, numbers)
        if order == protocol.CLOSE:
            self.closing = protocol.DONE
        elif order == protocol.FINISH and self.link.state == protocol.RECORDING and not self.events.is_postponing:
            self.schedule.act(self.schedule.cut, protocol.DONE, True)
