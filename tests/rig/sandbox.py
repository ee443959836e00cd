"""Runs commands in the sandbox, without a capture around them."""

import atexit
import csv
import hashlib
import os
import stat
import subprocess
import sys
import textwrap
import uuid
from pathlib import Path

from profsweep import capture
from profsweep.capture.sandbox import closing


class Sandboxed:
    """A study in `folder`, with a home, a temporary folder and a run's folder beside it."""

    def __init__(self, folder, out=None):
        self.study, self.home, self.temporary = folder / "study", folder / "home", folder / "tmp"
        self.out = out or folder / "run"
        for made in (self.study, self.home, self.temporary, self.out):
            made.mkdir(parents=True, exist_ok=True)
        self.env = {**os.environ, "HOME": str(self.home), "TMPDIR": str(self.temporary)}
        self.env.pop("XDG_CACHE_HOME", None)

    def words(self, command, *options):
        own = [sys.executable, "-I", os.path.dirname(capture.__file__)]
        return [*own, "sandbox", str(self.out), *options, "--", *map(str, command)]

    def run(self, command, *options, status=0):
        """What it printed. Its errors go to the run's log."""
        with (self.out / "job.log").open("a") as log:
            words = self.words(command, *options)
            done = subprocess.run(words, cwd=self.study, env=self.env, stdout=subprocess.PIPE, stderr=log, text=True)
        assert done.returncode == status, f"{done.stdout}\n{(self.out / 'job.log').read_text()}"
        return done.stdout

    def shell(self, code, *options, status=0):
        return self.run(["bash", "-ec", textwrap.dedent(code)], *options, status=status)

    def python(self, code, *options, status=0):
        return self.run([sys.executable, "-c", textwrap.dedent(code)], *options, status=status)

    def close(self):
        closing.close(self.out)
        return writes_in(self.out, self.study)


def let_through(path):
    """Makes it a link to shared memory, so that a job can tell the test something through it."""
    real = Path("/dev/shm", f"profsweep-test-{uuid.uuid4().hex}")
    atexit.register(real.unlink, missing_ok=True)
    if not path.is_symlink():
        path.symlink_to(real)


def writes_in(run_folder, study):
    """The action and outcome of each path in writes.csv. Those of the study are named from its folder."""
    with (run_folder / "writes.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    return {row["path"].removeprefix(f"{study}/"): (row["action"], row["outcome"]) for row in rows}


def tree(folder, without=()):
    """All that can be told of everything below it, but for the times of reading."""
    found = {}
    for above, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in without]
        for path in (Path(above, name) for name in folders + files if name not in without):
            status = path.lstat()
            content = os.readlink(path) if path.is_symlink() else None
            if stat.S_ISREG(status.st_mode):
                content = hashlib.md5(path.read_bytes()).hexdigest()
            found[str(path.relative_to(folder))] = content, status.st_mode, status.st_ino, status.st_ctime_ns
    return found


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(content))
