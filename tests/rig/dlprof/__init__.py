"""Stand-ins for DLProf, its PyTorch plug-in and horovodrun, none of which can be installed without NVIDIA's stack."""

import os
import sys
from pathlib import Path

from tests.rig.sandbox import let_through

_HERE = Path(__file__).parent


def environment(folder):
    """This process's, with the stand-ins on PATH. `dlprof` appends its arguments to calls.jsonl in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    let_through(folder / "calls.jsonl")
    for name in ("dlprof", "horovodrun"):
        (folder / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" "{_HERE}/{name}_command.py" "$@"\n')
        (folder / name).chmod(0o755)
    return os.environ | {
        "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(_HERE / "plug_in"),
        "STAND_IN_CALLS": str(folder / "calls.jsonl"),
    }
