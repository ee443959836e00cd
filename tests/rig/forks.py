"""The tests' side of fork_server.py."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

import profsweep

TRAINING_PYTHON = os.environ.get("PROFSWEEP_TEST_TRAINING_PYTHON", sys.executable)
"""Runs the PyTorch programs, so that the same tests can be run on other versions."""


@cache
def _server():
    """It ends with its input, when the tests do. Its code has no file, which the probe would take for the user's."""
    code = Path(__file__).with_name("fork_server.py").read_text()
    env = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(Path(profsweep.__file__).parents[1])}
    pipe = subprocess.PIPE
    return subprocess.Popen([TRAINING_PYTHON, "-uc", code], env=env, cwd="/", stdin=pipe, stdout=pipe, text=True)


class Supervisor:
    """As much of subprocess.Popen as the tests use."""

    returncode = None

    def __init__(self, command, env, folder, log):
        self._status = tempfile.NamedTemporaryFile("r")  # noqa: SIM115
        asked = {"command": command, "env": env, "folder": str(folder), "log": str(log)}
        print(json.dumps(asked | {"status_file": self._status.name}), file=_server().stdin, flush=True)
        self._process = psutil.Process(int(_server().stdout.readline()))

    def wait(self):
        self._process.wait()
        self.returncode = int(self._status.read() or -1)
        return self.returncode

    def terminate(self):
        with suppress(psutil.NoSuchProcess):
            self._process.terminate()
