"""cuDNN times its algorithms for each shape of convolution, and keeps the fastest."""

from __future__ import annotations

from collections.abc import Callable

from ..imports import before
from ..program import NO_GPU, Note, Program


def apply(program: Program, value: bool | None) -> Callable[[], Note]:
    torch, cudnn, changed = program.torch, program.torch.backends.cudnn, False

    def change(_: object) -> None:
        nonlocal changed
        if value and not (cudnn.benchmark or cudnn.deterministic):
            changed = cudnn.benchmark = True

    def tell() -> Note:
        if not program.on_gpu:
            return NO_GPU
        if not program.has(torch.nn.modules.conv._ConvNd):
            return Note("the model has no convolution")
        if cudnn.benchmark and not changed:
            return Note("cudnn.benchmark is on already", in_force=True)
        if cudnn.deterministic:
            return Note("the program asks for deterministic algorithms")
        if value and not cudnn.benchmark:
            return Note("the program turns cudnn.benchmark off")
        of_trainer = program.by_trainer(lightning="benchmark=True")
        return of_trainer or program.above_loop("torch.backends.cudnn.benchmark = True")

    # cuDNN keeps the algorithm that it first chose for a shape, so the end of the first step would be too late.
    before(torch.optim.Optimizer, "__init__", change)
    return tell
