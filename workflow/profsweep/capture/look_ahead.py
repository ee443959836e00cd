"""After the window: which epochs and validations to cut short, and when the job has seen enough of the program."""

from __future__ import annotations

import math
from statistics import fmean

from profsweep.capture import steady
from profsweep.capture.auto_window import MOST_STEPS
from profsweep.capture.course import Course, Pause
from profsweep.capture.epochs import Epochs
from profsweep.capture.recurrence import Series, series_of
from profsweep.probe.events import PAUSES
from profsweep.probe.job import Job
from profsweep.probe.protocol import Ahead

# A validation's loader is timed for so many seconds, and is then cut if it would go on for as long again.
_VALIDATION_S = 5
# One that has lasted this long closes the window, which would otherwise wait for it.
LONG_VALIDATION_S = 20
# Replayed and cached samples are timed for so long.
_TIMED_S = 1.5
# For a validation or a checkpoint that has not been seen: this many epochs, within this share of the time.
_EPOCHS_SEARCHED, _SEARCHING = 10, 1 / 3
# Of the time, this share may go in waiting for a period before the first epoch is cut.
_BEFORE_A_CUT = 2 / 3
# An epoch has ended within so many steps of its cut, or the program does not read its loader again.
_STEPS_TO_END = 200


class LookAhead:
    def __init__(self, job: Job, course: Course, lead_s: float) -> None:
        """`lead_s` is how long an order may take to reach every rank. 0 for a single one."""
        self._job, self._course, self._lead_s = job, course, lead_s
        self.order = Ahead()
        self._began_s, self._ordered_s = 0.0, math.inf
        self._cuts_work = True
        self._set_offs = 0

    def limit_validation(self) -> None:
        """Changes the order if the validation in progress is a long one."""
        batches = validation_limit(self._course, self.order.validation_batches, self._lead_s)
        self.order = self.order._replace(validation_batches=batches)

    def goes_on(self, epochs: Epochs, now_s: float) -> bool:
        """May change the order. False once there is no more to learn, or no more time."""
        course = self._course
        self._began_s = self._began_s or now_s
        step_s = fmean(steady.times_of(epochs.of_window() or course.steps))
        allowed_s = max(self._job.capture.ahead_seconds, (2 * epochs.opening + 10) * step_s)
        left_s = self._began_s + allowed_s - now_s
        if course.pause_in_progress:
            self.limit_validation()
            return left_s > -allowed_s
        if left_s <= 0 or course.count - (course.going_on or course.count) > MOST_STEPS:
            return False
        if course.going_on is None or course.count <= course.going_on or self._awaits_effect(epochs, step_s):
            return True
        return self._choose(epochs, step_s, now_s, left_s, allowed_s)

    def _awaits_effect(self, epochs: Epochs, step_s: float) -> bool:
        """Whether the last order, or the next epoch's first steps, are still to be seen."""
        course, order = self._course, self.order
        if order.step and course.count <= course.obeyed.get(order.step, math.inf):
            return True
        start = course.epochs[-1].step
        if order.ends_epoch and start < course.obeyed[order.step]:
            self._cuts_work = course.count < course.obeyed[order.step] + epochs.opening + _STEPS_TO_END
            return self._cuts_work
        first, end = epochs.replay_of(len(course.epochs) - 1)
        timed = min(end, max(first, start + epochs.opening) + _steps_to_time(epochs, step_s))
        return course.count < max(start + epochs.opening, timed)

    def _choose(self, epochs: Epochs, step_s: float, now_s: float, left_s: float, allowed_s: float) -> bool:
        course, trainer, turns = self._course, self._course.trainer, len(self._course.epochs) - 1
        series = series_of(course, epochs.length, step_s)
        unknown = [one for one in series if not one.is_known and one.matters(step_s)]
        lacks_a_kind = not trainer and {one.phase for one in series} != set(PAUSES)
        unseen = lacks_a_kind or bool(course.unmet_conditions())
        is_last = trainer is not None and 0 < trainer.total_steps(epochs.length) <= (turns + 1) * epochs.length
        may_cut = bool(epochs.length) and self._cuts_work and not is_last
        # The next cut or setting off will take about as long as the last.
        last_s = _pausing_s(course.pauses, self._ordered_s) + (epochs.opening + 5) * step_s + self._lead_s

        def order(ends_epoch: bool) -> bool:
            replays = ends_epoch and not turns
            # Cached samples may have made the steps much faster than the window's.
            lead = math.ceil(self._lead_s / min(step_s, fmean(steady.times_of(course.steps[-2 * epochs.round - 8 :]))))
            step = max(course.count + 1 + lead, self.order.step + 1)
            self.order = Ahead(step, int(ends_epoch), int(replays), int(bool(trainer)), self.order.validation_batches)
            self._ordered_s, self._set_offs = now_s, self._set_offs + bool(trainer)
            return True

        paces = None if epochs.caching() else epochs.paces()
        if paces and paces.need_more and last_s + _TIMED_S < left_s:
            return True
        # The first of each may compile something, or start its workers, so each is made twice.
        if self._set_offs < 2 and any(map(_is_untimed, series)) and last_s < left_s:
            return order(may_cut and turns < 2)
        awaits_period = any(not one.by_epochs for one in unknown)
        has_time_to_wait = left_s > (1 - _BEFORE_A_CUT) * allowed_s
        if awaits_period and (turns or not may_cut or has_time_to_wait):
            return True
        # A cut would end the program before the condition has had its chance.
        if course.unmet_conditions() and turns + 1 >= self._job.total.get("epochs", math.inf) and has_time_to_wait:
            return True
        if may_cut and turns < 2 and last_s < left_s:
            return order(True)
        if self._awaits_warm_epoch(epochs, left_s):
            return True
        is_searching = unseen and turns < _EPOCHS_SEARCHED and allowed_s - left_s + last_s < _SEARCHING * allowed_s
        if may_cut and last_s < left_s and (is_searching or (unknown and turns <= 2 * _EPOCHS_SEARCHED)):
            return order(True)
        is_wanted = trainer is not None or bool(self._job.total)
        awaits_end = bool(trainer and trainer.epochs and not epochs.length)
        return is_wanted and (unseen or awaits_end) and now_s - course.steps[0].ended_s < allowed_s

    def _awaits_warm_epoch(self, epochs: Epochs, left_s: float) -> bool:
        """Only an epoch that follows a whole one shows whether all of the data stays cached."""
        course, caching = self._course, epochs.caching()
        if caching is None:
            return False
        if caching.is_proved:
            return len(caching.warm) < _steps_to_time(epochs, fmean(steady.times_of(caching.warm)))
        steps_left = course.epochs[-1].step + epochs.length - course.count
        return steps_left * fmean(steady.times_of(caching.warm or caching.cold)) + 2 * _TIMED_S < left_s


def validation_limit(course: Course, so_far: int, lead_s: float) -> int:
    """`Ahead.validation_batches`, which is lowered if the validation in progress is a long one."""
    pause = course.pause_in_progress
    own = pause.passes[-1] if pause and pause.passes else None
    if not (own and own.runs_to_its_end and own.batch_s) or own.last_s - own.first_s < _VALIDATION_S:
        return so_far
    batches = own.fetched + own.ordered + 1 + math.ceil(lead_s / own.batch_s)
    is_limited = own.is_cut or 0 < so_far <= batches
    return batches if not is_limited and (own.length - batches) * own.batch_s > _VALIDATION_S else so_far


def _is_untimed(series: Series) -> bool:
    return series.stated is not None and len(series.occasions) < 2


def _steps_to_time(epochs: Epochs, step_s: float) -> int:
    return max(steady.FEWEST, 2 * epochs.round, math.ceil(_TIMED_S / step_s))


def _pausing_s(pauses: list[Pause], since_s: float) -> float:
    return sum(pause.seconds for pause in pauses if pause.began_s >= since_s)
