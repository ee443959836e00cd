"""The forward pass under autocast to bfloat16. Weights and outputs stay in float32."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ....hooks import Call, Feature, Hook
from .. import compat
from ..program import NO_MODEL, Note, Program, edit


def apply(program: Program, feature: Feature, value: bool | None) -> Callable[[], Note]:
    torch, casts, kind = program.torch, False, ""
    tree_map = compat.TREE_MAP.get()

    def note_autocast(call: Call) -> Iterator[None]:
        nonlocal casts
        yield
        if not call.raised and compat.AUTOCAST_IS_ON.of(call.args[0]) and torch.is_grad_enabled():
            casts = True

    def widened(part: Any) -> Any:
        return part.float() if isinstance(part, torch.Tensor) and part.dtype == torch.bfloat16 else part

    def cast(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with torch.autocast(kind, torch.bfloat16):
            return tree_map(widened, function(*args, **kwargs))

    def change() -> Note | None:
        nonlocal kind
        kinds = {weight.dtype for model in program.models for weight in model.parameters()}
        if casts or kinds & {torch.bfloat16, torch.float16}:
            return Note("the program computes in 16 bits already", in_force=True)
        if torch.float32 not in kinds:
            return Note("autocast leaves the model's type of weights alone") if kinds else NO_MODEL
        if program.predates_ampere:
            return Note("this GPU has no bf16")
        kind = program.device.type
        if value:
            for entry in program.entries():
                entry.wrapper = cast
        return None

    def tell() -> Note:
        text = f'with torch.autocast("{kind}", torch.bfloat16):  # around the model; .float() its outputs'
        of_trainer = program.by_trainer(
            'precision="bf16-mixed"', "bf16=True, use_cpu=True" if kind == "cpu" else "bf16=True"
        )
        return program.entry_edits(
            lambda entry: edit(entry.place if entry.place[0] else program.loop, text), of_trainer
        )

    feature.install(Hook("torch:autocast.__init__", note_autocast))
    return program.after_first_step(change, tell)
