"""The steps between a tracer's start and its automatic window. Pure functions of the steps.

The start can take seconds, in which a slow loader fills its queue. Steps that live on that queue wait for no data.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from profsweep.capture import steady
from profsweep.capture.steady import Loader, Step
from profsweep.probe.job import LONGEST_RUN_UP
from profsweep.probe.protocol import Notice, notice

_LONGEST_S = 60
# A loader that is waited for less than this share of the time cannot flatter a window by more.
_STARVED = 0.05
# Only rank 0's waits are known. Another rank's loader is taken to be waited for this much.
_OF_ANOTHER_RANK = 0.5


class Pace(NamedTuple):
    step_s: float
    waiting: float
    """The share of the time that goes to waiting for the loader."""


def pace_before(steps: Sequence[Step], loader: Loader) -> Pace:
    """Of the later half of the steps so far, in whole rounds of the workers."""
    round_ = steady.round_of_workers(steps, loader)
    count = max(len(steps) // 2 // round_, 1) * round_
    return _pace(steps[-count - 1 :])


def length(steps: Sequence[Step], loader: Loader, is_alone: bool, spare_s: float) -> int:
    """`steps` are those before the tracer's start."""
    each, (step_s, waiting) = steady.batches_per_step(steps), pace_before(steps, loader)
    if not (loader.most_queued and each) or (is_alone and waiting < _STARVED):
        return 1
    # Each step takes a batch, and the workers replace all but the share `waiting` of it. Then one round is still short.
    draining = waiting if waiting >= _STARVED else _OF_ANOTHER_RANK
    batches = max(loader.most_queued, (loader.most_queued - loader.workers) / draining) + loader.workers
    affordable = int(min(spare_s, _LONGEST_S) / step_s)
    return max(min(math.ceil(batches / each) + 1, LONGEST_RUN_UP, affordable), 1)


def doubt(before: Pace, steps: Sequence[Step], first: int, last: int) -> Notice | None:
    """A run-up that was too short shows in a window that has lost most of the wait, and is faster for it."""
    within = [step for step in steps if first - 1 <= step.number <= last]
    if len(within) < 2 or before.waiting < _STARVED:
        return None
    window = _pace(within)
    is_flattered = window.waiting < before.waiting / 2 and window.step_s < (1 - _STARVED) * before.step_s
    return notice("living_on_queue") if is_flattered else None


def _pace(steps: Sequence[Step]) -> Pace:
    """Of all but the first, from which the waits are counted."""
    times = steady.times_of(steps[1:])
    return Pace(sum(times) / len(times), (steps[-1].waited_s - steps[0].waited_s) / sum(times))
