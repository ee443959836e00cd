"""One kernel for the whole update, where PyTorch's optimizer has one."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Callable
from typing import Any

from .. import places
from ..imports import around
from ..program import Note, Program, edit, together


def apply(program: Program, value: bool | None) -> Callable[[], Note]:
    kinds = [kind for kind in vars(program.torch.optim).values() if isinstance(kind, type)]
    kinds = [kind for kind in kinds if "fused" in inspect.signature(kind).parameters]
    made: weakref.WeakKeyDictionary[Any, tuple[places.Place, bool, bool]] = weakref.WeakKeyDictionary()

    def make(original: Any, optimizer: Any, /, *args: Any, **kwargs: Any) -> None:
        # AdamW's constructor calls Adam's.
        if type(optimizer) in kinds and optimizer not in made:
            made[optimizer] = places.caller(), bool(kwargs.get("fused")), "transformers" in places.frameworks_between()
            kwargs.update({"fused": True, "foreach": None} if value else {})
        original(optimizer, *args, **kwargs)

    def tell() -> Note:
        unfused = {optimizer: about for optimizer, about in made.items() if not about[1]}
        if not unfused:
            return Note("the optimizer is fused already", True) if made else Note("PyTorch cannot fuse this optimizer")
        if value and not all(group.get("fused") for optimizer in unfused for group in optimizer.param_groups):
            return Note("the optimizer takes its settings from a checkpoint")
        if any(by_trainer for _, _, by_trainer in unfused.values()):
            is_adamw = all(type(optimizer).__name__ == "AdamW" for optimizer in unfused)
            of_trainer = program.by_trainer(transformers='optim="adamw_torch_fused"' * is_adamw)
            return of_trainer or Note("the Trainer has no fused form of this optimizer")
        return together(edit(about[0], f"{type(one).__name__}(..., fused=True)") for one, about in unfused.items())

    for kind in kinds:
        around(kind, "__init__", make)
    return program.after_first_step(tell, Note)  # a program that has ended has no optimizer left
