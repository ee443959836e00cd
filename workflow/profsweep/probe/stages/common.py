"""The stages that most runs have: skip, record, inspect and hold."""

from __future__ import annotations

import sys

from .. import protocol
from ..frameworks import in_use
from ..schedule import Schedule, Stage
from ..window import Window

NEVER = sys.maxsize


class Skip(Stage):
    """Lets steps pass, until there have been `until` of them."""

    def __init__(self, schedule: Schedule, window: Window, until: int, run_up: int = 1) -> None:
        super().__init__(schedule)
        self.window = window
        self.run_up = run_up
        """Steps after the tracer's start. That takes each rank a different time, and a step brings them together."""
        self.end_at(until)

    def end_at(self, count: int) -> None:
        self.until, self.events.wants_beginning = count, count == 0

    def ends_with_step(self, whole: bool) -> bool:
        count = self.events.count
        if self.until and not self.events.cycle.is_known(count):
            return False
        if count + self.run_up >= self.until:
            self.window.prepare()
        return count >= self.until

    def cut(self, state: str, within_step: bool) -> None:
        self.window.close(state, False, within_step)


class Record(Stage):
    """Keeps the window open for `length` whole steps."""

    def __init__(self, schedule: Schedule, window: Window, length: int = NEVER) -> None:
        super().__init__(schedule)
        self.window, self.length = window, length
        self.closing = ""
        """The state in which the window ends at the next boundary, whatever its length."""

    def begin(self) -> bool:
        self.events.wants_beginning = False
        self.window.open()
        return True

    def is_complete(self, recorded: int) -> bool:
        return recorded >= self.length

    def ends_with_step(self, whole: bool) -> bool:
        timeline = self.window.timeline
        assert timeline
        if self.is_complete(len(timeline.steps) + whole):
            self.window.close(protocol.DONE, whole)
            return True
        if self.closing:
            # In this step, the rank may have waited for another that heard sooner and was writing its trace.
            is_undisturbed = self.link.record["world"] == 1 or not timeline.steps
            self.window.close(self.closing, whole and is_undisturbed)
            return True
        timeline.next_step(whole)
        return False

    def hear(self, order: str, numbers: list[int]) -> None:
        if order == protocol.LAST:
            self.closing = protocol.CUT

    def cut(self, state: str, within_step: bool) -> None:
        self.window.close(state, False, within_step)


class Inspect(Stage):
    """A few more steps, in which rank 0 learns what its modules and lines launch. All ranks make them."""

    def __init__(self, schedule: Schedule, window: Window) -> None:
        super().__init__(schedule)
        self._window = window

    def begin(self) -> bool:
        is_wanted = self.job.capture.inspect and in_use.is_torch(self.events)
        if not is_wanted or not self._window.ended_with_step or self.link.is_halting:
            return False
        from ..recorders.inspection import Inspection

        self._until = self.events.count + protocol.INSPECTED_STEPS
        self.link.record.update(ran_on=True, inspecting=self.link.record["rank"] == 0)
        self.link.save()
        self._inspection = Inspection(self.schedule.probe)
        self.link.save()
        return True

    def ends_with_step(self, whole: bool) -> bool:
        if self.events.count < self._until:
            self._inspection.next_step(whole)
            return False
        self._finish(whole)
        return True

    def cut(self, state: str, within_step: bool) -> None:
        if state == protocol.ENDED:
            self._finish(False)

    def _finish(self, whole: bool) -> None:
        self._inspection.finish(whole)
        self.link.record["inspecting"] = False


class Hold(Stage):
    """Keeps the program waiting once its window is complete, until the task ends it."""

    def __init__(self, schedule: Schedule, only_if_alone: bool = False) -> None:
        """Ranks that hear of their window through files may end it at different steps, and one that was held would
        keep the others waiting for ever."""
        super().__init__(schedule)
        self._only_if_alone = only_if_alone

    def begin(self) -> bool:
        may_hold = not self._only_if_alone or self.link.record["world"] == 1
        # A program with a profiler of its own must go on until that has written its traces.
        if self.link.state == protocol.DONE and may_hold and not self.job.collect:
            self.link.hold()
        return False


class Describer:
    """Under `steps: auto` the task needs the loader's facts. They change seldom, so they are saved ever less often."""

    def __init__(self, stage: Stage) -> None:
        self._events, self._link, self._due = stage.events, stage.link, 2

    def after_step(self) -> None:
        count = self._events.count
        if count >= self._due:
            self._due = count + count // 4 + 1
            self._events.identifying.tell()
            self._events.describing.tell()
            self._link.save()
