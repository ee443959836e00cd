"""What the search asks to be compared, and what it learns."""

from dataclasses import dataclass, field
from typing import Protocol

from profsweep.trials.gain import Gain
from profsweep.trials.sight import Sight
from profsweep.trials.training.account import Training
from profsweep.trials.training.judging import Sameness

Value = bool | int | str


@dataclass(frozen=True)
class Setting:
    point: int = 0
    """Its place in the user's sweep."""
    remedies: dict[str, Value] = field(default_factory=dict)


@dataclass
class Outcome:
    seconds: float = 0
    """All that it took of the budget."""
    error: str = ""
    run: str = ""
    sight: Sight | None = None
    rival: Sight | None = None
    gain: Gain | None = None
    """Over the rival. None if no step of the two could be timed."""
    sameness: Sameness | None = None
    ran_out_of_time: bool = False
    was_compiling: bool = False
    in_turn_because: str = ""
    """Why whole runs alternated, if so."""
    unwritten: str = ""
    """Why no edit could be written, if so. The probe has then applied the remedies."""
    resumed: bool | None = None
    unseen: list[str] = field(default_factory=list)
    """The kinds of pause that the gain leaves out, though the program seems to have them."""
    savings_pct: dict[str, float] = field(default_factory=dict)
    """By finding."""
    training: Training | None = None
    """Only where later trials are held against it."""


class Trials(Protocol):
    """Each may take `limit_s`."""

    def look(self, limit_s: float) -> Outcome:
        """At the unchanged program."""

    def profile(self, limit_s: float) -> Outcome:
        """The unchanged program under a tracer."""

    def compare(self, name: str, best: Setting, tried: Setting, limit_s: float) -> Outcome: ...

    def keep(self, setting: Setting, outcome: Outcome) -> None:
        """It is the best from now on."""

    def prove(self, setting: Setting, limit_s: float) -> Outcome: ...
