"""DistributedDataParallel without its search for unused weights, or a copy of each gradient. A number is bucket MB."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .... import places
from ....edits import VALUE
from ....hooks import Call, Feature, Hook
from ..program import Note, Program, edit

_ALL_USED = (
    "every step uses every weight, on every rank. Otherwise the training fails or hangs at the first that does not"
)


def apply(program: Program, feature: Feature, value: bool | int | None) -> Callable[[], Note]:
    changes: dict[str, Any] = {}
    place = None

    def make(call: Call) -> None:
        nonlocal place
        place, kwargs = places.caller(), call.kwargs
        if kwargs.get("find_unused_parameters"):
            changes["find_unused_parameters"] = False
        # The Trainer has no argument for this one.
        if not kwargs.get("gradient_as_bucket_view") and "transformers" not in places.frameworks_between():
            changes["gradient_as_bucket_view"] = True
        if value and value is not True and kwargs.get("bucket_cap_mb") != value:
            changes["bucket_cap_mb"] = value
        if value:
            call.kwargs = {**kwargs, **changes}

    def tell() -> Note:
        if place is None:
            return Note("the program does not use DistributedDataParallel")
        arguments = [f"{name}={setting}" for name, setting in changes.items() if name != "bucket_cap_mb"]
        arguments.append(f"bucket_cap_mb={VALUE}")
        joined, for_trainer = ", ".join(arguments), ", ".join(f"ddp_{argument}" for argument in arguments)
        of_trainer = program.by_trainer(lightning=f"strategy=DDPStrategy({joined})", transformers=for_trainer)
        note = of_trainer or edit(place, f"DistributedDataParallel(..., {joined})")
        if not changes:
            return note._replace(obstacle="DistributedDataParallel has these settings already", in_force=True)
        return note._replace(condition=_ALL_USED if "find_unused_parameters" in changes else "")

    feature.install(Hook("torch:nn.parallel.DistributedDataParallel.__init__", make))
    return tell
