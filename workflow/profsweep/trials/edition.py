"""A version of the user's program that can be run without changing a file of theirs."""

import json
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from profsweep import paths
from profsweep.capture.sandbox import overlay
from profsweep.errors import ProfsweepError
from profsweep.study.settings.config import Study


@dataclass(frozen=True)
class Version:
    content: bytes
    mode: int = 0o644
    is_link: bool = False
    """Then the content is its target."""


@dataclass(frozen=True)
class Edition:
    files: Mapping[Path, Version | None] = field(default_factory=dict)
    """Those that differ from the real ones. None is a file that it lacks."""
    point: int = 0
    """Its place in the study's sweep."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Keys of config.yaml that it changes."""
    study: Study | None = None
    """Where it has a config of its own."""

    def lay_over(self, study: Path, attempt: Path, sandbox_options: list[str]) -> None:
        """Into the sandbox of a run that is about to start."""
        if not self.files:
            return
        (staged := attempt / overlay.FOLDER).mkdir()
        try:
            for number, version in enumerate(self.files.values()):
                if version and version.is_link:
                    (staged / str(number)).symlink_to(version.content.decode(errors="surrogateescape"))
                elif version:
                    (staged / str(number)).write_bytes(version.content)
                    (staged / str(number)).chmod(version.mode | 0o600)
            (staged / "paths").write_text(json.dumps([str(path.parent.resolve() / path.name) for path in self.files]))
            writable = [option for option in sandbox_options if option.startswith("--writable=")]
            command = [sys.executable, "-I", paths.PACKAGE / "capture", "overlay", attempt, *writable, "--", study]
            done = subprocess.run(list(map(str, command)), cwd=study, capture_output=True, text=True, errors="replace")
        finally:
            shutil.rmtree(staged)
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2]
            raise ProfsweepError(f"The other version of the program could not be set up. {cause}")
