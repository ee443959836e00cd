"""safetensors renames its finished file with a system call of its own, which the sandbox's library cannot see."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable
from typing import Any

from ...hooks import TRACED, Call, Hook
from ...parts import Probe


def attach(probe: Probe, safetensors: Any) -> None:
    def redirect(call: Call) -> None:
        call.wrap(_save_and_move)

    if probe.job.capture.divert_checkpoints:
        probe.hooks.feature("safetensors").install(Hook((safetensors, "serialize_file"), redirect, TRACED))


def _save_and_move(save: Callable[..., Any], /, tensor_dict: Any, filename: Any, *args: Any, **kwargs: Any) -> Any:
    """The run's own folder is real, and on the layer's file system."""
    with tempfile.TemporaryDirectory(prefix=".profsweep-", dir=os.environ["PROFSWEEP_RUN_DIR"]) as folder:
        saved = os.path.join(folder, "saved")
        result = save(tensor_dict, saved, *args, **kwargs)
        shutil.move(saved, os.fspath(filename))
    return result
