"""Times two editions of a program against each other, until it is clear which is faster."""

import math
import random
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from profsweep.probe.job import Capture
from profsweep.probe.protocol import LOAD_STATE, SAVE_STATE, Turn
from profsweep.trials import gain, sight, tour
from profsweep.trials.gain import WORTH, Costs, Gain, Pair
from profsweep.trials.sequential import FOR_RUNS, FOR_TURNS
from profsweep.trials.side import Side
from profsweep.trials.tour import Tour

Start = Callable[[], Side]

# A clear difference is measured until it is known to this share, and any other until it is known to that one.
_ROUGHLY, _CLOSELY = 0.15, 0.025
# It is given up as undecided after so long, once it has had so many turns. The first is for a trial of a search.
_TRIAL_S, _LONGEST_S, _MANY_PAIRS = 40, 150, 12
# For a validation or a checkpoint that may yet come, or that has come only once.
_MOST_ENDS = 11
# A program that ends by itself is started so often, and so are two that do not fit side by side.
_MOST_STARTS = 8
_WHOLE_RUN_S = 4
_STEPS_AFTER_RESUMING = 4
_OF_THE_CODE = re.compile(r"\b(Type|Name|Syntax|Indentation|Attribute|Import|ModuleNotFound|Key|Index|Value)Error\b")


@dataclass
class Comparison:
    start_base: Start
    start_new: Start
    deadline: float
    in_step: bool
    """Both sides start afresh and make the same steps. If not, the base may be one that has been running for long."""
    plan: Tour = field(default_factory=Tour)
    in_turn_because: str = ""
    """Why the two are not alive at once, if so."""
    resumes: bool = False
    """The new side must also go on from the base's state."""
    adjust: Callable[[Side, Costs], Costs] = lambda side, costs: costs
    changes_training: Callable[["Comparison"], bool] = lambda comparison: False
    """Is asked once, as soon as the speed is roughly known. If it does, the exact speed is of no use."""

    base: Side | None = None
    new: Side | None = None
    pairs: list[Pair] = field(default_factory=list)
    found: Gain | None = None
    error: str = ""
    base_failed: bool = False
    is_decided: bool = False
    resumed: bool | None = None
    _costs: tuple[Costs, Costs] | None = None
    _began: float = 0
    _state: Path | None = None

    def carry_out(self) -> None:
        """Leaves the sides alive where it can."""
        for _ in range(_MOST_STARTS):
            if self.in_turn_because:
                self._whole_runs()
            else:
                self._side_by_side()
            if self.error or self.is_decided or time.monotonic() > self.deadline:
                break
        if any(side.is_late for side in self.sides):  # that is no fault of the program's
            self.error, self.base_failed = "", False

    @property
    def sides(self) -> list[Side]:
        return [side for side in (self.base, self.new) if side]

    def unseen_pauses(self) -> list[str]:
        """The lines or the phases of those that the program seems to make, but that never came."""
        assert self.base
        lines = [f"{one.file}:{one.first}" for one in self.base.course.unmet_conditions()]
        return [*dict.fromkeys([*lines, *(one.phase for one in self.base.series if not one.occasions)])]

    # Side by side

    def _side_by_side(self) -> None:
        base = self.base = self.base if self.base and self.base.is_live and not self.in_step else self._fresh_base()
        if self._has_failed():
            return None
        if lack := sight.lack_of_room(base):
            self.in_turn_because = lack
            return base.stop()
        if not (self.new and self.new.is_live):
            self.new = self.start_new()
            if self.new.error and not (self.new.is_late or _OF_THE_CODE.search(self.new.error)):
                return self._try_alone(base)
        new = self.new
        fresh = [side for side in (base, new) if side.is_live and not side.is_warm]
        for sides in [fresh] if self.in_step else [[side] for side in fresh]:
            self.plan.warm_up(sides, self.deadline)
            if all(side.is_live for side in sides) and self.plan.can_end_epoch(sides):
                self.plan.end_epoch(sides)
        self._began = self._began or time.monotonic()
        while base.is_live and new.is_live and not self.is_decided and time.monotonic() < self.deadline:
            self._go_on(base, new)
        if self.resumes and new.is_live:
            self._save_state(base)
            self._load_state(new)
        for side in (base, new):
            self.plan.learn_from(side)
        self._has_failed()
        return None

    def _fresh_base(self) -> Side:
        for side in (self.base, self.new if self.in_step else None):
            if side:
                side.stop()
        return self.start_base()

    def _try_alone(self, base: Side) -> None:
        """The base may hold the memory, the port or the lock that the new side needs."""
        base.stop()
        self.new = self.start_new()
        self.new.stop()
        if not self._has_failed():
            self.in_turn_because = "a second copy could not start beside the first"

    def _go_on(self, base: Side, new: Side) -> None:
        sides = [base, new] if self.in_step else [new]
        if self.found and self.found.low and self._wants_epochs_end(sides):
            self.plan.end_epoch(sides)
            if not self.in_step and self.plan.can_end_epoch([base]):
                self.plan.end_epoch([base])
        elif pair := tour.take_turns(base, new, self.in_step):
            self.pairs.append(pair)
        had_interval = bool(self.found and self.found.low)
        self._estimate(base, new, FOR_TURNS)
        if self.found and self.found.low and not had_interval and self.changes_training(self):
            self.is_decided = True
        elif self.found and self._is_clear(self.found):
            self.is_decided = not (self.in_step and self._awaits_more(sides))

    def _wants_epochs_end(self, sides: list[Side]) -> bool:
        assert self.found
        ends = len(sides[0].skips)
        if not self.plan.can_end_epoch(sides):
            return False
        if self.in_step and self.found.awaits_cache:  # only a whole epoch shows it, and the second has replayed samples
            return ends < 2
        if self.in_step and ends < _MOST_ENDS and self._has_patience(sides) and _lacks_a_pause(sides, by_epochs=True):
            return True
        errors = self.found.errors
        return errors["ends"] > max(errors["steps"], _CLOSELY / 2) and not self._is_clear(self.found)

    def _awaits_more(self, sides: list[Side]) -> bool:
        assert self.found
        if self._wants_epochs_end(sides):
            return True
        if self.found.awaits_cache:
            left_s = sum(
                (side.course.epochs[-1].step + side.epochs.length - side.count) * side.step_s for side in sides
            )
            return time.monotonic() + left_s < min(self._began + _LONGEST_S, self.deadline)
        return self._has_patience(sides) and _lacks_a_pause(sides, by_epochs=False)

    def _has_patience(self, sides: list[Side]) -> bool:
        allowed_s = sides[0].run.spec.settings.get("capture", {}).get("ahead_seconds", Capture.ahead_seconds)
        return bool(time.monotonic() < self._began + allowed_s)

    # One after the other

    def _whole_runs(self) -> None:
        """One run of each, which gives one pair."""
        self._began, timed, length = self._began or time.monotonic(), {}, (0, 0)
        # The base goes first once, so that the new side can resume from it.
        for name in random.sample(["base", "new"], 2) if self.pairs else ["base", "new"]:
            side = self.start_base() if name == "base" else self.start_new()
            setattr(self, name, side)
            self.plan.warm_up([side], self.deadline)
            if side.is_live and self.plan.can_end_epoch([side]):
                self.plan.end_epoch([side])
            if side.is_live:
                length = length if length[1] else tour.turn_length([side], _WHOLE_RUN_S)
                timed[name] = side.time(*length, releases=False)
            side.training()
            if self.resumes and not self.pairs:
                (self._save_state if name == "base" else self._load_state)(side)
            self.plan.learn_from(side)
            side.stop()
            if self._has_failed():
                return
        assert self.base and self.new
        if (before := timed.get("base")) and (after := timed.get("new")):
            self.pairs.append(Pair(before, after))
        self._estimate(self.base, self.new, FOR_RUNS)
        self.is_decided = self.found is not None and self._is_clear(self.found)

    # Either way

    def _estimate(self, base: Side, new: Side, precision: float) -> None:
        costs = self.adjust(base, base.costs()), self.adjust(new, new.costs())
        # A side that was started again knows less than the one before it.
        if not self._costs or _occasions(costs[1]) >= _occasions(self._costs[1]):
            self._costs = costs
        if self.pairs:
            self.found = gain.estimate(self.pairs, *self._costs, self.in_step, precision)

    def _is_clear(self, found: Gain) -> bool:
        if found.low is None or found.high is None:
            return False
        if (found.is_gain or found.is_loss) and found.error < (_ROUGHLY if self.in_step else math.inf):
            return True
        # A search need not know how much is lost, nor wait for a gain that is unlikely to come.
        if not self.in_step and found.times * (found.high / found.times) ** 0.4 < WORTH:
            return True
        errors = found.errors
        is_as_close_as_can_be = math.hypot(errors["steps"], errors["ends"]) < max(_CLOSELY, errors["startup"] / 3)
        is_long = time.monotonic() > self._began + (_LONGEST_S if self.in_step else _TRIAL_S)
        return is_as_close_as_can_be or (is_long and len(self.pairs) + len(self.sides[-1].skips) >= _MANY_PAIRS)

    def _has_failed(self) -> bool:
        self.base_failed = bool(self.base and self.base.error)
        self.error = self.error or next((side.error for side in self.sides if side.error), "")
        return bool(self.error)

    def _save_state(self, base: Side) -> None:
        if base.give(Turn(state=SAVE_STATE)) and base.turns.record.get("state_error") == "":
            self._state = base.turns.state_folder.rename(base.run.work.folder / "state")

    def _load_state(self, new: Side) -> None:
        state, self._state = self._state, None
        if state is None or not new.is_live:
            return
        state.replace(new.turns.state_folder)
        new.give(Turn(until=new.count + _STEPS_AFTER_RESUMING, state=LOAD_STATE))
        error = new.error or new.turns.record.get("state_error")
        self.resumed = not error
        if error:
            self.error = f"It cannot resume from a checkpoint of the original. {error}"


def _lacks_a_pause(sides: list[Side], by_epochs: bool) -> bool:
    """Whether a validation or a checkpoint that comes with epochs, or else with steps, is still to be seen again."""
    for side in sides:
        for series in side.series:
            can_be_set_off = series.by_epochs or series.stated is not None
            is_open = len(series.occasions) < 2 or not series.is_known
            if can_be_set_off == by_epochs and is_open and (series.matters(side.step_s) or not series.occasions):
                return True
    return any(side.course.unmet_conditions() for side in sides)


def _occasions(costs: Costs) -> int:
    return len(costs.openings) + sum(len(series.occasions) for series in costs.series)
