"""The whole training as the findings need it: its parts, and what grows in it."""

from dataclasses import dataclass

from profsweep.capture.growth import Line


@dataclass(frozen=True)
class Part:
    count: float
    seconds: float


@dataclass(frozen=True)
class Outlook:
    steps: float
    is_length_known: bool
    """If not, `steps` are so many that what happens only once has no share."""
    parts: dict[str, Part]
    """`steps`, `startup`, and each kind of pause."""
    step_s: float
    seen_steps: int
    growth: Line | None
    growing_for: float
    """The steps after which a growth begins anew, or the training ends."""
    memory_mb: float
    memory_mb_a_step: float
    """Of the fullest node. The growth is 0 unless it is clear."""
    memory_growing_for: float
    memory_limit_mb: float | None

    @property
    def seconds(self) -> float:
        return sum(part.seconds for part in self.parts.values())

    def pct(self, part: str) -> float:
        return 100 * self.parts[part].seconds / self.seconds
