"""Takes one or two live sides through the parts of a training: warm-up, epochs' ends and timed turns."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

from profsweep.probe.protocol import FINISHED, Ahead, Turn
from profsweep.trials.gain import Pair
from profsweep.trials.side import Side

TURN_S = 0.5
# The first steps are those whose losses and weights are compared: so many, or as many as this time has room for.
_FIRST_STEPS, _FIRST_S, _FEWEST_FIRST = 48, 3, 20
# An epoch that ends within this time is not cut short.
_SOON_S = 1.5
# An epoch has ended within so many steps of its cut, or the program does not read its loader again.
_STEPS_TO_END = 200
# A step this long is not disturbed by the wait before it.
_LONG_STEP_S = 1


@dataclass
class Tour:
    """What has been learnt of a program holds for its next runs too, so that they all make the same steps."""

    first_steps: int = 0
    last_batches: int = 1
    """Of an epoch that is cut. With at least one, a replayed epoch still draws its order as it begins."""
    most_ends: float = math.inf
    most_steps: float = math.inf
    """After these the program has ended by itself."""

    def warm_up(self, sides: Sequence[Side], deadline: float) -> None:
        for side in sides:
            side.settle(deadline)
            side.is_warm = True
        if all(side.is_live for side in sides):
            usual = max(min(_FIRST_STEPS, _FIRST_S / max(side.step_s for side in sides)), _FEWEST_FIRST)
            self.first_steps = max(self.first_steps or int(usual), *(side.count for side in sides))
            for side in sides:  # the second of two leaves its samples cached, for both to replay
                side.give(Turn(until=int(min(self.first_steps, self.most_steps / 2)), releases=int(side is sides[0])))

    def can_end_epoch(self, sides: Sequence[Side]) -> bool:
        """Or have the trainer validate and save."""
        ends = max(len(side.skips) for side in sides)
        has_events = all(side.course.trainer and side.course.trainer.intervals for side in sides)
        return ends < self.most_ends and _may_skip(sides) and (_may_cut(sides) or has_events)

    def end_epoch(self, sides: Sequence[Side]) -> None:
        """The sides are at the same step. Each ends its epoch after as many more batches, so they stay alike."""
        count, epochs = sides[0].count, [len(side.course.epochs) for side in sides]
        self.last_batches = max(self.last_batches, *(2 * side.feed.workers for side in sides))
        left = max(side.course.epochs[-1].step + side.epochs.length - count for side in sides)
        cuts = _may_cut(sides) and left * max(side.step_s for side in sides) > _SOON_S
        if cuts:
            left = 1 + max(self.last_batches / (side.feed.batches_per_step or 1) for side in sides)
        elif not _may_cut(sides):
            left = 1
        has_trainer = all(side.course.trainer for side in sides)
        is_first = not any(ahead.ends_epoch for ahead in sides[0].skips)
        ahead = Ahead(count + 1, int(cuts), int(cuts and is_first), int(has_trainer), 0, self.last_batches * cuts)
        until = count + math.ceil(left) + max(side.epochs.opening for side in sides) + 2
        for place, side in enumerate(random.sample(sides, len(sides)), 1):
            side.give(Turn(until=until, accounts=1, releases=int(place < len(sides) and not ahead.replays)), ahead)
        # A program may read ahead of its steps.
        while cuts and all(side.is_live for side in sides):
            if all(len(side.epochs.openings()) >= before for side, before in zip(sides, epochs, strict=True)):
                return
            if (until := until + 8) > count + left + _STEPS_TO_END:
                self.most_ends = 0
                return
            for side in sides:
                side.give(Turn(until=until))

    def learn_from(self, side: Side) -> None:
        """If the program has finished, its next run is spared what ended it."""
        if side.turns.left_off != FINISHED:
            return
        cuts = [ahead.step for ahead in side.skips if ahead.ends_epoch]
        if cuts and side.course.epochs[-1].step < cuts[-1]:
            self.most_ends = len(side.skips) - 1
        elif not cuts:
            self.most_steps = side.count


def take_turns(base: Side, new: Side, in_step: bool) -> Pair | None:
    """One each, in a random order. The second finds none of the first's data in the page cache."""
    lead_in, steps = turn_length([base, new], TURN_S)
    order = random.sample([base, new], 2)
    # Samples that have been read before are as cached as they will be in a real training.
    is_new = any(side.reading(side.count) == "first" for side in order)
    timed = {side: side.time(lead_in, steps, is_new and (side is order[0] or not in_step)) for side in order}
    before, after = timed[base], timed[new]
    return Pair(before, after) if before and after else None


def turn_length(sides: Sequence[Side], seconds: float) -> tuple[int, int]:
    """The steps that are not timed, and those that are.

    A worker's read may have ended while it was stopped, so a turn is timed from its second round of batches. Its length
    varies, so that no slow step that recurs is always left out.
    """
    step_s, round_ = sum(side.step_s for side in sides) / len(sides), max(side.round for side in sides)
    is_alone = all((side.turns.record.get("world") or 1) == 1 for side in sides)
    lead_in = 0 if step_s > _LONG_STEP_S and round_ == 1 and is_alone else round_
    return lead_in, round_ * max(round(random.uniform(0.7, 1.3) * seconds / step_s / round_), 1)


def _may_skip(sides: Sequence[Side]) -> bool:
    return all(side.turns.record.get("skips_ahead") for side in sides)


def _may_cut(sides: Sequence[Side]) -> bool:
    return all(side.epochs.length and not side.is_in_last_epoch for side in sides)
