"""Runs `capture supervise` and `capture task` as job.sh does, without a study around them."""

import json
import os
import re
import shlex
import subprocess
import sys
import textwrap
from collections import Counter
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import psutil
import yaml

from profsweep import capture
from profsweep.analysis.findings import find
from profsweep.postprocess.run_tables import analyse_into
from profsweep.probe.job import Job
from profsweep.results.outcome import judge
from profsweep.results.record import RunRecord
from tests.rig import forks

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


def job_of(profiler, settings):
    """From words such as `skip=2 launcher=srun apply.bf16=true`, which name the fields of job.json.

    A field of `steps` or `capture` needs no prefix. The window is of ten steps, unless there is the word `auto`.
    """
    job, words = Job(profiler, minutes=10), shlex.split(settings)
    for name, _, text in (word.partition("=") for word in words if word != "auto"):
        section, _, key = name.rpartition(".")
        value = yaml.safe_load(text) if re.fullmatch(r"[\d.]+|true|false|\[.*\]", text) else text
        if section == "apply":
            job.apply[key] = value
        elif key == "option":
            job.supervision.options.append(text)
        else:
            sections = [getattr(job, section)] if section else [job.steps, job.capture, job]
            setattr(next(one for one in sections if hasattr(one, key)), key, value)
    if not ("auto" in words or job.steps.epoch or job.steps.duration):
        job.steps.record = job.steps.recorded
    return job


def job_in(job_script):
    return Job.from_json(json.loads(re.search(r"<<'END'\n(.*?)\nEND\n", job_script, re.DOTALL)[1]))


class Capture:
    """`folder` is the program's working folder, with loop.py. `elapsed` seconds of the time limit are gone already.

    A PyTorch script is forked from a process that has imported PyTorch, unless it is to be `fresh` or needs a tool
    around it. A forked one cannot have the sandbox's library, so it runs without the sandbox.
    """

    def __init__(
        self, folder, command, profiler="none", settings="", env=None, tasks=1, elapsed=0, python=None, fresh=False
    ):
        self.folder, self.out = folder, folder / "run"
        self.out.mkdir(parents=True)
        (folder / "loop.py").write_text(LOOP)
        job = job_of(profiler, f"scratch={shlex.quote(str(folder))}/scratch {settings}")
        profiler = self.profiler = job.profiler
        options = job.supervision.options + (["--sample=none"] if profiler == "nsys" else [])
        program = shlex.split(command) if isinstance(command, str) else [str(word) for word in command]
        if is_torchs := _is_pytorch_script(folder, program):
            program[0] = forks.TRAINING_PYTHON
        if is_forked := is_torchs and profiler in ("none", "torch") and not fresh:
            job.capture.divert_checkpoints = False
        (self.out / "job.json").write_text(json.dumps(job.to_json()))

        own = [str(python or sys.executable), "-I", os.path.dirname(capture.__file__)]
        words = [
            *own,
            "supervise",
            str(self.out),
            f"--elapsed={elapsed}",
            *(f"--option={one}" for one in options),
            "--",
        ]
        words += [*own, "spread", f"--tasks={tasks}", "--"] if tasks > 1 else []
        words += [*own, "task", str(self.out), "--", *program]
        # One thread each, since spinning threads make a busy machine crawl.
        variables = {**os.environ, "OMP_NUM_THREADS": "1", **(env or {})}
        if is_forked:
            self.process = forks.Supervisor(words, variables, folder, self.out / "job.log")
        else:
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

    @property
    def alone(self):
        """The analysis as on a node of its own. The other tests are its neighbours."""
        return replace(self.analysis, metrics=self.analysis.metrics | {"neighbours_pct": 0, "cpu_throttled_pct": 0})

    @cached_property
    def findings(self):
        return find(self.alone)


def _is_pytorch_script(folder, program):
    is_script = (
        program[0] in ("python", sys.executable, forks.TRAINING_PYTHON) and program[1:] and program[1].endswith(".py")
    )
    return bool(is_script and re.search(r"^import .*\btorch\b", (folder / program[1]).read_text(), re.MULTILINE))


def script(folder, text, name="train.py"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(textwrap.dedent(text))
    return [sys.executable, name]
