"""cuDNN times its algorithms for each shape of convolution, and keeps the fastest."""

from __future__ import annotations

from collections.abc import Callable

from ....hooks import Call, Feature, Hook
from ..program import NO_GPU, Note, Program

_CONVOLUTIONS = ("Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d")


def apply(program: Program, feature: Feature, value: bool | None) -> Callable[[], Note]:
    torch, cudnn, changed = program.torch, program.torch.backends.cudnn, False

    def change(call: Call) -> None:
        nonlocal changed
        if value and not (cudnn.benchmark or cudnn.deterministic):
            changed = cudnn.benchmark = True

    def tell() -> Note:
        if not program.on_gpu:
            return NO_GPU
        if not program.has(*(getattr(torch.nn, kind) for kind in _CONVOLUTIONS)):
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
    feature.install(Hook("torch:optim.Optimizer.__init__", change))
    return tell
