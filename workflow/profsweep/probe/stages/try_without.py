"""After the window: measures what each suspect setting costs, by turning it off for a few steps at a time.

The turns are short and in a mixed order, so that neither a neighbour's load nor a pattern of steps favours a side.
The order follows from the count of steps, so all ranks keep the same.
"""

from __future__ import annotations

import time

from .. import suspects
from ..recorders.clocks import choose_clock
from ..schedule import Schedule, Stage
from ..window import Window

_AS_IT_IS = ""
# The first step of a turn is not timed: it may still run with the other setting.
_STEPS_A_TURN = 4
_LEAST_TURNS, _LEAST_S, _MOST_S = 4, 4, 20


class TryWithout(Stage):
    def __init__(self, schedule: Schedule, window: Window) -> None:
        super().__init__(schedule)
        self._window = window
        self._feature = schedule.probe.hooks.feature("trying_without")
        self._without = _AS_IT_IS
        self._timed_from = 0.0

    def begin(self) -> bool:
        if not (self.job.capture.inspect and self._window.ended_with_step) or self.link.is_halting:
            return False
        self._suspects = [one for one in suspects.gather(self.schedule.probe) if one.switch]
        if not self._suspects:
            return False
        self._step_s: dict[str, list[float]] = {_AS_IT_IS: [], **{one.side: [] for one in self._suspects}}
        """Of each turn, by the side whose suspects were off."""
        self._clock, self._began = choose_clock(self.events.device), time.monotonic()
        self.events.pause_began.listen(self._drop_turn)
        self.link.record.update(ran_on=True, inspecting=self.link.record["rank"] == 0, tried_without=self._step_s)
        self.link.save()
        return True

    def ends_with_step(self, whole: bool) -> bool:
        if whole:
            self._feature.attempt(self._take_turns)
        seconds, turns = time.monotonic() - self._began, min(map(len, self._step_s.values()))
        if not (seconds > _MOST_S or (seconds > _LEAST_S and turns >= _LEAST_TURNS) or self._feature.is_lost):
            return False
        self._go_without(_AS_IT_IS)
        self.link.record["inspecting"] = False
        return True

    def cut(self, state: str, within_step: bool) -> None:
        self.link.record["inspecting"] = False

    def _take_turns(self) -> None:
        turn, place = divmod(self.events.count, _STEPS_A_TURN)
        if place > 1:
            return
        self._clock.drain()
        now = time.monotonic()
        if place == 1:
            self._timed_from = now
            return
        if self._timed_from:
            self._step_s[self._without].append((now - self._timed_from) / (_STEPS_A_TURN - 1))
        # Each round has every side once, and begins with another.
        sides = list(self._step_s)
        round_ = turn // len(sides)
        self._go_without(sides[(turn + bin(round_).count("1")) % len(sides)])

    def _go_without(self, side: str) -> None:
        for changed, is_on in ((self._without, True), (side, False)):
            for one in self._suspects:
                if one.switch and one.side == changed:
                    one.switch(is_on)
        self._without = side

    def _drop_turn(self, phase: str) -> None:
        self._timed_from = 0
