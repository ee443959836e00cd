"""Runs `capture supervise` and `capture task` as job.sh does, without a study around them."""

import json
import os
import shlex
import subprocess
import sys
import textwrap
from collections import Counter
from functools import cached_property
from pathlib import Path

import psutil

from profsweep import capture
from profsweep.postprocess.run_tables import analyse_into
from profsweep.results.outcome import judge
from profsweep.results.record import RunRecord

PROGRAMS = Path(__file__).with_name("programs")

# Starts in a moment, and needs nothing installed. Its argument is code to run in each step, which sees `step`.
LOOP = """\
import itertools, os, subprocess, sys, time

def work(step):
    time.sleep(0.005)
    exec(sys.argv[1] if sys.argv[1:] else "")

for step in itertools.count():
    work(step)
"""


class Capture:
    """`task` and `job` are the flags of the two commands. `folder` is the program's working folder, with loop.py."""

    def __init__(self, folder, command, profiler="none", task="", job="", env=None, tasks=1, python=sys.executable):
        self.folder, self.out, self.profiler = folder, folder / "run", profiler
        self.out.mkdir(parents=True)
        (folder / "loop.py").write_text(LOOP)
        own = [str(python), "-I", os.path.dirname(capture.__file__)]
        common = ["--out", str(self.out), "--profiler", profiler]
        words = [*own, "supervise", *common, "--minutes=10", f"--scratch={folder}/scratch", *shlex.split(job), "--"]
        words += [*own, "spread", f"--tasks={tasks}", "--"] if tasks > 1 else []
        words += [*own, "task", *common, *shlex.split(task), *["--option=--sample=none"] * (profiler == "nsys"), "--"]
        words += shlex.split(command) if isinstance(command, str) else map(str, command)
        # One thread each, since spinning threads make a busy machine crawl.
        variables = {**os.environ, "OMP_NUM_THREADS": "1", **(env or {})}
        with (self.out / "job.log").open("w") as log:
            self.process = subprocess.Popen(words, cwd=folder, env=variables, stdout=log, stderr=log)

    @cached_property
    def outcome(self):
        try:
            return judge(self.out, self.process.wait())
        finally:
            self.process.terminate()

    def expect(self, status="ok"):
        assert self.outcome.status == status, f"{self.outcome}\n{self.log[-4000:]}"
        assert (self.process.returncode == 0) == (status in ("ok", "partial"))
        assert not self.survivors()
        assert not list(self.folder.glob("scratch/*"))
        return self

    def survivors(self):
        """Living processes in the program's folder."""
        return [found for found in psutil.process_iter(["cwd"]) if found.info["cwd"] == str(self.folder)]

    @property
    def log(self):
        return (self.out / "job.log").read_text(errors="replace")

    @property
    def raw(self):
        return sorted(path.name for path in self.out.glob("raw/*"))

    def record(self, rank=0):
        return json.loads((self.out / "probe" / f"rank{rank}.json").read_text())

    def steps(self, rank=0):
        return [number for number, _, _ in self.record(rank)["steps"]]

    def phases(self, rank=0):
        return Counter(name for name, _, _ in self.record(rank)["phases"])

    @cached_property
    def analysis(self):
        return analyse_into(self.out, RunRecord("run", "point", self.profiler), {})


def script(folder, text, name="train.py"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(textwrap.dedent(text))
    return [sys.executable, name]
