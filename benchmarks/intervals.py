"""Whether the figures and intervals hold for programs whose true answer is known, idle and beside busy neighbours.

    python -m benchmarks.intervals idle [NAME...] [--keep DIR]
    python -m benchmarks.intervals busy [NAME...] [--keep DIR]

The programs are those of ../shared/programs. Their times are sleeps, so the truth is the sleeps plus what a bare run of
the plainest such program takes for a step, under the same load. Each runs with no settings. `total` is added
afterwards, which only analyses it again. The busy runs go four at a time, and so are each other's neighbours too.
"""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks.neighbours import busy_neighbours

PROGRAMS = Path(__file__).parents[2] / "shared" / "programs"
# Runs a program, and says when its first update came and how long a later one takes, after some that warm up.
BARE = """
import json, os, runpy, sys, time
began, count, times = time.time(), int(sys.argv[1]), []
from torch.optim.optimizer import register_optimizer_step_post_hook

def note(*_):
    times.append(time.time())
    if len(times) > 60 + count:
        print(json.dumps([times[0] - began, (times[-1] - times[60]) / count]), flush=True)
        os._exit(0)

register_optimizer_step_post_hook(note)
sys.argv = sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
EPOCHS = 100


class Case(NamedTuple):
    command: str
    bare: str
    """The program whose bare step it has, but for `more_s`."""
    more_s: float = 0
    updates: float = 1
    """Those of that program in a step."""
    epoch: float = 0
    """In steps. A program without epochs has a total of 20,000 steps."""
    pauses_s: float = 0
    """In an epoch."""
    pausing: float = 0
    """The same in seconds for each second of steps."""
    first_epoch_more_s: float = 0
    growth_s: float = 0


def fig(mode: str, **truth: float) -> Case:
    return Case(f"whole_job/fig.py {mode}", "whole_job/fig.py flat", **{"epoch": 2000, **truth})


def uneven(mode: str, more_s: float) -> Case:
    return Case(f"uneven.py {mode}", "uneven.py flat50", more_s)


WHOLE_JOB = {
    "flat": fig("flat"),
    "sharedmem": Case("whole_job/fig.py sharedmem", "whole_job/fig.py sharedmem", epoch=2000),
    "val200": fig("val200", pauses_s=60),
    "val500": fig("val500", pauses_s=60),
    "epochval": fig("epochval", pauses_s=30),
    "ckpt": fig("ckpt", pausing=0.5),
    "accum": Case("whole_job/fig.py accum", "whole_job/fig.py accum", epoch=500),
    "gan": Case("whole_job/fig.py gan", "whole_job/fig.py gan", updates=2, epoch=2000),
    "gan5": Case("whole_job/fig.py gan5", "whole_job/fig.py gan5", updates=6, epoch=400),
    "gan20": fig("gan20", more_s=0.051 / 20),
    "grows": fig("grows", growth_s=3e-6),
    "stall": fig("stall", more_s=0.006),
    "stall_interval": Case("whole_job/fig_stall_interval.py", "whole_job/fig.py flat", 0.006),
    "own_cache": Case("tuning/own_cache.py", "cached.py", epoch=500, first_epoch_more_s=40.5),
}
SMALL = {
    "flat50": uneven("flat50", 0),
    "flat70": uneven("flat70", 0.02),
    "every10": uneven("every10", 0.05),
    "every25": uneven("every25", 0.04),
    "sorted": uneven("sorted", 0.01),
    "restart": Case("uneven.py restart", "uneven.py restart", epoch=20),
    "persistent": Case("uneven.py persistent", "uneven.py persistent", epoch=20),
}
CASES = {
    **WHOLE_JOB,
    **SMALL,
    **{f"{name}-again": case for name, case in SMALL.items()},
    **{f"random{seed}": uneven(f"random{seed}", 0.05 * (math.exp(0.18) - 1)) for seed in (1, 2)},
}


def bare(root: Path, command: str) -> list[float]:
    """The seconds to the first update, and from one to the next."""
    file = root / f"bare {command.replace('/', ' ')}.json"
    if not file.exists():
        count = 240 if "fig" in command or "cached" in command else 80
        with file.open("w") as out:  # a pipe would stay open in the loader's workers
            words = [sys.executable, "-c", BARE, str(count // 4 if "accum" in command else count), *command.split()]
            subprocess.run(words, cwd=root, stdout=out, stderr=subprocess.DEVNULL, check=True)
    return json.loads(file.read_text().splitlines()[-1])


def run(root: Path, name: str) -> dict[str, object]:
    case = CASES[name]
    steps = EPOCHS * case.epoch or 20_000
    command = ["profsweep", "run", "--profiler", "none", "-o", f"results-{name}"]
    program = ["--", "python", *case.command.split()]
    took = root / f"{name}.seconds"
    if not took.exists():
        began = time.monotonic()
        subprocess.run([*command, *program], cwd=root, check=True, capture_output=True)
        took.write_text(str(time.monotonic() - began))
    total = f"total.epochs={EPOCHS}" if case.epoch else f"total.steps={steps}"
    said = subprocess.run([*command, "--set", total, *program], cwd=root, check=True, capture_output=True, text=True)
    (root / f"{name}.txt").write_text(said.stdout)
    row = pd.read_csv(root / f"results-{name}" / "summary.csv").iloc[0]

    startup_s, update_s = bare(root, case.bare)
    step_s = update_s * case.updates + case.more_s
    true_s = startup_s + steps * (step_s * (1 + case.pausing) + case.growth_s * steps / 2)
    true_s += EPOCHS * case.pauses_s + case.first_epoch_more_s
    # The mean step of a window stands for the long run only where the steps stay as they are.
    is_level = not (case.growth_s or case.first_epoch_more_s)
    step_off_pct = 100 * (row["step_ms_mean"] / 1000 / step_s - 1) if is_level else math.nan
    return {
        "case": name,
        "took_s": float(took.read_text()),
        "true_s": true_s,
        "total_s": row["total_s"],
        "off_pct": 100 * (row["total_s"] / true_s - 1),
        "half_width_pct": 50 * (row["total_high_s"] - row["total_low_s"]) / row["total_s"],
        "holds": row["total_low_s"] <= true_s <= row["total_high_s"],
        "at_least": row["at_least"],
        "bound_holds": row["total_low_s"] <= true_s,
        "step_off_pct": step_off_pct,
        "step_error_pct": row["mean_error_pct"],
        "step_holds": abs(step_off_pct) <= row["mean_error_pct"] if is_level else None,
        "steady": row["steady"],
        "neighbours_pct": row["neighbours_pct"],
        "memory_mb": row["job_host_memory_mb"],
        "samples": row["samples_per_step"],
    }


def report(table: pd.DataFrame) -> None:
    print(table.round(2).to_string(index=False))
    level = table.dropna(subset=["step_holds"])
    print(f"\nTotals in their interval: {table['holds'].sum()} of {len(table)}.", end=" ")
    print(f"Median half-width {statistics.median(table['half_width_pct']):.1f}%.")
    print(f"Mean steps in their interval: {sum(map(bool, level['step_holds']))} of {len(level)}.", end=" ")
    print(f"Median half-width {statistics.median(level['step_error_pct']):.1f}%.")
    right = (table["off_pct"].abs() <= 5) | (table["at_least"] & table["bound_holds"])
    print(f"Within 5%, or a true lower bound: {right.sum()} of {len(table)}. Longest: {table['took_s'].max():.0f} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("load", choices=["idle", "busy"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--keep", type=Path, help="a folder for the results, whose runs are not made again")
    args = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    names, is_busy = args.names or list(CASES), args.load == "busy"
    with tempfile.TemporaryDirectory() as folder, busy_neighbours() if is_busy else nullcontext():
        root = (args.keep or Path(folder)).absolute() / args.load
        shutil.copytree(PROGRAMS, root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("nanoGPT"))
        # The later epochs of own_cache.py are those of the same program with nothing to decode.
        (root / "cached.py").write_text((root / "tuning/own_cache.py").read_text().replace("time.sleep(0.010)", ""))
        with ThreadPoolExecutor(4 if is_busy else 1) as lanes:
            list(lanes.map(lambda command: bare(root, command), {CASES[name].bare for name in names}))
            report(pd.DataFrame(lanes.map(lambda name: run(root, name), names)))


if __name__ == "__main__":
    main()
