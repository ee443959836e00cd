"""`profsweep watch`: follows the user's real job from its first step to its last, and never holds it."""

from __future__ import annotations

import time

from ..schedule import Schedule, Stage
from ..watching.protocol import period_s


def stages(schedule: Schedule) -> list[Stage]:
    return [Watch(schedule)]


class Watch(Stage):
    """Has the recorders bring the record up to date, about half as often as that is written."""

    def __init__(self, schedule: Schedule) -> None:
        super().__init__(schedule)
        self._began, self._due = time.monotonic(), 0.0

    def ends_with_step(self, whole: bool) -> bool:
        now = time.monotonic()
        if now > self._due:
            self._due = now + 2 * period_s(now - self._began)
            self.events.describing.tell()
            self.events.summing_up.tell()
        return False

    def cut(self, state: str, within_step: bool) -> None:
        self.link.state = state
