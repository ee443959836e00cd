"""torch.compile on the model's forward pass. The value is true, or a mode."""

from __future__ import annotations

from collections.abc import Callable

from ....hooks import Feature
from ..program import NO_MODEL, Entry, Note, Program


def apply(program: Program, feature: Feature, value: bool | str | None) -> Callable[[], Note]:
    mode = value if isinstance(value, str) and value != "default" else None

    def change() -> Note | None:
        if program.probe.link.facts.get("compiled"):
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

    def of_entry(entry: Entry) -> Note:
        name, options = entry.name.text, [f'mode="{mode}"'] if mode else []
        # Module.compile changes only calls of the module, and Lightning makes none.
        if entry.name.is_only or program.trainer == "lightning":
            return program.above_loop(f"{name} = torch.compile({', '.join([name, *options])})")
        if type(entry.model).__module__.startswith("torch.nn"):  # and it compiles nothing of PyTorch's own classes
            return program.above_loop(f"{name}.forward = torch.compile({', '.join([f'{name}.forward', *options])})")
        return program.above_loop(f"{name}.compile({''.join(options)})")

    def tell() -> Note:
        argument = f'torch_compile_mode="{mode}"' if mode else "torch_compile=True"
        if program.on_gpu and not program.allows_tf32:  # the Trainer would allow it along with compiling
            argument += ", tf32=False"
        return program.entry_edits(of_entry, program.by_trainer(transformers=argument))

    return program.after_first_step(change, tell)
