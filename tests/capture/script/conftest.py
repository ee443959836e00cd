import json
import os
import shutil
import textwrap

import pytest

from tests.rig.captures import PROGRAMS, Capture


class Scripted:
    """A folder in which batch scripts are captured, as if in job 7. `fit.py` tells what it gets, and makes steps."""

    def __init__(self, folder):
        self.folder, self._seen = folder / "study", folder / "seen"
        for made in (self.folder / "bin", self._seen):
            made.mkdir(parents=True)
        shutil.copy(PROGRAMS / "telling.py", self.folder / "fit.py")
        self.env = {"SEEN": str(self._seen), "PATH": f"{self.folder}/bin:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}

    def program(self, name, code):
        (self.folder / "bin" / name).write_text("#!/bin/bash\n" + textwrap.dedent(code))
        (self.folder / "bin" / name).chmod(0o755)

    def capture(self, code, profiler="none", settings="skip=1 record=3"):
        (self.folder / "job.sh").write_text(textwrap.dedent(code))
        settings = f"launcher=script writable=[{self._seen}] {settings}"
        return Capture(self.folder, "bash job.sh", profiler, settings, self.env)

    def seen(self):
        return [json.loads(file.read_text()) for file in self._seen.glob("*.json")]


@pytest.fixture
def scripted(tmp_path):
    return Scripted(tmp_path)
