"""The longest job that Slurm allows where this one runs."""

from __future__ import annotations

import os
import re
import subprocess
from typing import Any

_PATIENCE_S = 5
_TIME = re.compile(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+")


def longest_job() -> dict[str, Any]:
    """Its `minutes`, and `of` which partition or QOS that is the limit. Empty if none is known."""
    partition, qos = os.environ.get("SLURM_JOB_PARTITION"), os.environ.get("SLURM_JOB_QOS")
    questions = {}
    if partition:
        questions[f"partition {partition}"] = ["sinfo", "--noheader", f"--partition={partition}", "--format=%l"]
    if qos:
        questions[f"QOS {qos}"] = ["sacctmgr", "--noheader", "--parsable2", "show", "qos", qos, "format=MaxWall"]
    limits = [(minutes, of) for of, command in questions.items() if (minutes := _minutes(command))]
    return dict(zip(("minutes", "of"), min(limits, default=())))


def _minutes(command: list[str]) -> int:
    try:
        said = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_PATIENCE_S)
    except (OSError, subprocess.TimeoutExpired):
        return 0
    found = _TIME.match(said.stdout.strip())
    days, hours, minutes = (int(part or 0) for part in found.groups()) if found else (0, 0, 0)
    return (24 * days + hours) * 60 + minutes
