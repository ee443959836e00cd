"""Products of float32 matrices on tensor cores, with ten bits of mantissa."""

from __future__ import annotations

from collections.abc import Callable

from ....hooks import Feature
from ..program import NO_GPU, Note, Program


def apply(program: Program, feature: Feature, value: bool | None) -> Callable[[], Note]:
    torch = program.torch

    def change() -> Note | None:
        if program.device.type != "cuda":
            return NO_GPU
        if program.predates_ampere:
            return Note("this GPU has no TF32")
        if program.allows_tf32:
            return Note("TF32 is allowed already", in_force=True)
        if value:
            torch.set_float32_matmul_precision("high")
        return None

    def tell() -> Note:
        of_trainer = program.by_trainer(transformers="tf32=True")
        return of_trainer or program.above_loop('torch.set_float32_matmul_precision("high")')

    return program.after_first_step(change, tell)
