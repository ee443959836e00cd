"""How often `compare --fail-over 5` trips on identical code beside busy neighbours, in real runs.

    python -m benchmarks.gate [--pairs 20] [--keep DIR]

The program computes all the time. Four pairs run at once, and so are each other's neighbours too.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import profsweep
from benchmarks.neighbours import busy_neighbours

PROGRAM = """
import torch
torch.set_num_threads(1)
model = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(4)))
optimizer = torch.optim.Adam(model.parameters())
while True:
    optimizer.zero_grad()
    model(torch.randn(128, 512)).square().mean().backward()
    optimizer.step()
"""


def run_pair(root: Path, number: int) -> list[Path]:
    folders = [root / f"{side}-{number}" for side in ("base", "new")]
    for folder in folders:
        command = ["profsweep", "run", "--profiler", "none", "-o", str(folder), "--", "python", "train.py"]
        subprocess.run(command, cwd=root, check=True, capture_output=True)
    return folders


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=20)
    parser.add_argument("--keep", type=Path, help="a folder for the results, whose runs are not made again")
    args = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        root = (args.keep or Path(folder)).absolute()
        root.mkdir(exist_ok=True)
        (root / "train.py").write_text(PROGRAM)
        with busy_neighbours(), ThreadPoolExecutor(4) as lanes:
            pairs = list(lanes.map(lambda number: run_pair(root, number), range(args.pairs)))
        # Runs that are far apart in time have met the most different neighbours.
        apart = [(base, new) for (base, _), (_, new) in itertools.permutations(pairs, 2)]
        for name, chosen in (("one after the other", pairs), ("at other times", apart)):
            points = [profsweep.compare(*pair, fail_over=5).points[0] for pair in chosen]
            changes = sorted(point.change_pct for point in points)
            print(
                f"Pairs {name}: {sum(point.regression for point in points)} of {len(points)} trip the gate. "
                f"They differ by {changes[0]:+.0f}% to {changes[-1]:+.0f}%."
            )


if __name__ == "__main__":
    main()
