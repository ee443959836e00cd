"""What the sandbox adds to a loader that opens many small files.

    python benchmarks/sandbox.py [--rounds 60] [--starts 8] [--case NAME]

Copies of a loader take turns on one core, 256 files each, so that the machine's drift cancels: two bare, which show the
noise, one in the sandbox, one in the sandbox without its fence, and one behind the fence alone. The 20,000 files are
arrays of 4 kB, or pictures of 64 by 64 pixels. They lie in 200 folders and are in the page cache, so that no disk hides
the sandbox's own cost. The job has overwritten a checkpoint beside them.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import PIL.Image
from scipy import stats

from profsweep import capture

FILES, FOLDERS, FILES_A_TURN = 20_000, 200, 256
LOADER = f"""
import glob, os, random, sys, time
import numpy as np, PIL.Image, torch

os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
open("last.pt", "w").close()
paths = sorted(glob.glob(sys.argv[2]))

def read(path):
    with open(path, "rb") as file:
        return file.read()

class Files(torch.utils.data.Dataset):
    def __getitem__(self, path):
        return torch.from_numpy(np.load(path))

class Pictures(torch.utils.data.Dataset):
    def __getitem__(self, path):
        return torch.from_numpy(np.array(PIL.Image.open(path).convert("RGB"))).permute(2, 0, 1) / 255

def load(chosen):
    if sys.argv[1] == "DataLoader":
        data = Pictures() if paths[0].endswith(".jpg") else Files()
        return list(torch.utils.data.DataLoader(data, batch_size=32, sampler=chosen))
    return [read(path) for path in chosen]

torch.set_num_threads(1)
for turn in sys.stdin:
    chosen = random.sample(paths, {FILES_A_TURN})
    start = time.perf_counter()
    load(chosen)
    print(1e6 * (time.perf_counter() - start) / len(chosen), flush=True)
"""
FENCED = """
import os, sys
from profsweep.capture.sandbox import fence
fence.put_up([".", "/dev"])
os.execv(sys.argv[1], sys.argv[1:])
"""
CASES = {
    "DataLoader with np.load": ("DataLoader", "data/*/*.npy"),
    "DataLoader with JPEG": ("DataLoader", "data/*/*.jpg"),
    "np.load through links": ("DataLoader", "links/*.npy"),
    "open and read alone": ("read", "data/*/*.npy"),
}


def make_data(study: Path) -> None:
    (study / "links").mkdir(parents=True)
    (study / "last.pt").touch()
    colours = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype="uint8")
    picture = PIL.Image.fromarray(colours).resize((64, 64))
    for number in range(FILES):
        path = study / f"data/class{number % FOLDERS}/{number}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.zeros(1000, "f4"))
        picture.save(path.with_suffix(".jpg"))
        (study / "links" / path.name).symlink_to(path)


def take_turns(study: Path, commands: dict[str, list[str]], rounds: int) -> dict[str, np.ndarray]:
    """Microseconds a file, in each round."""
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
    return {name: np.array(values) for name, values in times.items()}


def added(ratios: np.ndarray) -> str:
    """The mean over the starts of each one's median round, with its 95% interval."""
    each = 100 * (np.median(ratios, axis=1) - 1)
    return f"{each.mean():+.1f}% ± {stats.t.ppf(0.975, len(each) - 1) * stats.sem(each):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--starts", type=int, default=8)
    parser.add_argument("--case", choices=CASES, action="append")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "study")
        make_data(study)
        for case in args.case or CASES:
            bare = [sys.executable, "-c", LOADER, *CASES[case]]
            enter = [sys.executable, "-I", str(Path(capture.__file__).parent), "sandbox"]
            loaders = {
                "bare": bare,
                "bare again": bare,
                "in the sandbox": [*enter, tempfile.mkdtemp(dir=folder), "--", *bare],
                "without the fence": [*enter, tempfile.mkdtemp(dir=folder), "--no-fence", "--", *bare],
                "the fence alone": [sys.executable, "-c", FENCED, *bare],
            }
            # Two starts of the same loader differ by about 1%, however long they run.
            starts = [take_turns(study, loaders, args.rounds) for _ in range(args.starts)]
            us = {name: np.array([start[name] for start in starts]) for name in loaders}
            bare_us = us.pop("bare")
            others = ", ".join(f"{name} {added(times / bare_us)}" for name, times in us.items())
            print(f"{case}: {np.median(bare_us):.1f} µs a file; {others}")


if __name__ == "__main__":
    main()
