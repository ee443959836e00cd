"""What the processes of a watched job, their node's recorder and the analysis agree on.

The training's thread only adds numbers up. Once a second, another thread sends what is new to the node's recorder
(capture/watch/), through a socket that has no file. Only that process touches the output folder:

    watch.json                      says that the folder is ours
    records/<job>-<node>-<id>.jsonl what one recorder has appended: a header, and then a line for each period
    submitted/<job>                 an empty file for each job that `watch` has given to sbatch
    slurm.json                      what Slurm has said of the jobs, since it may forget them

A line has its time in `unix`, and:

    rows      one for each rank: whole numbers, as `COLUMNS` names them
    places    more entries for this file's list of lines, each as phase, file, line, function and text
    records   by process, the fields of its record that have changed
    gpus      the node's figures, as `GPU_COLUMNS` names them, or null
"""

from __future__ import annotations

import json
import os
from typing import NamedTuple

from ..protocol import WATCH_VARIABLE

MARK_FILE, RECORDS = "watch.json", "records"

# The phases of a line, beside those of the events: before the first step has ended, and in a loader's worker.
STARTUP, WORKER = "startup", "worker"

OF_STEPS = ("step_ms", "data_ms", "forward_ms", "backward_ms", "optimizer_ms", "wait_ms")
"""The last five are parts of the first."""
TOTALS = (
    *("steps", *OF_STEPS),
    *("garbage_ms", "compiling_ms", "validations", "validation_ms", "checkpoints", "checkpoint_ms"),
    *("fetching_ms", "computing_ms"),
)
"""What was completed since the row before. Collecting garbage and compiling lie within the steps' parts. The last two
are the workers' time on batches, and the part of it in which they had a core."""
OF_HOST = ("memory_mb", "own_memory_mb", "core_wait_ms", "neighbours_ms")
"""Of the rank and all that it has started. -1 is unknown."""
OWN_LINES, WORKERS_LINES = 4, 2
COLUMNS = ("process", "behind_ms", "doing", "longest_ms", *TOTALS, *OF_HOST)
"""`behind_ms` is how long before the line's time the last step or pause ended. `doing` is the number of a line. After
these come the costliest lines, each as its number and its milliseconds."""
GPU_COLUMNS = ("util_pct", "memory_mb", "power_w", "throttled_pct")
"""The mean use, the highest memory, all the power, and the most time with lowered clocks."""

MOST_MESSAGE_BYTES = 1 << 17
LONGEST_PERIOD_S = 300


class Order(NamedTuple):
    out: str
    began_unix: float
    marker: str = ""


def read_order() -> Order:
    return Order(**json.loads(os.environ[WATCH_VARIABLE]))


def period_s(age_s: float) -> float:
    """From one line to the next. So a time is known to a sixtieth of the job so far, and a long job writes seldom."""
    return min(max(age_s / 60, 1), LONGEST_PERIOD_S)


def job_name(order: Order) -> str:
    """Each time that Slurm starts a job has its own, and so has each `watch` outside Slurm."""
    if job := os.environ.get("SLURM_JOB_ID"):
        return f"{job}.{os.environ.get('SLURM_RESTART_COUNT', 0)}"
    return f"{order.began_unix:.3f}"
