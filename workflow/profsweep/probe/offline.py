"""Keeps experiment trackers from their servers, where a profile would add stray runs, or go on with a real one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .hooks import Call, Hook
from .imports import after_import
from .parts import Probe

_MODES = ("WANDB_MODE", "NEPTUNE_MODE", "SWANLAB_MODE")
_SILENT_MODES = ("disabled", "debug")
# W&B writes with a static program, which the sandbox cannot divert.
_WANDB_FOLDERS = ("WANDB_DIR", "WANDB_DATA_DIR", "WANDB_CACHE_DIR")
_MLFLOW_SERVER = re.compile(r"(https?|postgresql|mysql|mssql|arn)[:+]|databricks")


def variables(output: str, given: Mapping[str, str]) -> dict[str, str]:
    """`output` is the run's own folder for the program's files."""
    chosen = {name: "offline" for name in _MODES if given.get(name) not in _SILENT_MODES}
    chosen.update(dict.fromkeys(_WANDB_FOLDERS, output), COMET_START_ONLINE="0", CLEARML_OFFLINE_MODE="1")
    if _MLFLOW_SERVER.match(given.get("MLFLOW_TRACKING_URI", "")):
        chosen.update(_local_mlflow(output))
    return chosen


def attach(probe: Probe) -> None:
    """For these two, programs usually say in their code where the runs go, which overrules the variables."""
    output = os.environ["PROFSWEEP_RUN_DIR"]

    def start_wandb(call: Call) -> Iterator[None]:
        import tempfile

        if call.kwargs.get("mode", os.environ.get("WANDB_MODE")) != "disabled":
            call.kwargs = {**call.kwargs, "mode": "offline"}
        call.set_argument(2, "dir", output)
        # Its static program answers through a temporary file, so that must be a real one.
        earlier, tempfile.tempdir = tempfile.tempdir, output
        yield
        tempfile.tempdir = earlier

    def replace_server(call: Call, place: int, name: str, default: str = "") -> None:
        if _MLFLOW_SERVER.match(str(call.argument(place, name) or default)):
            os.environ.update(_local_mlflow(output))
            call.set_argument(place, name, os.environ["MLFLOW_TRACKING_URI"])

    def hook_wandb(wandb: Any) -> None:
        if hasattr(wandb, "init"):  # and not a folder of its logs, which can be imported too
            probe.hooks.feature("offline").install(Hook((wandb, "init"), start_wandb))

    def hook_mlflow(mlflow: Any) -> None:
        def make_client(call: Call) -> None:
            replace_server(call, 1, "tracking_uri", mlflow.get_tracking_uri())

        probe.hooks.feature("offline").install(
            Hook("mlflow:set_tracking_uri", lambda call: replace_server(call, 0, "uri")),
            Hook("mlflow:tracking.MlflowClient.__init__", make_client),
        )

    after_import("wandb", hook_wandb)
    after_import("mlflow", hook_mlflow)


def _local_mlflow(output: str) -> dict[str, str]:
    return {"MLFLOW_TRACKING_URI": os.path.join(output, "mlruns"), "MLFLOW_ALLOW_FILE_STORE": "true"}
