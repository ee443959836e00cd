"""Figures with what is not known of them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Amount:
    usual: float = 0
    low: float = 0
    high: float = 0
    """What it comes to if all that could not be seen is as good as it can be, and as bad."""
    error: float = 0
    """Half the width of the 95% interval that chance gives it besides."""

    @classmethod
    def of(cls, value: float, relative_error: float = 0) -> Self:
        return cls(value, value, value, abs(value) * relative_error)

    def times(self, factor: float) -> "Amount":
        return Amount(factor * self.usual, factor * self.low, factor * self.high, factor * self.error)

    def interval(self, shared_error: float) -> tuple[float, float]:
        """`shared_error` is a share of the whole, such as that by which one node is faster than another."""
        factor = 1 + math.hypot(self.error / self.usual, shared_error)
        return self.low / factor, self.high * factor


def added(amounts: Iterable[Amount]) -> Amount:
    """Their errors are independent."""
    parts = list(amounts)
    return Amount(
        sum(part.usual for part in parts),
        sum(part.low for part in parts),
        sum(part.high for part in parts),
        math.hypot(*(part.error for part in parts)),
    )
