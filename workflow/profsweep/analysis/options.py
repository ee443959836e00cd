"""What a user may choose about an analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from profsweep.errors import ProfsweepError


@dataclass(frozen=True)
class Options:
    window: str | None = None
    key_node: str | None = None
    iter_start: int | None = None
    iter_stop: int | None = None
    peaks: dict[str, dict[str, float]] | None = None

    def __post_init__(self) -> None:
        if self.window not in (None, "steps", "gpu"):
            raise ProfsweepError(f"The window is `steps` or `gpu`, not {self.window!r}.")
        for name in ("iter_start", "iter_stop"):
            value = getattr(self, name)
            if value is not None and (not isinstance(value, int) or value < 0):
                raise ProfsweepError(f"{name} is a step's number, counted from 0, not {value!r}.")
        if self.iter_stop is not None and (self.iter_start or 0) > self.iter_stop:
            raise ProfsweepError(f"iter_start ({self.iter_start}) is after iter_stop ({self.iter_stop}).")

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        return cls(**{option.name: given.get(option.name) for option in fields(cls)})
