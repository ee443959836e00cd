"""Second runs of a program, which show what differs between two runs by chance. Each is made only once it is needed."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from profsweep.trials import sight
from profsweep.trials.comparison import Comparison
from profsweep.trials.side import Side
from profsweep.trials.training.account import Training
from profsweep.trials.training.judging import Sameness, judge

_FEWEST_STEPS, _LONGEST_S = 33, 30
# It may begin when the budget is as good as spent.
_STARTING_S = 900


@dataclass
class SecondRuns:
    start: Callable[[str, float, str], Side]
    """Is given the run's name, a deadline, and its kind of trial."""
    _made: dict[bool, tuple[int, Training | None]] = field(default_factory=dict)
    """With the steps that were asked for."""

    def changes_training(self, comparison: Comparison, same: Training | None = None) -> bool:
        """By what has been seen so far. No side is stopped for it."""
        has_room = not sight.lack_of_room(comparison.sides[0], copies=2)
        return has_room and self.judge(comparison, same).same is False

    def judge(self, comparison: Comparison, given: Training | None = None) -> Sameness:
        """Whether the comparison's new side trains as its base does, or as the given training."""
        assert comparison.base and comparison.new
        same = given or comparison.base.training()

        def second_run(is_varied: bool, steps: int) -> Training | None:
            if is_varied not in self._made or self._made[is_varied][0] < steps:
                _make_room(comparison)
                steps = max(steps, _FEWEST_STEPS)
                self._made[is_varied] = steps, self._run(is_varied, same, steps)
            return self._made[is_varied][1]

        return judge(comparison.new.training(), same, second_run)

    def _run(self, is_varied: bool, same: Training, steps: int) -> Training | None:
        name, kind = ("varied", "varied") if is_varied else ("repeated", "same")
        side = self.start(name, time.monotonic() + _STARTING_S, kind)
        side.follow(same.skips, steps, time.monotonic() + _LONGEST_S)
        training = side.training()
        side.stop()
        return training if training.losses or not side.error else None


def _make_room(comparison: Comparison) -> None:
    """The faster side may be needed again."""
    live = [side for side in comparison.sides if side.is_live]
    if len(live) > 1 and sight.lack_of_room(live[0], copies=2):
        live[0 if comparison.found and comparison.found.is_gain else 1].stop()
