"""`profsweep watch`: follows the user's real job from its first step to its last, and never holds it."""

from __future__ import annotations

import sys
import time
from typing import Any

from .. import places, process
from ..hooks import Call, Hook
from ..schedule import Schedule, Stage
from ..watching.link import ending
from ..watching.protocol import period_s


def stages(schedule: Schedule) -> list[Stage]:
    return [Watch(schedule)]


class Watch(Stage):
    """Has the recorders bring the record up to date, about half as often as that is written, and notes how it ends."""

    def __init__(self, schedule: Schedule) -> None:
        super().__init__(schedule)
        self._began, self._due = time.monotonic(), 0.0
        self._exit: dict[str, Any] = {}

    def ends_with_step(self, whole: bool) -> bool:
        now, is_first, self._exit = time.monotonic(), not self._due, {}
        if now > self._due:
            self._due = now + 2 * period_s(now - self._began)
            self.events.describing.tell()
            self.events.summing_up.tell()
            self.events.probe_took.tell(time.monotonic() - now)
        if is_first:  # only now, so that what the probe does once belongs to the start-up
            self.schedule.probe.hooks.feature("exit_status").install(Hook("sys:exit", self._note_exit))
            self.events.going_on.tell()
        return False

    def cut(self, state: str, within_step: bool) -> None:
        error = process.last_error()
        self.link.record.update(ending(error) if error else self._exit)
        self.link.state = state

    def _note_exit(self, call: Call) -> None:
        """torch.multiprocessing turns a rank's exception into an exit status."""
        status, error = call.argument(0, "status"), sys.exc_info()[1]
        if status and self.events.is_training_thread():
            said = {
                "left_off": f"exit status {status if isinstance(status, int) else 1}",
                "failed_at": places.callers_spot(),
            }
            self._exit = ending(error) if isinstance(error, Exception) else said
