"""Convolutions' weights in the NHWC layout, which their outputs then follow."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .... import places
from ....edits import FIRST_ARGUMENT
from ....hooks import Call, Feature, Hook
from ..program import NO_MODEL, Note, Program, edit, together


def apply(program: Program, feature: Feature, value: bool | None) -> Callable[[], Note]:
    torch, needed, spread_at = program.torch, False, places.NOWHERE

    def convert(weights: Iterable[Any]) -> None:
        nonlocal needed
        for weight in weights:
            is_plain = type(weight) is torch.nn.Parameter and weight.dim() == 4
            if is_plain and not weight.is_contiguous(memory_format=torch.channels_last):
                needed = True
                if value:
                    weight.data = weight.data.contiguous(memory_format=torch.channels_last)

    # An optimizer's state and DDP's buckets take the layout that the weights have when they are made.
    def optimize(call: Call) -> Iterator[None]:
        yield
        if value and not call.raised:
            convert(weight for group in call.args[0].param_groups for weight in group["params"])

    def spread(call: Call) -> None:
        nonlocal spread_at
        if value:
            convert(call.argument(1, "module").parameters())
        spread_at = places.NOWHERE if places.frameworks_between() - {"torch"} else places.caller()

    def has_filters(model: Any) -> bool:
        return any(isinstance(part, (torch.nn.Conv2d, torch.nn.ConvTranspose2d)) for part in model.modules())

    def change() -> Note | None:
        if not any(map(has_filters, program.models)):
            return Note("the model has no two-dimensional convolution") if program.models else NO_MODEL
        if any(weight.dim() == 5 for model in program.models for weight in model.parameters()):
            return Note("the model also has three-dimensional convolutions, at which the edit would fail")
        if any(type(weight) is not torch.nn.Parameter for model in program.models for weight in model.parameters()):
            return Note("the model's weights are no plain tensors, as under FSDP")
        convert(weight for model in program.models for weight in model.parameters())
        return None if needed else Note("the model's weights are channels-last already", in_force=True)

    def tell() -> Note:
        text = ".to(memory_format=torch.channels_last)"
        if spread_at[0]:
            return edit(spread_at, f"DistributedDataParallel(module{text}, ...)", FIRST_ARGUMENT)
        named = (name for model, name in zip(program.models, program.names) if has_filters(model))
        return together(program.above_loop(name + text) for name in named)

    feature.install(
        Hook("torch:optim.Optimizer.__init__", optimize),
        Hook("torch:nn.parallel.DistributedDataParallel.__init__", spread),
    )
    return program.after_first_step(change, tell)
