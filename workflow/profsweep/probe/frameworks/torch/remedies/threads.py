"""The threads with which each rank computes on the host."""

from __future__ import annotations

from collections.abc import Callable

from .... import places
from ....hooks import Call, Feature, Hook
from ..program import Note, Program, edit


def apply(program: Program, feature: Feature, value: int | None) -> Callable[[], Note]:
    torch, set_threads = program.torch, program.torch.set_num_threads
    own, place = 0, places.NOWHERE

    def note_place(call: Call) -> None:
        nonlocal place
        place = places.caller()

    def change() -> Note | None:
        nonlocal own
        own = torch.get_num_threads()
        if value == own:
            return Note(f"the program has {own} threads already", in_force=True, own=own)
        if value:
            set_threads(value)
        return None

    def tell() -> Note:
        if torch.get_num_threads() != (value or own):
            return Note("the program sets its threads again as it trains")
        text = f"torch.set_num_threads({value})"
        return (edit(place, text) if place[0] else program.above_loop(text))._replace(own=own)

    feature.install(Hook("torch:set_num_threads", note_place))
    return program.after_first_step(change, tell)
