"""A few numbers of a tensor, kept until a trial gives its account. Nothing here waits for a device before then."""

from __future__ import annotations

import math
import sys
from typing import Any


def thinned(tensor: Any, most: int) -> Any:
    """A copy of about so many of its numbers."""
    layout = sys.modules["torch"].contiguous_format
    return tensor.detach().reshape(-1)[:: tensor.numel() // most | 1].clone(memory_format=layout)


def kept(tensor: Any) -> Any:
    """On the host, a small tensor would lie among a step's large ones, and keep malloc from using their room again."""
    return tensor.tolist() if tensor.device.type == "cpu" else tensor


def numbers(held: Any) -> Any:
    """Of what `kept` has given."""
    return held.tolist() if hasattr(held, "tolist") else held


def finite(number: float, digits: int = 9) -> float | None:
    """For JSON."""
    return float(f"{number:.{digits}g}") if math.isfinite(number) else None
