"""Debugging aids that were left on: anomaly detection, variables that make every launch wait, and tracemalloc."""

from __future__ import annotations

import os
import tracemalloc
from collections.abc import Callable

from .... import places
from ....edits import SWITCH_OFF
from ....hooks import Feature
from ..debugging import ANOMALIES
from ..program import Note, Program, edit, together


def apply(program: Program, feature: Feature, value: bool | None) -> Callable[[], Note]:
    torch, aids = program.torch, program.aids
    edits: list[Note] = []

    def stop_tracing() -> None:
        if tracemalloc.is_tracing():
            edits.append(edit(places.NOWHERE, "do not start tracemalloc", SWITCH_OFF))
            if value:
                tracemalloc.stop()

    def edit_for(name: str, spot: places.Spot) -> Note:
        if name != ANOMALIES:
            return edit(spot[:2], f"do not set {name}", SWITCH_OFF)
        of_trainer = program.by_trainer(lightning="detect_anomaly=False") if aids.are_by_lightning else None
        return of_trainer or edit(spot[:2], "turn anomaly detection off", SWITCH_OFF)

    def tell() -> Note:
        every = [*(edit_for(name, spot) for name, spot in aids.found.items()), *edits]
        return together(every) if every else Note("no debugging aid is on", in_force=True)

    aids.feature.when_lost.append(feature.lose)
    aids.are_held_off = bool(value)
    for name in aids.found if value else ():
        del os.environ[name]
        if torch.distributed.is_available():  # it has read its variable by now
            torch.distributed.set_debug_level_from_env()
    return program.after_first_step(stop_tracing, tell)
