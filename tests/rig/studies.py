"""Study folders for tests, driven as a user would drive them."""

import csv
import json
import os
import signal
import subprocess
import textwrap
from contextlib import chdir, contextmanager
from unittest import mock

from click.testing import CliRunner

import profsweep
from profsweep.cli.main import main
from profsweep.engine import execute, job
from tests.rig.sandbox import let_through
from tests.rig.waiting import wait_for

# Starts in a moment, since it needs no framework. `--hold FILE` keeps it waiting until that file is gone.
PROGRAM = """\
import argparse, json, os, sys, time
import profsweep

parser = argparse.ArgumentParser()
parser.add_argument("--ms", type=float, default=2)
parser.add_argument("--fail-if")
parser.add_argument("--hold")
args, rest = parser.parse_known_args()
with open("starts.jsonl", "a") as log:
    # One write: print may send the end of the line apart, and another job's line would come between.
    log.write(json.dumps({"argv": sys.argv[1:], "env": dict(os.environ), "pid": os.getpid()}) + "\\n")
if args.fail_if and os.path.exists(args.fail_if):
    raise RuntimeError("the data set is missing")
while args.hold and os.path.exists(args.hold):
    time.sleep(0.05)
while True:
    time.sleep(args.ms / 1000)
    profsweep.step()
"""
SMALL = "profilers: [none]\nsteps: {skip: 1, record: 3}\nresources: {cpus: 1, mem_gb: 1, minutes: 5}\n"


class Study:
    """A folder made by `profsweep init`, with the given config and the program above as work.py."""

    def __init__(self, folder, config, env=None):
        self.folder, self.results = folder, folder / "results"
        self.env = {key: value for key, value in (env or os.environ).items() if not key.endswith("_NUM_THREADS")}
        profsweep.init(folder)
        (folder / "work.py").write_text(PROGRAM)
        let_through(folder / "starts.jsonl")
        self.configure(config)

    def configure(self, config):
        (self.folder / "config.yaml").write_text(textwrap.dedent(config))

    def start(self, *command):
        """In a process group of its own, as from a terminal."""
        with (self.folder / "output.txt").open("a") as output:
            return subprocess.Popen(
                command, cwd=self.folder, env=self.env, stdout=output, stderr=output, start_new_session=True
            )

    def call(self, *command, expect=0):
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert done.returncode == expect, done.stdout
        assert "Traceback" not in done.stdout, done.stdout
        return done.stdout

    def profsweep(self, *arguments, expect=0):
        """As `call("profsweep", ...)`, but in this process and its environment, and without Snakemake."""
        with chdir(self.folder), without_snakemake():
            done = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert done.exit_code == expect, done.output
        return done.output

    def in_process(self, function, **options):
        """Calls `profsweep.run` or `profsweep.tune` on this study, in its environment and without Snakemake."""
        with mock.patch.dict(os.environ, self.env, clear=True), without_snakemake():
            return function(self.folder, **options)

    def snakemake(self, profile, *options, expect=0):
        return self.call("snakemake", "--profile", profile, *options, expect=expect)

    def wait_for_starts(self, count, controller):
        def started():
            assert controller.poll() is None, (self.folder / "output.txt").read_text()
            return len(self.starts()) >= count and self.starts()

        return wait_for(started, f"{count} starts of the program")

    def rows(self):
        with (self.results / "summary.csv").open(newline="") as file:
            return {row["run"]: row for row in csv.DictReader(file)}

    def statuses(self):
        return {run: row["status"] for run, row in self.rows().items()}

    def starts(self):
        """What the program saw, each time it was started."""
        log = self.folder / "starts.jsonl"
        return [json.loads(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []

    def record(self, run):
        return json.loads((self.results / "runs" / run / "run.json").read_text())


@contextmanager
def without_snakemake():
    """`profsweep.run` and `tune` do their jobs in this process, which spares seconds where Snakemake is not tested."""

    def do_jobs(work):
        handlers = {number: signal.getsignal(number) for number in job._ENDING_SIGNALS}
        try:
            for run in work.orders.analyse:
                if run not in work.to_capture or job.main("capture", str(work.folder), run) == 0:
                    job.main("analyse", str(work.folder), run)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        return 0

    with mock.patch.object(execute, "_snakemake", do_jobs):
        yield
