"""What watching costs a job, and what a long one leaves to analyse.

    python -m benchmarks.watch [step] [memory] [week]

step     The 10 ms step of benchmarks/probe.py, bare and watched, taking turns on one core.
memory   A million tiny steps, bare and watched, with epochs, validations and checkpoints.
week     Simulated records of a week on 1,024 ranks, in which one rank slows. The peer only parses their JSON.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.probe import PROGRAM, take_turns
from tests.rig.watched import USUAL, simulate

DAY = 86400
TINY = """
import torch

def resident_mb():
    return int(open("/proc/self/statm").read().split()[1]) / 256

torch.set_num_threads(1)
model = torch.nn.Linear(1, 1, bias=False)
optimizer = torch.optim.SGD(model.parameters(), lr=0)
for epoch in range(1000):
    model.train()
    for batch in torch.utils.data.DataLoader(torch.ones(1000, 1), batch_size=None):
        model(batch).backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        model(batch)
    torch.save(model.state_dict(), "last.pt")
    if epoch in (49, 499, 999):
        print(f"{resident_mb():.1f}", end=" ")
"""


def watched(out: Path, command: list[str]) -> list[str]:
    return [sys.executable, "-m", "profsweep", "watch", "-o", str(out), "--", *command]


def step(folder: Path, rounds: int = 7) -> None:
    (folder / "train.py").write_text(PROGRAM)
    bare = [sys.executable, str(folder / "train.py")]
    commands = {"bare": bare, "bare again": bare, "watched": watched(folder / "out", bare)}
    results = [take_turns(commands) for _ in range(rounds)]
    base = statistics.median(ms for times in results for ms in times["bare"])
    print(f"A bare step takes {base:.2f} ms.")
    for name in list(commands)[1:]:
        # Only the machine's own stalls are left out: the probe's rare work must count.
        added = [1000 * np.mean(np.clip(np.subtract(times[name], times["bare"]), -2, 2)) for times in results]
        median = statistics.median(added)
        print(f"{name}: {median:+.0f} us ({min(added):.0f} to {max(added):.0f}), or {median / base / 10:.2f}%")


def memory(folder: Path) -> None:
    (folder / "tiny.py").write_text(TINY)
    bare = [sys.executable, "tiny.py"]
    commands = {"bare": bare, "watched": watched(folder / "million", bare)}
    jobs = {
        name: subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, text=True) for name, words in commands.items()
    }
    for name, job in jobs.items():
        print(f"{name}, MB after 50,000, 500,000 and 1,000,000 steps: {job.communicate()[0]}")


def week(folder: Path) -> None:
    usual, slow = USUAL | {"worker": 70}, USUAL | {"worker": 70, "": 40}
    out = simulate(
        folder / "week",
        7 * DAY,
        step=lambda elapsed, rank: slow if rank == 700 and elapsed > 4 * DAY else usual,
        memory=lambda elapsed, rank: 20_000,
        gpus=lambda elapsed, node: [95, 70_000, 5000, 0],
        ranks=1024,
        per_node=8,
        checkpoint_every_s=1800,
    )
    files = list(out.glob("records/*"))
    began = time.perf_counter()
    lines = sum(1 for file in files for _ in map(json.loads, file.read_bytes().splitlines()))
    parsed = time.perf_counter()
    print(f"{len(files)} files, {lines:,} lines, {sum(file.stat().st_size for file in files) / 1e6:.0f} MB")
    print(f"json.loads: {parsed - began:.1f} s")
    for command in ("status", "analyze"):
        began = time.perf_counter()
        subprocess.run([sys.executable, "-m", "profsweep", command, out], check=True, capture_output=True)
        print(f"profsweep {command}: {time.perf_counter() - began:.1f} s")
    print(*pd.read_csv(out / "events.csv")["text"], sep="\n")


def main() -> None:
    parts = {"step": step, "memory": memory, "week": week}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="PART")
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().names or parts:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
