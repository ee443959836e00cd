"""One kernel for the whole update, where PyTorch's optimizer has one."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Callable
from typing import Any

from .... import places
from ....hooks import Call, Feature, Hook
from ..program import Note, Program, edit, together


def apply(program: Program, feature: Feature, value: bool | None) -> Callable[[], Note]:
    kinds = [kind for kind in vars(program.torch.optim).values() if isinstance(kind, type)]
    kinds = [kind for kind in kinds if "fused" in inspect.signature(kind).parameters]
    made: weakref.WeakKeyDictionary[Any, tuple[places.Place, bool, bool]] = weakref.WeakKeyDictionary()

    def make(call: Call) -> None:
        optimizer = call.args[0]
        # AdamW's constructor calls Adam's.
        if type(optimizer) in kinds and optimizer not in made:
            by_trainer = "transformers" in places.frameworks_between()
            made[optimizer] = places.caller(), bool(call.kwargs.get("fused")), by_trainer
            if value:
                call.kwargs = {**call.kwargs, "fused": True, "foreach": None}

    def tell() -> Note:
        unfused = {optimizer: about for optimizer, about in made.items() if not about[1]}
        if not unfused:
            return Note("the optimizer is fused already", True) if made else Note("PyTorch cannot fuse this optimizer")
        if value and not all(group.get("fused") for optimizer in unfused for group in optimizer.param_groups):
            return Note("the optimizer takes its settings from a checkpoint")
        if any(by_trainer for _, _, by_trainer in unfused.values()):
            is_adamw = all(type(optimizer).__name__ == "AdamW" for optimizer in unfused)
            of_trainer = program.by_trainer(transformers='optim="adamw_torch_fused"' if is_adamw else "")
            return of_trainer or Note("the Trainer has no fused form of this optimizer")
        return together(edit(about[0], f"{type(one).__name__}(..., fused=True)") for one, about in unfused.items())

    feature.install(*(Hook((kind, "__init__"), make) for kind in kinds))
    return program.after_first_step(tell, Note)  # a program that has ended has no optimizer left
