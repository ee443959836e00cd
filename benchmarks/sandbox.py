"""What the sandbox adds to a loader that opens many small files.

    python benchmarks/sandbox.py [--rounds 400]

Copies of a loader take turns on one core, 256 files each, so that the machine's drift cancels: two bare, whose
difference is the noise, and one in the sandbox. The 20,000 files have 4 kB, lie in 200 folders and are in the page
cache, which is the worst case: nothing hides the sandbox's own cost. The job has overwritten a checkpoint beside them.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import trim_mean

from profsweep import capture

FILES, FOLDERS, FILES_A_TURN = 20_000, 200, 256
LOADER = f"""
import glob, os, random, sys, time
import numpy as np

os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
open("last.pt", "w").close()
paths = sorted(glob.glob(sys.argv[2]))

def read(path):
    with open(path, "rb") as file:
        return file.read()

load = {{"np.load": np.load, "read": read}}[sys.argv[1]]
for turn in sys.stdin:
    chosen = random.sample(paths, {FILES_A_TURN})
    start = time.perf_counter()
    for path in chosen:
        load(path)
    print(1e6 * (time.perf_counter() - start) / len(chosen), flush=True)
"""
CASES = {
    "np.load": ("np.load", "data/*/*.npy"),
    "np.load through links": ("np.load", "links/*.npy"),
    "open and read alone": ("read", "data/*/*.npy"),
}


def make_data(study: Path) -> None:
    (study / "links").mkdir(parents=True)
    (study / "last.pt").touch()
    for number in range(FILES):
        path = study / f"data/class{number % FOLDERS}/{number}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.zeros(1000, "f4"))
        (study / "links" / path.name).symlink_to(path)


def take_turns(study: Path, commands: dict[str, list[str]], rounds: int) -> dict[str, float]:
    """Microseconds a file."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    loaders = {
        name: subprocess.Popen(words, cwd=study, text=True, bufsize=1, **pipes) for name, words in commands.items()
    }
    times: dict[str, list[float]] = {name: [] for name in loaders}
    for _ in range(rounds):
        for name in random.sample(list(loaders), len(loaders)):
            loaders[name].stdin.write("\n")
            times[name].append(float(loaders[name].stdout.readline()))
    for loader in loaders.values():
        loader.communicate()
    return {name: trim_mean(values, 0.1) for name, values in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=400)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "study")
        make_data(study)
        for case, arguments in CASES.items():
            bare = [sys.executable, "-c", LOADER, *arguments]
            sandbox = [
                sys.executable,
                "-I",
                str(Path(capture.__file__).parent),
                "sandbox",
                tempfile.mkdtemp(dir=folder),
            ]
            us = take_turns(study, {"bare": bare, "again": bare, "sandbox": [*sandbox, "--", *bare]}, rounds)
            added, noise = (100 * (us[name] / us["bare"] - 1) for name in ("sandbox", "again"))
            print(f"{case}: {us['bare']:.1f} µs a file bare, {added:+.1f}% in the sandbox, {noise:+.1f}% bare again")


if __name__ == "__main__":
    main()
