"""What the probe adds to a 10 ms training step, and what supervision adds to a job.

    python benchmarks/probe.py [--rounds 5]

A step is a small real PyTorch step with all four phases, then 9.5 ms of spinning. Three copies of the program take
turns on one core, a step each, so that the machine's drift cancels: one bare, one under profiler `none`, and one with
the PyTorch profiler switched on by hand. Each times its own steps.
"""

import argparse
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.stats import trim_mean

from profsweep import capture
from profsweep.probe.job import FILE, Job, Steps
from profsweep.probe.protocol import write_json

SKIP, STEPS = 20, 500
PROGRAM = """
import contextlib, os, sys, time, torch

os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
batches = iter(torch.utils.data.DataLoader(torch.ones(8000, 16), batch_size=8))
with torch.profiler.profile() if sys.argv[1:] else contextlib.nullcontext():
    for turn in sys.stdin:
        start = time.perf_counter()
        optimizer.zero_grad()
        model(next(batches)).sum().backward()
        optimizer.step()
        until = time.perf_counter() + 0.0095
        while time.perf_counter() < until:
            pass
        print(1000 * (time.perf_counter() - start), flush=True)
    os._exit(0)
"""
QUICK = "import time\ndef work(): time.sleep(0.01)\nfor _ in range(15): work()\n"


def captured(folder: Path, job: Job, command: list[str], options: Sequence[str] = ()) -> list[str]:
    own, out = [sys.executable, "-I", str(Path(capture.__file__).parent)], tempfile.mkdtemp(dir=folder)
    write_json(Path(out, FILE), job.to_json())
    return [*own, "supervise", out, *(f"--option={one}" for one in options), "--", *own, "task", out, "--", *command]


def take_turns(commands: dict[str, list[str]]) -> dict[str, list[float]]:
    """The milliseconds of each program's steps."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    programs = {name: subprocess.Popen(command, text=True, bufsize=1, **pipes) for name, command in commands.items()}
    times: dict[str, list[float]] = {name: [] for name in programs}
    for _ in range(SKIP + STEPS):
        for name, program in random.sample(list(programs.items()), len(programs)):
            program.stdin.write("\n")
            times[name].append(float(program.stdout.readline()))
    for program in programs.values():
        program.communicate()
    return {name: own[SKIP:] for name, own in times.items()}


def seconds(command: list[str], folder: Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, capture_output=True, check=True)
    return time.perf_counter() - start


def steps(folder: Path, rounds: int) -> None:
    (folder / "train.py").write_text(PROGRAM)
    program = [sys.executable, str(folder / "train.py")]
    # The window is longer than the program, so that every step that it times is a recorded one.
    job = Job(steps=Steps(skip=SKIP // 2, record=2 * STEPS))
    results = [
        take_turns(
            {
                "no profiler": program,
                "profsweep, profiler none": captured(folder, job, program),
                "PyTorch profiler by hand": [*program, "profile"],
            }
        )
        for _ in range(rounds)
    ]
    base = statistics.median(ms for times in results for ms in times["no profiler"])
    print(f"A bare step takes {base:.2f} ms.\n{'':28}{'added us':>9}{'over the rounds':>18}{'added':>9}")
    for name in list(results[0])[1:]:
        # A median would miss the samples of lines, which fall in only half of the steps.
        added = [1000 * trim_mean(np.subtract(times[name], times["no profiler"]), 0.05) for times in results]
        median = statistics.median(added)
        print(f"{name:28}{median:9.0f}{f'{min(added):.0f} to {max(added):.0f}':>18}{median / base / 10:8.2f}%")


def jobs(folder: Path, rounds: int) -> None:
    (folder / "quick.py").write_text(QUICK)
    program, options = [sys.executable, "quick.py"], ["--trace=nvtx,cuda", "--sample=none"]
    bare = {"none": program}
    if shutil.which("nsys"):
        bare["nsys"] = ["nsys", "profile", "--force-overwrite=true", "--output=bare", *options, *program]
    print(f"\n{'':28}{'bare s':>9}{'supervised s':>18}")
    for profiler, command in bare.items():
        job, own = Job(profiler, steps=Steps(skip=5, marker="quick:work")), options if profiler == "nsys" else []
        pairs = [
            (seconds(command, folder), seconds(captured(folder, job, program, own), folder)) for _ in range(rounds)
        ]
        alone, supervised = map(statistics.median, zip(*pairs, strict=True))
        print(f"{'15 steps under ' + profiler:28}{alone:9.2f}{supervised:18.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        steps(Path(folder), rounds)
        jobs(Path(folder), rounds)


if __name__ == "__main__":
    main()
