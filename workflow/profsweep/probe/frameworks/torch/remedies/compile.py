"""torch.compile on the model's forward pass. The value is true, or a mode."""

from __future__ import annotations

from collections.abc import Callable

from ....edits import VALUE
from ....hooks import Feature
from ..program import NO_MODEL, Note, Program, together


def apply(program: Program, feature: Feature, value: bool | str | None) -> Callable[[], Note]:
    mode = value if isinstance(value, str) and value != "default" else None

    def change() -> Note | None:
        if program.probe.link.facts.get("compiles"):
            return Note("the program compiles already", in_force=True)
        if not hasattr(program.torch, "compile"):
            return Note("PyTorch has torch.compile only since 2.0")
        if not program.models:
            return NO_MODEL
        if program.has(program.torch.nn.DataParallel, program.torch.jit.ScriptModule):
            return Note("DataParallel and TorchScript cannot be compiled")
        if value:
            for entry in program.entries():
                entry.function = program.torch.compile(entry.function, mode=mode)
        return None

    def of_model(name: str) -> Note:
        """Neither edit changes the names in a checkpoint. Lightning unwraps the model, and never calls it."""
        if program.trainer == "lightning":
            return program.above_loop(f"{name} = torch.compile({name}, mode={VALUE})")
        return program.above_loop(f"{name}.compile(mode={VALUE})")

    def tell() -> Note:
        argument = f"torch_compile=True, torch_compile_mode={VALUE}"
        if program.on_gpu and not program.allows_tf32:  # the Trainer would allow it along with compiling
            argument += ", tf32=False"
        of_trainer = program.by_trainer(transformers=argument)
        return program.unused_entries() or of_trainer or together(map(of_model, program.names))

    return program.after_first_step(change, tell)
