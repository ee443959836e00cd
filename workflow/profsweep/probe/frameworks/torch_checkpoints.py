"""The functions of PyTorch and its libraries that write checkpoints. Lightning's are known by their ending."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..checkpoints import Checkpoints
from ..imports import after_import, around, before
from ..session import Session

# Module, class, function, and the place and name of the argument that is a file or a folder.
_WRITERS = (
    ("torch", "", "save", 1, "f"),
    ("torch.jit._script", "ScriptModule", "save", 1, "f"),
    ("torch.jit._script", "RecursiveScriptModule", "save", 1, "f"),
    ("safetensors.torch", "", "save_file", 1, "filename"),
    ("torch.distributed.checkpoint.filesystem", "FileSystemWriter", "__init__", 1, "path"),
    ("transformers.modeling_utils", "PreTrainedModel", "save_pretrained", 1, "save_directory"),
    ("transformers.trainer_callback", "TrainerState", "save_to_json", 1, "json_path"),
    ("accelerate.accelerator", "Accelerator", "save_state", 1, "output_dir"),
)
_FOLDERS = ("path", "save_directory", "output_dir")
_READERS = (
    ("torch", "", "load", 0, "f"),
    ("torch.jit", "", "load", 0, "f"),
    ("safetensors.torch", "", "load_file", 0, "filename"),
    ("accelerate.accelerator", "Accelerator", "load_state", 1, "input_dir"),
)


def install(session: Session, torch: Any, is_data: Callable[[], bool]) -> None:
    checkpoints = Checkpoints(is_data)

    def wrap(module: str, owner: str, function: str, wrapper: Callable[..., Any]) -> None:
        after_import(module, lambda found: around(getattr(found, owner, None) if owner else found, function, wrapper))

    for module, owner, function, place, name in _WRITERS:
        wrap(module, owner, function, checkpoints.saving(place, name, name in _FOLDERS))
    for module, owner, function, place, name in _READERS:
        wrap(module, owner, function, checkpoints.loading(place, name))
    before(torch.optim.Optimizer, "__init__", lambda _: checkpoints.begin_training())
    session.at_first_step.append(checkpoints.begin_training)

    def save_model(original: Any, trainer: Any, /, output_dir: Any = None, *args: Any, **kwargs: Any) -> Any:
        return original(trainer, checkpoints.divert(output_dir or trainer.args.output_dir), *args, **kwargs)

    # The Trainer makes its numbered folders below this one, and deletes the oldest that it finds there.
    wrap(
        "transformers.trainer",
        "Trainer",
        "_get_output_dir",
        lambda original, *a, **k: checkpoints.divert(original(*a, **k)),
    )
    wrap("transformers.trainer", "Trainer", "save_model", save_model)
