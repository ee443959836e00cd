"""An edit of the user's source that would make a remedy permanent. tune/patch/ carries them out."""

from __future__ import annotations

from typing import Any, NamedTuple

VALUE = "VALUE"
"""Stands in an edit's text for the remedy's value. Where that is just `true`, the argument with it is left out."""

ARGUMENT = "argument"
"""`DataLoader(..., num_workers=VALUE)` or `set_num_threads(VALUE)`: the call on that line gets these arguments."""
FIRST_ARGUMENT = "first argument"
"""`DistributedDataParallel(module.to(device), ...)`: what follows `module` is added to the call's first argument."""
ABOVE = "above"
"""A statement to put above the one on that line."""
AROUND = "around"
"""`with ...:`, to put around the forward pass on that line and its loss."""
SWITCH_OFF = "switch off"
"""The line turns a debugging aid on, and is to do so no longer. The text is for a reader."""


class Edit(NamedTuple):
    file: str
    """Absolute. Empty if the place is unknown."""
    line: int
    text: str
    kind: str
    origin: Any = None
    """Where the argument's present value comes from, as origins.origin says."""
