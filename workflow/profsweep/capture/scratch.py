"""A task's private folder on its node."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from profsweep.probe.protocol import Notice, notice


def make(setting: str, warnings: list[Notice]) -> Path:
    """Within the `scratch` of config.yaml, or else in the temporary folder."""
    wanted = os.path.expandvars(setting)
    if wanted:
        try:
            if "$" in wanted:
                raise OSError(0, "a variable in it is not set")
            os.makedirs(wanted, exist_ok=True)
            return Path(tempfile.mkdtemp(prefix="profsweep-", dir=wanted)).absolute()
        except OSError as error:
            warnings.append(notice("no_scratch", wanted=wanted, cause=error.strerror, used=tempfile.gettempdir()))
    return Path(tempfile.mkdtemp(prefix="profsweep-"))
