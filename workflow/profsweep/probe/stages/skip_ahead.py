"""After the window: lets the program go on, and ends its epochs and validations early as the task orders.

So it runs its own validation, checkpoint and restart of the workers within a minute or two.
"""

from __future__ import annotations

from .. import protocol, servers
from ..hooks import Call, Hook
from ..schedule import Schedule, Stage
from ..window import Window


class FinishStep(Stage):
    """Where the window has closed within a long validation, waits for the end of that step."""

    def __init__(self, schedule: Schedule, window: Window) -> None:
        super().__init__(schedule)
        self._window = window

    def begin(self) -> bool:
        if self._window.ended_with_step or self.link.state != protocol.DONE:
            return False
        self.link.record["ran_on"] = True
        self.link.save()
        return True

    def ends_with_step(self, whole: bool) -> bool:
        self._window.ended_with_step = True
        return True


class SkipAhead(Stage):
    """It never ends. The task stops the program once it has seen enough."""

    def __init__(self, schedule: Schedule) -> None:
        super().__init__(schedule)
        self._ahead, self._obeyed = protocol.Ahead(), 0
        self._is_guarded = False
        if self.job.goes_on:
            self.events.skipped.listen(self._guard_servers)
            self.events.program_ended.listen(self._hold_at_exit)

    def begin(self) -> bool:
        if not self.job.goes_on or self.link.state != protocol.DONE or self.link.is_halting:
            return False
        self.schedule.probe.hooks.feature("exit_status").install(Hook("sys:exit", self._note_exit))
        self.link.record["ran_on"] = True
        self.link.save()
        self.events.going_on.tell()
        return True

    def hear(self, order: str, numbers: list[int]) -> None:
        if order == protocol.AHEAD:
            self._ahead = protocol.Ahead(*numbers)
            self.events.limiting_validation.tell(self._ahead.validation_batches)

    def ends_with_step(self, whole: bool) -> bool:
        ahead = self._ahead
        if self._obeyed < ahead.step <= self.events.count:
            self._obeyed = ahead.step
            self.events.skipping.tell(ahead)
        return False

    def _guard_servers(self, ends_epoch: bool) -> None:
        if not self._is_guarded:
            self._is_guarded = True
            servers.hold_before_contact(self.schedule.probe)

    def _note_exit(self, call: Call) -> None:
        if self.events.is_training_thread() and call.argument(0, "status"):
            self.link.record["left_off"] = "SystemExit"

    def _hold_at_exit(self) -> None:
        """What follows the program in a shell script would take the training for complete."""
        if self.link.record.get("ran_on"):
            self.link.hold()
