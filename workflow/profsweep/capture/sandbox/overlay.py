"""Puts other versions of the user's files into a run's layer before the run starts.

The program then finds them in the usual places, beside the real data and environments, and no real file changes.
"""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from profsweep.capture.control import CaptureError
from profsweep.capture.sandbox import library, rules
from profsweep.capture.sandbox.entry import Sandbox
from profsweep.probe.protocol import is_in_sandbox, read_json

FOLDER = ".overlay"
"""In the run's folder. Its `paths` lists absolute paths, and the file or link N is what the Nth is to be. Where there
is none, that path is removed."""


def lay(out: Path, study: str, writable: list[str]) -> int:
    """`writable` are those of the run, which would not see the layer there."""
    real = [os.path.join(study, path) for path in map(rules.expand, writable) if path]
    chosen = rules.make(study, [str(out)], real, os.environ)
    for number, path in enumerate(read_json(out / FOLDER / "paths")):
        kind = rules.kind_of(path, chosen)
        is_kept = _is_changed_in_place(out / FOLDER / str(number), path) and kind in (rules.TEMPORARY, rules.CACHE)
        if kind != rules.PROTECTED and not is_kept:
            where = "`capture.writable`" if kind == rules.WRITABLE else "a temporary folder or a cache"
            raise CaptureError(f"{path} is in {where}, where the sandbox cannot show the program another version.")
    command = [sys.executable, "-I", str(Path(__file__).parents[1]), "overlay", str(out), "--inside", "--", study]
    return Sandbox(out, study, [], use_fence=True).run(command, os.environ)


def lay_inside(out: Path) -> int:
    if not is_in_sandbox():
        raise library.cannot_start(f"{sys.executable} did not load its library")
    versions = [(out / FOLDER / str(number), path) for number, path in enumerate(read_json(out / FOLDER / "paths"))]
    for version, path in versions:
        if (os.path.islink(path) or os.path.isfile(path)) and not _is_changed_in_place(version, path):
            os.unlink(path)
    for version, path in versions:
        if os.path.lexists(version):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            shutil.copy(version, path, follow_symlinks=False)
    return 0


def _is_changed_in_place(version: Path, path: str) -> bool:
    return all(os.path.isfile(one) and not os.path.islink(one) and os.access(one, os.W_OK) for one in (version, path))
