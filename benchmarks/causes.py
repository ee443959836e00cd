"""Whether each known cause of slow training is the first finding, at its line, and with its true saving.

    python -m benchmarks.causes idle [NAME...] [--keep DIR]
    python -m benchmarks.causes busy [NAME...] [--keep DIR]

The programs are those of ../shared/programs/causes. Each is profiled with no settings, as it is and with FIX=1. The
true saving is from bare runs of both, before any neighbour starts. Idle runs go two at a time, each on a core, but for
the one with many threads. Busy runs go three at a time, beside one more neighbour.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import yaml

from benchmarks.neighbours import busy_neighbours

PROGRAMS = Path(__file__).parents[2] / "shared" / "programs" / "causes"


class Case(NamedTuple):
    finding: str
    line: str
    """A part of its text."""
    bare_steps: int
    """0 where the cause costs no time."""


CASES = {
    "anomaly": Case("debugging_on", "set_detect_anomaly(not", 500),
    "checkpoints": Case("checkpoints", "torch.save(", 800),
    "gc_pauses": Case("garbage_collection", "catalogue =", 600),
    "kept_graph": Case("growing_memory", "total = total + (", 0),
    "many_threads": Case("too_many_threads", "set_num_threads(", 50),
    "recompile": Case("recompiling", "torch.compile(", 3000),
}


def bare(folder: Path, steps: int, fix: str) -> float:
    """The first figure that the program prints is its time."""
    variables = os.environ | {"FIX": fix, "STEPS": str(steps)}
    done = subprocess.run([sys.executable, "train.py"], cwd=folder, env=variables, capture_output=True, text=True)
    return float(re.findall(r"[\d.]+", done.stdout)[0])


def profiled(folder: Path, fix: str) -> pd.DataFrame:
    config = {
        "command": f"{sys.executable} train.py",
        "profilers": "none",
        "env": {"FIX": fix},
        "resources": {"gpus": 0},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    with (folder / f"terminal{fix}.txt").open("w") as output:
        command = [sys.executable, "-m", "profsweep", "run", "--out", f"results{fix}"]
        subprocess.run(command, cwd=folder, stdout=output, stderr=output, check=True)
    return pd.read_csv(folder / f"results{fix}/runs/default_none/findings.csv", dtype={"lines": str}).fillna(
        {"lines": ""}
    )


def true_saving(root: Path, name: str) -> float | None:
    (folder := root / name).mkdir(parents=True)
    shutil.copy(PROGRAMS / f"{name}.py", folder / "train.py")
    steps = CASES[name].bare_steps
    return 100 * (1 - bare(folder, steps, "1") / bare(folder, steps, "")) if steps else None


def measure(root: Path, name: str) -> dict[str, object]:
    folder, case, text = root / name, CASES[name], (PROGRAMS / f"{name}.py").read_text()
    found, fixed = profiled(folder, ""), profiled(folder, "1")
    first = next(found[found["id"] != "busy_node"].itertuples(), None)
    line = re.match(r"train.py:(\d+)", first.lines) if first else None
    return {
        "program": name,
        "first": first and first.id,
        "right": bool(first and first.id == case.finding and line and case.line in text.splitlines()[int(line[1]) - 1]),
        "saving": first and first.saving_pct,
        "gone": case.finding not in set(fixed["id"]),
        "all": " ".join(found["id"]),
        "with the fix": " ".join(fixed["id"]),
    }


def for_each(function: Callable[[str], Any], names: list[str], is_busy: bool) -> list[Any]:
    together = [name for name in names if is_busy or name != "many_threads"]
    with ThreadPoolExecutor(3 if is_busy else 2) as pool:
        results = dict(zip(together, pool.map(function, together), strict=True))
    return [results[name] if name in results else function(name) for name in names]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("load", choices=["idle", "busy"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--keep", type=Path, help="a new folder for the results; default: a temporary one")
    args = parser.parse_args()
    is_busy = args.load == "busy"
    names = args.names or list(CASES)
    with tempfile.TemporaryDirectory() as scratch:
        root = (args.keep or Path(scratch)).absolute()
        true = dict(zip(names, for_each(partial(true_saving, root), names, is_busy=False), strict=True))
        with busy_neighbours(1) if is_busy else nullcontext():
            table = pd.DataFrame(for_each(partial(measure, root), names, is_busy))
    table.insert(4, "true", table["program"].map(true))
    print(table.round(1).to_string(index=False))


if __name__ == "__main__":
    main()
