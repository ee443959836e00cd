"""What `profsweep run` adds to a program on this machine, beside the bare program.

    python benchmarks/local_run.py [--rounds 5]

The program is one epoch of the quickstart. The window is fixed, and has nearly all of its steps. Both are timed as
whole commands, so profsweep's time includes Snakemake, the sandbox, the analysis and the report.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[1] / "examples/quickstart/train.py"
BARE = [sys.executable, "train.py", "--epochs", "1"]
# The epoch has 256 steps, and three follow the window.
WINDOWS = {"none": ("steps.skip=5", "steps.record=248"), "torch": ("steps.skip=243", "steps.record=10")}


def seconds(command: list[str], folder: Path) -> float:
    shutil.rmtree(folder / "results", ignore_errors=True)
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    commands = {"bare": BARE}
    for profiler, window in WINDOWS.items():
        options = [f"--profiler={profiler}", *(f"--set={setting}" for setting in window)]
        commands[profiler] = [sys.executable, "-m", "profsweep", "run", *options, "--", *BARE]
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(PROGRAM, folder)
        times = [{name: seconds(command, Path(folder)) for name, command in commands.items()} for _ in range(rounds)]
    print(f"bare: {statistics.median(one['bare'] for one in times):.1f} s")
    for profiler in WINDOWS:
        ratios = [one[profiler] / one["bare"] for one in times]
        print(
            f"{profiler}: {statistics.median(one[profiler] for one in times):.1f} s, "
            f"{statistics.median(ratios):.2f} times the bare program ({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    main()
