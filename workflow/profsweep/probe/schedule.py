"""Takes a process through the stages of its run, and ends them when the task or the program says so."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

from . import process, protocol
from .parts import Probe

# After one of these, every call to the device raises it again. The probe's own calls, to events, cause none.
_STICKY = re.compile(
    r"(CUDA|HIP) error: (device-side assert|an illegal|misaligned|unspecified launch|the launch timed|uncorrectable"
    r"|invalid (program counter|address space)|hardware stack).*"
)


class Stage:
    """One part of a run. It begins at the boundary between steps at which the stage before it ended."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.job, self.events, self.link = schedule.probe.job, schedule.probe.events, schedule.probe.link

    def begin(self) -> bool:
        """False if there is nothing for it to do. A run's first stage begins as Python starts."""
        return True

    def ends_with_step(self, whole: bool) -> bool:
        """Called at each boundary. `whole` is false if the time since the last one was not a whole step."""
        return False

    def ends_with_epoch(self) -> bool:
        return False

    def ends_within_validation(self) -> bool:
        """Called as a validation fetches a batch."""
        return False

    def hear(self, order: str, numbers: list[int]) -> None:
        """An order from the task, which the stages yet to come hear too. This runs in a signal handler."""

    def cut(self, state: str, within_step: bool) -> None:
        """The run ends now, in that state of protocol.py."""


class Schedule:
    def __init__(self, probe: Probe) -> None:
        self.probe, self._events, self._link = probe, probe.events, probe.link
        self._stages: list[Stage] = []
        """The first is the current one. With none left, the program runs on until it is told to halt."""
        self._is_acting = False

    def run(self, stages: list[Stage]) -> None:
        events, self._stages = self._events, stages
        events.training_began.listen(self._at_beginning)
        events.boundary.listen(lambda whole: self.act(self._at_boundary, whole))
        events.epoch_ended.listen(lambda: self.act(self._at_epochs_end))
        events.validation_fetched.listen(lambda _: self.act(self._within_validation))
        events.may_stop.listen(self._halt_if_told)
        events.failed.listen(self._fail)
        os.register_at_fork(after_in_child=self._after_fork)
        self._begin_stage()

    def act(self, action: Callable[..., object], *args: Any) -> None:
        """Orders come between any two lines. So only one action runs at a time, and an order to halt waits for it."""
        if self._link.is_bystander or self._is_acting:
            return
        self._is_acting = True
        try:
            action(*args)
        except Exception as error:
            process.raise_if_programs_own(error)
            self._fail(error)
        finally:
            self._is_acting = False
        if self._link.state != protocol.ENDED:
            self._halt_if_told()

    def claim(self) -> bool:
        """Whether this process speaks for its rank. The first to make a step does."""
        link = self._link
        if link.state == protocol.IDLE:
            self._events.identifying.tell()
            if process.is_loader_worker() or not link.claim(link.record["rank"], self._at_exit):
                link.is_bystander = True
                return False
            link.state = protocol.SKIPPING
            self._events.follow_this_thread()
            self._events.rank_claimed.tell()
            self._events.describing.tell()
            link.save()
        return True

    def obey(self, line: str) -> None:
        """Runs in a signal handler."""
        order, *numbers = line.split()
        if order == protocol.HALT:
            self._link.is_halting = True
            self._halt_if_told()
        elif order == protocol.LOOK:
            self._events.look_for_steps.tell()
        else:
            for stage in self._stages[:]:
                stage.hear(order, [int(number) for number in numbers])

    def cut(self, state: str, within_step: bool) -> None:
        """End the run now, without its later stages. An action."""
        stages, self._stages = self._stages, []
        if stages:
            stages[0].cut(state, within_step)
        if self._link.is_halting:
            self._link.hold()
        self._link.save()

    def _at_beginning(self) -> None:
        if self._events.wants_beginning and self._link.state == protocol.IDLE:
            self.act(self._at_boundary, False)

    def _at_boundary(self, whole: bool) -> None:
        if self._stages and self.claim():
            self._events.step_ended.tell(whole)
            self._events.first_boundary.tell_once()
            if self._stages[0].ends_with_step(whole):
                self._next_stage()

    def _at_epochs_end(self) -> None:
        if self._stages and self._stages[0].ends_with_epoch():
            self._next_stage()

    def _within_validation(self) -> None:
        if self._stages and self._stages[0].ends_within_validation():
            self._next_stage()

    def _next_stage(self) -> None:
        del self._stages[0]
        self._begin_stage()

    def _begin_stage(self) -> None:
        while self._stages and not self._stages[0].begin():
            del self._stages[0]
        if not self._stages:
            self._link.save()

    def _halt_if_told(self) -> None:
        link = self._link
        if not link.is_halting or link.is_bystander:
            return
        if self._is_acting or not self._events.can_stop:
            link.save(busy=True)
        elif link.state == protocol.IDLE:
            link.hold()
        else:
            self.act(self.cut, protocol.CUT, True)

    def _fail(self, cause: str | Exception) -> None:
        """Nothing more can be recorded."""
        link = self._link
        if link.state in protocol.FINAL_STATES:
            return
        self._stages, link.state = [], protocol.FAILED
        self._events.follow_no_thread()
        if "exception" in link.record:  # the program has ended with an error, which says more
            link.save()
        else:
            link.record["error"] = cause if isinstance(cause, str) else _explain(cause)
            link.give_up()

    def _at_exit(self) -> None:
        # A shell wrapper may hide the exit status.
        error = process.last_error()
        if error is not None:
            self._link.record["exception"] = type(error).__name__
        self._link.record.setdefault("left_off", protocol.FINISHED if error is None else type(error).__name__)
        self.act(self.cut, protocol.ENDED, error is not None)
        if not self._link.is_bystander:
            self._events.program_ended.tell()

    def _after_fork(self) -> None:
        # The child of a process that trains is a worker. The child of one that does not yet may be a rank.
        if self._link.state != protocol.IDLE:
            self._link.is_bystander, self._stages = True, []
            self._events.follow_no_thread()
        self._link.after_fork()


def _explain(error: Exception) -> str:
    if sticky := _STICKY.search(str(error)):
        return (
            f"The program's work on the GPU failed ({sticky[0]}). "
            "To find the line, set `env: {CUDA_LAUNCH_BLOCKING: 1}` and read job.log."
        )
    return f"The probe could not record the window ({type(error).__name__}: {error})."
