"""What the self-test captures, and on which machines."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NamedTuple

PROGRAM = Path(__file__).with_name("program.py")
TRACERS = ("torch", "nsys")
_LACKING = {
    "gpu": "needs a GPU",
    "ampere": "needs an NVIDIA GPU of compute capability 8.0 or later",
    "scaler": "needs a GPU, or PyTorch 2.4",
    "pair": "needs two GPUs; on Slurm, add --set resources.gpus=2",
    "nsys": "nsys is not on the job's PATH",
    "ncu": "needs ncu on the job's PATH, and an NVIDIA GPU of compute capability 8.0 or later",
}


class Case(NamedTuple):
    name: str
    """A function of program.py."""
    needs: str = ""
    profilers: tuple[str, ...] = ("none",)
    skip: int = 5
    record: int = 20
    ranks: int = 1
    apply: tuple[str, ...] = ()
    """Remedies."""

    def lacks(self, profiler: str, machine: dict[str, Any]) -> str:
        """Why it cannot run on the machine that program.py has described."""
        return next(
            (why for need, why in _LACKING.items() if need in (self.needs, profiler) and not machine.get(need)), ""
        )

    def minutes(self, machine: dict[str, Any]) -> int:
        return math.ceil((machine["start_s"] * 2 + 35) / 60) if self.name == "time_limit" else 10


# The first also tells what the machine has.
CASES = (
    Case("sleep", profilers=("none", *TRACERS)),
    Case("loader", profilers=("none", *TRACERS)),
    *(Case(name, "ampere", TRACERS, record=5) for name in ("bf16", "tf32", "fp32")),
    Case("remedy_tf32", "ampere", ("torch",), record=5, apply=("tf32",)),
    Case("counters", "ncu", ("ncu", "torch"), record=3),
    Case("remedies", apply=("pin_memory", "cudnn_benchmark", "channels_last", "fused_optimizer", "bf16")),
    Case("memory", "gpu"),
    Case("too_much"),
    Case("compiled"),
    Case("reduce_overhead", "gpu"),
    Case("graph", "gpu"),
    Case("graphed", "gpu", skip=0),
    Case("scaler", "scaler"),
    Case("fused_scaler", "scaler"),
    Case("load", record=30),
    Case("bad_index"),
    Case("straggler", "pair", ranks=2),
    Case("time_limit", "pair", record=10**6, ranks=2),
    # These are not captured, but compared with a slower edition of themselves.
    Case("turns", profilers=()),
    Case("whole_runs", "gpu", profilers=()),
)


def named(patterns: Sequence[str]) -> list[Case]:
    """All where there are no patterns, and the first in any case."""
    return [CASES[0], *(case for case in CASES[1:] if any(fnmatch(case.name, one) for one in patterns or "*"))]


def captures(chosen: Sequence[Case]) -> list[tuple[Case, str]]:
    return [(case, profiler) for case in chosen for profiler in case.profilers]


def said(log: str, what: str) -> list[Any]:
    """What program.py has printed under that name."""
    return [json.loads(text) for text in re.findall(rf"selftest {what} (.*);$", log, re.M)]
