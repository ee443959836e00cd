"""What the steps after the window showed, in which the probe turned suspect settings off by turns."""

from statistics import median
from typing import NamedTuple

from profsweep.analysis.findings.finding import Facts
from profsweep.wording import milliseconds

# So few steps differ by less than this through chance alone.
NOTABLE_PCT = 10.0
_FEWEST_TURNS = 2


class Trial(NamedTuple):
    with_ms: float
    without_ms: float

    @property
    def saving_pct(self) -> float:
        return 100 * (1 - self.without_ms / self.with_ms)

    def __str__(self) -> str:
        return f"a step took {milliseconds(self.without_ms)}, against {milliseconds(self.with_ms)}"


def trial(facts: Facts, side: str) -> Trial | None:
    sides = [facts.probe.tried_without.get(one, []) for one in ("", side)]
    return Trial(*(1000 * median(turns) for turns in sides)) if min(map(len, sides)) >= _FEWEST_TURNS else None
