"""The forward pass under autocast to bfloat16. The weights stay in float32."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from .... import places
from ....edits import AROUND
from ....hooks import Call, Feature, Hook
from .. import compat
from ..program import NO_MODEL, Note, Program, edit, together


def apply(program: Program, feature: Feature, value: bool | None) -> Callable[[], Note]:
    torch, casts, kind = program.torch, False, ""
    tree_map = compat.TREE_MAP.get()

    def note_autocast(call: Call) -> Iterator[None]:
        nonlocal casts
        yield
        if not call.raised and compat.AUTOCAST_IS_ON.of(call.args[0]) and torch.is_grad_enabled():
            casts = casts or call.argument(2, "dtype") != torch.float32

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
        if program.on_gpu and program.has(torch.nn.DataParallel, torch.nn.RNNBase):
            return Note("DataParallel and cuDNN's recurrent layers would compute in float16")
        kind = program.device.type
        if value:
            for entry in program.entries():
                entry.wrapper = cast
        return None

    def tell() -> Note:
        of_trainer = program.by_trainer(
            'precision="bf16-mixed"', "bf16=True, use_cpu=True" if kind == "cpu" else "bf16=True"
        )
        text = f'with torch.autocast("{kind}", dtype=torch.bfloat16):'
        calls = (edit(place, text, AROUND) for place in program.called_at.values() or [places.NOWHERE])
        return program.unused_entries() or of_trainer or together(calls)

    feature.install(Hook("torch:autocast.__init__", note_autocast))
    return program.after_first_step(change, tell)
