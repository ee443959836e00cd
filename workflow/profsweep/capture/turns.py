"""Gives turns to a live program, from outside its job. probe/stages/take_turns.py is the other end."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from profsweep.capture.control import COMPLETE, Control
from profsweep.capture.course import Course
from profsweep.capture.look_ahead import validation_limit
from profsweep.probe.protocol import Ahead, Turn, turn_order

# The job has ended without a word from the program; the program has stood still for too long.
ENDED, HUNG = "ended", "hung"
_POLL_S = 0.02
# An order may take so long to reach the ranks of other nodes.
_LEAD_S = 2
NO_SKIPPING = Ahead()


class Turns:
    def __init__(self, out: Path, is_running: Callable[[], bool]) -> None:
        self._control, self._is_running = Control(out), is_running
        self.course = Course()
        self.record: dict[str, Any] = {}
        """That of rank 0, as of the end of its last turn."""
        self.training: dict[str, Any] = {}
        """Its last account of that."""
        self.state_folder = self._control.state
        self.left_off = ""
        """Why it takes no more turns: a word of probe/protocol.py, the name of an error, ENDED or HUNG."""
        self._turn, self._ahead = Turn(), Ahead()

    def give(self, turn: Turn, patience_s: float, ahead: Ahead = NO_SKIPPING) -> bool:
        """Returns once all ranks wait again, or False if they never will."""
        if not self.left_off:
            self._turn = turn._replace(serial=self._turn.serial + 1)
            self._order(ahead._replace(validation_batches=self._ahead.validation_batches))
        return self.wait(patience_s)

    def wait(self, patience_s: float) -> bool:
        """It is taken to hang once it has made no step and validated no batch for so long."""
        heard = time.monotonic()
        while not self.left_off:
            is_running, processes = self._is_running(), self._processes()
            heard = time.monotonic() if self._take_news() else heard
            waiting = {process["rank"] for process in processes if process.get("waits_after") == self._turn.serial}
            if self.record.get("waits_after") == self._turn.serial and len(waiting) >= (self.record["world"] or 1):
                return True
            self.left_off = next((process["left_off"] for process in processes if "left_off" in process), "")
            if not is_running or (self._control.folder.is_dir() and self._control.stop_reason()):
                self.left_off = self.left_off or ENDED
            elif time.monotonic() > heard + patience_s:
                self.left_off = HUNG
            self._limit_validation()
            time.sleep(_POLL_S)
        self._take_news()
        return False

    def stop(self) -> bool:
        """False if the job cannot be told."""
        try:
            self._control.stop(COMPLETE)
        except OSError:
            return False
        return True

    def _order(self, ahead: Ahead) -> None:
        self._ahead = ahead
        try:
            self._control.give_order(turn_order(self._turn, ahead))
        except FileNotFoundError:
            self.left_off = ENDED

    def _processes(self) -> list[dict[str, Any]]:
        return [process for report in self._control.reports() for process in report.processes]

    def _take_news(self) -> bool:
        every = list(self._control.take_news())
        for news in every:
            self.course.extend(news["entries"])
            if news["record"]:
                self.record = news["record"]
                self.training = self.record["facts"].pop("training", self.training)
        return bool(every)

    def _limit_validation(self) -> None:
        lead_s = _LEAD_S if (self.record.get("world") or 1) > 1 else 0
        batches = validation_limit(self.course, self._ahead.validation_batches, lead_s)
        if batches != self._ahead.validation_batches:
            self._order(self._ahead._replace(validation_batches=batches))
