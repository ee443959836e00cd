"""The steps that are far slower than the rest, once what has a known cause is taken out of them."""

from typing import NamedTuple

import numpy as np

from profsweep.analysis.findings.finding import Facts
from profsweep.analysis.steps.markers import number_of
from profsweep.capture import steady
from profsweep.trace.model import Array

# Fewer steps have no usual length to hold one against.
MIN_STEPS = 4
# The share of the slow steps' excess that one explanation must cover.
MOSTLY = 0.75
# Work recurs if it was seen so often, at gaps that differ by no more than this share.
_OCCASIONS, _EVEN = 3, 0.1


class SlowSteps(NamedTuple):
    numbers: Array
    """As in the table of steps."""
    times: Array
    whole_ms: float
    usual: float
    slow: Array
    """A flag for each step."""

    @property
    def excess(self) -> float:
        return float((self.times[self.slow] - self.usual).sum())

    @property
    def pct(self) -> float:
        return 100 * self.excess / self.whole_ms if self.excess else 0.0

    def recurring(self) -> tuple["SlowSteps", float] | None:
        """Those of the longest that come at even gaps, and the gap. None unless they hold most of the excess."""
        if self.slow.sum() < _OCCASIONS:
            return None
        losses = np.sort(self.times[self.slow] - self.usual)
        # Half of all the excess is in steps that lose at least this much.
        typical = losses[np.searchsorted(np.cumsum(losses), losses.sum() / 2)]
        longest = self._replace(slow=self.slow & (self.times - self.usual > typical / 2))
        places = np.flatnonzero(longest.slow)
        if len(places) < _OCCASIONS or longest.excess < MOSTLY * self.excess:
            return None
        gaps = np.diff(places)
        gap = float(np.median(gaps))
        is_even = np.mean(np.abs(gaps - gap) <= _EVEN * gap) >= MOSTLY
        return (longest, gap) if gap > 1 and is_even and len(places) * gap >= MOSTLY * len(self.times) else None


def slow_steps(facts: Facts) -> SlowSteps | None:
    """Without their garbage collections, and without compilations that recur."""
    steps = facts.rows("steps", selected=True)
    if len(steps) < MIN_STEPS:
        return None
    times = steps["step_ms"].to_numpy(float)
    whole_ms, (usual, _) = float(times.sum()), steady.usual_and_slow(times.tolist())
    times = np.maximum(times - collecting_ms(facts)[0], np.minimum(times, usual))
    if recompiled := recompiling_steps(facts):
        times[[step in recompiled for step in counts_of(facts)]] = usual
    usual, limit = steady.usual_and_slow(times.tolist())
    return SlowSteps(steps["step"].to_numpy(), times, whole_ms, usual, times > limit)


def are_waits_for_data(facts: Facts, found: SlowSteps) -> bool:
    steps = facts.rows("steps", selected=True)
    if "data_wait_ms" not in steps or found.slow.all():
        return False
    waits = steps["data_wait_ms"].to_numpy(float)
    return bool((waits[found.slow] - np.median(waits[~found.slow])).sum() > MOSTLY * found.excess)


def periodic_steps(facts: Facts) -> tuple[SlowSteps, float] | None:
    found = slow_steps(facts)
    recurring = found.recurring() if found else None
    return None if recurring is None or are_waits_for_data(facts, recurring[0]) else recurring


def counts_of(facts: Facts) -> list[int | None]:
    """The probe's number for each selected step."""
    steps = facts.rows("steps", selected=True)
    return [number_of(marker) for marker in steps["marker"]] if "marker" in steps else [None] * len(steps)


def collecting_ms(facts: Facts) -> tuple[Array, Array]:
    """In each selected step: all garbage collections, and the full ones. Ranks wait for the one that collects."""
    longest: dict[int | None, tuple[int, int]] = {}
    for record in facts.analysis.records.values():
        for step, every, full in record.collections or ():
            longest[step] = max(longest.get(step, (0, 0)), (every, full))
    every_ms, full_ms = np.array([longest.get(step, (0, 0)) for step in counts_of(facts)], float).reshape(-1, 2).T / 1e6
    return every_ms, full_ms


def recompiling_steps(facts: Facts) -> dict[int, float]:
    """The seconds that each lost. Empty if they are as few as any program has while its shapes become dynamic."""
    usual_s = facts.figure("step_ms") / 1000
    again, selected = dict(facts.probe.compiling_steps[1:]), counts_of(facts)
    if sum(step in again for step in selected) > len(selected) / 2:
        usual_s = 0  # the usual step compiles too
    losses = {step: seconds - usual_s for step, seconds in again.items() if seconds > 1.5 * usual_s}
    return losses if len(losses) >= _OCCASIONS else {}
