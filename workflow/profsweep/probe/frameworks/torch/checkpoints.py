"""The functions of PyTorch and its libraries that write checkpoints. Lightning's are known by their ending."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ...checkpoints import Checkpoints
from ...hooks import TRACED, Call, Hook
from ...imports import after_import
from ...parts import Probe

# Each function, and the place and name of its argument that is a file or a folder.
_WRITE_FILE = (
    ("torch:save", 1, "f"),
    ("torch:jit.ScriptModule.save", 1, "f"),
    ("torch:jit.RecursiveScriptModule.save", 1, "f"),
    ("safetensors.torch:save_file", 1, "filename"),
    ("transformers.trainer_callback:TrainerState.save_to_json", 1, "json_path"),
)
_WRITE_FOLDER = (
    ("torch.distributed.checkpoint.filesystem:FileSystemWriter.__init__", 1, "path"),
    ("transformers.modeling_utils:PreTrainedModel.save_pretrained", 1, "save_directory"),
    ("accelerate.accelerator:Accelerator.save_state", 1, "output_dir"),
)
_READ = (
    ("torch:load", 0, "f"),
    ("torch:jit.load", 0, "f"),
    ("safetensors.torch:load_file", 0, "filename"),
    ("accelerate.accelerator:Accelerator.load_state", 1, "input_dir"),
)


def divert(probe: Probe, is_data: Callable[[], bool]) -> None:
    checkpoints = Checkpoints(probe, is_data)

    def guard(target: str, wrapper: Callable[..., Any]) -> None:
        after_import(target.partition(":")[0], lambda _: checkpoints.guard(target, wrapper))

    for target, place, name in _WRITE_FILE:
        guard(target, checkpoints.saving(place, name, is_folder=False))
    for target, place, name in _WRITE_FOLDER:
        guard(target, checkpoints.saving(place, name, is_folder=True))
    for target, place, name in _READ:
        guard(target, checkpoints.loading(place, name))
    guard("transformers.trainer:Trainer.save_model", partial(_save_model, checkpoints))
    guard("transformers.trainer_callback:CallbackHandler.on_train_begin", partial(_begin_training, checkpoints))

    def begin_training(call: Call) -> None:
        checkpoints.begin_training()

    checkpoints.feature.install(Hook("torch:optim.Optimizer.__init__", begin_training, TRACED))
    probe.events.first_step_ended.listen(checkpoints.begin_training)


def _save_model(
    checkpoints: Checkpoints, save: Any, trainer: Any, /, output_dir: Any = None, *args: Any, **kwargs: Any
) -> Any:
    return save(trainer, checkpoints.divert(output_dir or trainer.args.output_dir), *args, **kwargs)


def _begin_training(checkpoints: Checkpoints, tell: Any, handler: Any, /, args: Any, *rest: Any, **kwargs: Any) -> Any:
    """The Trainer makes its numbered folders in `output_dir`, and deletes the oldest there. It has resumed by now."""
    args.output_dir = checkpoints.divert(args.output_dir)
    return tell(handler, args, *rest, **kwargs)
