"""The functions of PyTorch and its libraries that write checkpoints. Lightning's are known by their ending."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Tuple, Union

from ...checkpoints import Checkpoints, wrapping
from ...hooks import TRACED, Call, Hook
from ...imports import after_import
from ...names import Name
from ...parts import Probe
from ..transformers.compat import OUTPUT_FOLDER
from . import compat

_Functions = Tuple[Tuple[Union[str, Name], int, str], ...]
# Each function, and the place and name of its argument that is a file or a folder.
_WRITE_FILE: _Functions = (
    ("torch:save", 1, "f"),
    (compat.SAVE_SCRIPT, 1, "f"),
    (compat.SAVE_RECURSIVE_SCRIPT, 1, "f"),
    ("safetensors.torch:save_file", 1, "filename"),
    ("transformers.trainer_callback:TrainerState.save_to_json", 1, "json_path"),
)
_WRITE_FOLDER = (
    ("torch.distributed.checkpoint.filesystem:FileSystemWriter.__init__", 1, "path"),
    ("transformers.modeling_utils:PreTrainedModel.save_pretrained", 1, "save_directory"),
    ("accelerate.accelerator:Accelerator.save_state", 1, "output_dir"),
)
_READ: _Functions = (
    ("torch:load", 0, "f"),
    (compat.LOAD_SCRIPT, 0, "f"),
    ("safetensors.torch:load_file", 0, "filename"),
    ("accelerate.accelerator:Accelerator.load_state", 1, "input_dir"),
)


def divert(probe: Probe, is_data: Callable[[], bool]) -> None:
    checkpoints = Checkpoints(probe, is_data)

    def guard(target: str | Name, wrapper: Callable[..., Any]) -> None:
        """Each stands alone. A function that a library no longer has is not one that the program can call."""

        def install(module: object) -> None:
            feature = probe.hooks.feature("library_diversion")
            feature.install(wrapping(target, wrapper))
            feature.when_lost.append(checkpoints.stop_program)

        after_import((target if isinstance(target, str) else target.places[0]).partition(":")[0], install)

    for target, place, name in _WRITE_FILE:
        guard(target, checkpoints.saving(place, name, is_folder=False))
    for target, place, name in _WRITE_FOLDER:
        guard(target, checkpoints.saving(place, name, is_folder=True))
    for target, place, name in _READ:
        guard(target, checkpoints.loading(place, name))
    guard("transformers.trainer:Trainer.save_model", partial(_save_model, checkpoints))
    guard(OUTPUT_FOLDER, partial(_output_folder, checkpoints))

    def begin_training(call: Call) -> None:
        checkpoints.begin_training()

    checkpoints.feature.install(Hook("torch:optim.Optimizer.__init__", begin_training, TRACED))
    probe.events.first_boundary.listen(checkpoints.begin_training)


def _save_model(
    checkpoints: Checkpoints, save: Any, trainer: Any, /, output_dir: Any = None, *args: Any, **kwargs: Any
) -> Any:
    return save(trainer, checkpoints.divert(output_dir or trainer.args.output_dir), *args, **kwargs)


def _output_folder(checkpoints: Checkpoints, find: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The Trainer makes its numbered folders below this one, and deletes the oldest that it finds there."""
    return checkpoints.divert(find(*args, **kwargs))
