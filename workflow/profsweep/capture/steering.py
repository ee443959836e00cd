"""A task's part in each kind of run: what it orders the probes to do, and what it makes of their window."""

from __future__ import annotations

import math
import time
from statistics import median
from typing import Any

from profsweep.capture import auto_window, run_up, steady
from profsweep.capture.control import Control, Report
from profsweep.capture.epochs import Epochs
from profsweep.capture.look_ahead import LONG_VALIDATION_S, LookAhead
from profsweep.capture.probes import Probes
from profsweep.capture.profilers import Profiler
from profsweep.probe import protocol
from profsweep.probe.job import AUTO_TIMED, AUTO_TRACED, EPOCH, SECONDS, TAKE_TURNS, Job

# The window is closed this long before the job must stop, and a tracer's is opened with time for its steps besides.
_SPARE_SECONDS = 5
# Choosing how to skip ahead takes no more than this share of a core.
_THINKING = 0.05


class Steering:
    """For a kind of run in which the probes need no orders."""

    def __init__(self, job: Job, control: Control, probes: Probes, profiler: Profiler, report: Report) -> None:
        self._job, self._control, self._probes, self._profiler, self._report = job, control, probes, profiler, report
        self._window: auto_window.Window | None = None
        self.times_unix: list[float] = []
        """When the task itself opened and closed the window, if it did."""

    def steer(self) -> None:
        """Called again and again while the program runs."""

    def wants_data_released(self) -> bool:
        """True once for each time that the data is to be taken out of the page cache while the program lives."""
        return False

    def conclude(self) -> dict[str, Any] | None:
        """In the task of rank 0, window.json: which steps count, what came before them, and what is in doubt."""
        record, steps = self._probes.ranks().get(0, {}), self._probes.course().steps
        if not record.get("steps") or not steps:
            return None
        first, last = self._choose(steps, record["steps"][0][0], record["steps"][-1][0])
        doubt = self._window.doubt if self._window else None
        self._report.is_unsettled = bool(doubt)
        # With no optimizer or marker to show where it began, the first step holds the program's start.
        usual_s = median(step.seconds for step in steps)
        hidden = 0 if record["saw_beginning"] else max(steps[0].seconds - usual_s, 0)
        return {
            "chosen": self._job.supervision.chose_window,
            "first": first,
            "last": last,
            "period": self._window.period if self._window else 0,
            "doubt": doubt or self._doubt(steps, first, last),
            "startup_s": record["began_unix"] - self._job.supervision.started_unix + hidden,
            "before_s": max(sum(step.seconds for step in steps if step.number < first) - hidden, 0),
        }

    def _choose(self, steps: list[steady.Step], first: int, last: int) -> tuple[int, int]:
        """Of the steps that were recorded, those that count."""
        return first, last

    def _doubt(self, steps: list[steady.Step], first: int, last: int) -> protocol.Notice | None:
        """What the window's own steps show."""
        return steady.doubt_about_steps(steps, self._loader(), first, last)

    def _loader(self) -> steady.Loader:
        facts = self._probes.ranks()[0].get("feed", {})
        return steady.Loader(facts.get("workers", 0), facts.get("epoch_batches", 0), facts.get("most_queued", 0))


class _ByClock(Steering):
    _started = _opened = 0.0

    def steer(self) -> None:
        steps, probes, now = self._job.steps, self._probes, time.monotonic()
        self._started = self._started or now
        if self._report.clock_done:
            return
        if not self._opened:
            if now >= self._started + steps.delay and self._profiler.start(probes):
                self._opened = time.monotonic()
                self.times_unix, self._report.clock_opened = [time.time()], True
        elif now < self._opened + steps.duration:
            probes.order(protocol.OPEN)
        elif probes.any_recording():
            # The step in progress may finish, unless it takes as long again as the window.
            probes.order(protocol.CLOSE if now < self._opened + 2 * steps.duration + 1 else protocol.FINISH)
        else:
            self.times_unix.append(time.time())
            self._profiler.stop()
            self._report.clock_done = True


class _ByRankZero(Steering):
    """The task of rank 0 follows its steps, and gives the orders for all. The others hear them through a file, some
    steps ahead, so that ranks never wait for each other."""

    _order = ""
    _look_ahead: LookAhead | None = None
    _has_seen_enough = False
    _next_look = 0.0

    def steer(self) -> None:
        record = self._probes.ranks().get(0)
        if record and not self._order:
            self._steer_window()
        if record and self._job.capture.skip_ahead and not self._has_seen_enough:
            self._skip_ahead(record)
            self._report.looks_ahead = not self._has_seen_enough
        self._order = self._control.latest_order() or self._order
        if self._order:
            self._probes.order(self._order)

    def _steer_window(self) -> None:
        """Called until there is an order."""

    def _give(self, order: str) -> None:
        if order != self._order:
            self._order = order
            self._control.give_order(order)

    def _lead_s(self) -> float:
        """A shared file system may take some seconds to show an order to other nodes."""
        return 0 if self._probes.ranks()[0].get("world") == 1 else 4 * self._job.poll_seconds + 1

    def _skip_ahead(self, record: dict[str, Any]) -> None:
        course, began = self._probes.course(), time.monotonic()
        if not (record.get("world") and course.steps) or began < self._next_look:
            return
        # Twice the lead, since what rank 0 has reported is a little old too.
        ahead = self._look_ahead = self._look_ahead or LookAhead(self._job, course, 2 * self._lead_s())
        if record["state"] not in protocol.FINAL_STATES:
            if self._may_close_for_validation():
                ahead.limit_validation()
        elif record["state"] != protocol.DONE or not record["steps"] or "left_off" in record:
            self._has_seen_enough = True
        else:
            first, last = self._choose(course.steps, record["steps"][0][0], record["steps"][-1][0])
            epochs = Epochs(course, self._loader(), first, last, record.get("feed", {}).get("batches_per_step", 0))
            self._has_seen_enough = not ahead.goes_on(epochs, began)
        if any(ahead.order):
            self._give(" ".join(map(str, [protocol.AHEAD, *ahead.order])))
        self._next_look = began + (time.monotonic() - began) / _THINKING

    def _may_close_for_validation(self) -> bool:
        return False


class _Automatic(_ByRankZero):
    steps_needed = 0
    """After the choice, within the time limit."""
    _steps_at_last_try = 0

    def _steer_window(self) -> None:
        steps = self._probes.course().steps[1:]
        if len(steps) < 3:
            return
        step_s = (steps[-1].ended_s - steps[len(steps) // 2 - 1].ended_s) / (len(steps) - len(steps) // 2)
        now = self._spare_s(step_s) < 0
        if len(steps) < 1.03 * self._steps_at_last_try and not now:
            return
        self._steps_at_last_try = len(steps)
        if order := self._order_for(steps, step_s, now):
            self._give(order)

    def _spare_s(self, step_s: float) -> float:
        """For how long the window can still be put off."""
        return self._job.supervision.stop_by_unix - time.time() - _SPARE_SECONDS - step_s * self.steps_needed

    def _order_for(self, steps: list[steady.Step], step_s: float, now: bool) -> str:
        """Nothing while more steps are needed, unless it must be `now`."""
        raise NotImplementedError


class _AutoTimed(_Automatic):
    steps_needed = 2

    def _order_for(self, steps: list[steady.Step], step_s: float, now: bool) -> str:
        self._window = auto_window.timed_window(steps, self._loader(), now)
        return f"{protocol.CLOSE} {self._window.last + 1}" if self._window else ""

    def _may_close_for_validation(self) -> bool:
        course = self._probes.course()
        pause, steps = course.pause_in_progress, course.steps[1:]
        if self._order or not pause:  # the window closes with this step anyway
            return bool(pause)
        if pause.seconds < LONG_VALIDATION_S or len(steps) < auto_window.FEWEST_STEPS:
            return False
        window = auto_window.timed_window(steps, self._loader(), now=True)
        return window is not None and window.doubt is None

    def _choose(self, steps: list[steady.Step], first: int, last: int) -> tuple[int, int]:
        recorded = [step for step in steps[1:] if step.number <= last] if self._window is None else []
        if recorded:  # the program has ended by itself, or has begun a long validation
            self._window = auto_window.timed_window(recorded, self._loader(), now=True)
        if self._window is None:
            return first, last
        return min(max(first, self._window.first), last), min(last, self._window.last)


class _AutoTraced(_Automatic):
    steps_needed = 3 * auto_window.FEWEST_STEPS
    _before: run_up.Pace | None = None

    def steer(self) -> None:
        super().steer()
        if self._order:
            self._report.steps_wanted = int(self._order.split()[2])

    def _order_for(self, steps: list[steady.Step], step_s: float, now: bool) -> str:
        window = self._window = auto_window.traced_window(steps, self._loader(), now)
        if window is None:
            return ""
        heard = window.first + 1 + math.ceil(self._lead_s() / step_s)
        is_alone = self._probes.ranks()[0].get("world") == 1
        sooner = run_up.length(steps, self._loader(), is_alone, self._spare_s(step_s))
        self._before = run_up.pace_before(steps, self._loader())
        return f"{protocol.OPEN} {heard + sooner} {window.last - window.first + 1} {sooner}"

    def _doubt(self, steps: list[steady.Step], first: int, last: int) -> protocol.Notice | None:
        return super()._doubt(steps, first, last) or (self._before and run_up.doubt(self._before, steps, first, last))


class _TakingTurns(Steering):
    """The orders come from outside the job. The task of rank 0 sends the news there: see turns.py."""

    _turn = protocol.Turn()
    _offset = _released = 0
    _sent: dict[str, Any] | None = None

    def steer(self) -> None:
        self._report.looks_ahead = True
        if record := self._probes.ranks().get(0):
            entries, length = self._probes.entries_from(self._offset)
            self._offset += length
            is_news = record is not self._sent and bool({"waits_after", "left_off"} & record.keys())
            if entries or is_news:
                self._control.send_news({"entries": entries, "record": record if is_news else None})
                self._sent = record if is_news else self._sent
        if order := self._control.latest_order():
            self._turn, _ = protocol.read_turn([int(word) for word in order.split()[1:]])
            self._probes.order(order)

    def wants_data_released(self) -> bool:
        turn = self._turn
        is_over = all(record.get("waits_after") == turn.serial for record in self._probes.ranks().values())
        if not (turn.releases and is_over) or self._released == turn.serial:
            return False
        self._released = turn.serial
        return True


def steering_of(kind: str) -> type[Steering]:
    kinds = {
        SECONDS: _ByClock,
        EPOCH: _ByRankZero,
        AUTO_TIMED: _AutoTimed,
        AUTO_TRACED: _AutoTraced,
        TAKE_TURNS: _TakingTurns,
    }
    return kinds.get(kind, Steering)
