"""The threads with which each rank computes on the host."""

from __future__ import annotations

from collections.abc import Callable

from ....edits import VALUE
from ....hooks import Feature
from ....origins import origin
from ..program import Note, Program, edit


def apply(program: Program, feature: Feature, value: int | None) -> Callable[[], Note]:
    torch, threads, own = program.torch, program.threads, 0

    def change() -> Note | None:
        nonlocal own
        own = torch.get_num_threads()
        if value == own:
            return Note(f"the program has {own} threads already", in_force=True, own=own)
        if value:
            threads.set(value)
        return None

    def tell() -> Note:
        if torch.get_num_threads() != (value or own):
            return Note("the program sets its threads again as it trains")
        text, spot = f"torch.set_num_threads({VALUE})", threads.spot
        if not spot[0]:
            return program.above_loop(text)._replace(own=own)
        return edit(spot[:2], text, found=origin(program.probe, spot, "threads", own))._replace(own=own)

    threads.feature.when_lost.append(feature.lose)
    return program.after_first_step(change, tell)
