"""Python's garbage collector leaves alone all that the program has made before it trains."""

from __future__ import annotations

import gc
from collections.abc import Callable

from ....hooks import Feature
from ..program import Note, Program


def apply(program: Program, feature: Feature, value: bool | None) -> Callable[[], Note]:
    def change() -> Note | None:
        if not gc.isenabled():
            return Note("the program has turned the garbage collector off", in_force=True)
        if value:
            gc.freeze()
        return None

    return program.after_first_step(change, lambda: program.above_loop("gc.freeze()"))
