"""What a task and the probes below it agree on. They meet in the task's node-local folder:

job.json            from the task: see job.py
order               the task's latest order; ORDER_SIGNAL makes a probe read it
attached            the id of each process that started the probe
processes/<pid>     the record of each process that loaded a framework or made a step
stacks/<pid>        where that process was when it got STACK_SIGNAL
steps/<pid>         a line of JSON for each step of rank 0, and for each note on its course: see capture/course.py
data/<pid>          the names of the files that a process has opened since the training began
workers/<pid>       what a loader's worker has spent its time on
read                a line for each of the user's files that a process has read or written
raw/                the profiler's files
inspection/         the trace of the steps that rank 0 makes after its window
"""

from __future__ import annotations

import json
import os
import re
import signal
from collections.abc import Mapping
from typing import Any, Dict, NamedTuple

FOLDER_VARIABLE = "PROFSWEEP_TASK"
"""Empty for a helper of the task or the profiler, which gets no probe."""
BOOT_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "boot")
CAPTURE_RANGE = "profsweep:capture"
READ_FILE, WINDOW_FILE, COURSE_FILE = "read", "window.json", "course.json"
FORMAT_VERSION = 2
"""Of the records that a job writes. It is that of results/migrations/."""
MOST_FILE_BYTES = 1 << 20
UNTRACED_SO_FAR = "profsweep: the window is saved. What PyTorch's profiler says from here on is of later steps."
# The steps after the window, the start of the marks in their trace, and what the largest model is called there.
INSPECTION, INSPECTED_STEPS, MARK, MODEL = "inspection", 3, "profsweep:at#", "(model)"

# Programs leave these two alone, and a process that has no handler for them ignores them.
ORDER_SIGNAL = signal.SIGURG
STACK_SIGNAL = signal.SIGWINCH

# Orders. OPEN and CLOSE take effect at a step boundary. FINISH closes the window at once; so does HALT, which
# also holds the program. CLOSE may be followed by a step's number. OPEN may be followed by one, by the steps to record,
# and by how many steps sooner the tracer starts.
# LAST cuts the window short at the next boundary, and lets the program run on for the other ranks' sake.
# LOOK asks a process that has made no step what it is doing. AHEAD is followed by the fields of `Ahead`.
OPEN, CLOSE, HALT, FINISH, LAST, LOOK, AHEAD = "open", "close", "halt", "finish", "last", "look", "ahead"
# TURN is followed by the fields of `Turn`, and then by those of `Ahead`.
TURN = "turn"
SAVE_STATE, LOAD_STATE = 1, 2

# How a program left off, unless it was by an error: it reached its end, or was held before it contacted a server.
FINISHED, REACHED_OUT = "finished", "reached out"

# States of a process: it has made no step; is skipping steps; is in the window. Then the window is complete; was cut
# short by the task; was cut short by the program's end; or could not be recorded.
IDLE, SKIPPING, RECORDING = "idle", "skipping", "recording"
DONE, CUT, ENDED, FAILED = "done", "cut", "ended", "failed"
FINAL_STATES = (DONE, CUT, ENDED, FAILED)

# The rank, world size, local rank and local size that each launcher gives its processes.
_SLURM = ("SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID", "SLURM_NTASKS_PER_NODE")
_TORCHRUN = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
_MPI = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    ("HOROVOD_RANK", "HOROVOD_SIZE", "HOROVOD_LOCAL_RANK", "HOROVOD_LOCAL_SIZE"),
]
RANK_VARIABLES: dict[str, list[tuple[str, ...]]] = {
    "torchrun": [_TORCHRUN],
    "srun": [("PROFSWEEP_RANK", "PROFSWEEP_RANKS", "PROFSWEEP_RANK", "PROFSWEEP_RANKS"), _SLURM],
    "mpi": [*_MPI, _SLURM],
    # The batch script itself has SLURM_PROCID and SLURM_NTASKS too, though it is only one process.
    "script": [_TORCHRUN, *_MPI, ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")],
}

# Set by a task whose command is a launcher: JSON with the launcher's kind and the arguments that start a rank's task.
ADOPT_VARIABLE = "PROFSWEEP_ADOPT"
# Set by `profsweep watch`: JSON with the fields of watching.protocol.Order.
WATCH_VARIABLE = "PROFSWEEP_WATCH"
WATCH_PROBE_VARIABLE = "PROFSWEEP_WATCH_PROBE"
"""BOOT_FOLDER, for capture/watch/preload/."""
# Set for job.sh's lines in the sandbox: the descriptor through which they hand the job back, and the study's folder.
SET_UP_VARIABLE, STUDY_VARIABLE = "PROFSWEEP_SET_UP", "PROFSWEEP_STUDY"
SANDBOX_LIBRARY, SANDBOX_VARIABLE = "libprofsweep", "PROFSWEEP_SANDBOX"
# Set in an allocation that is larger than the run: the nodes that are not the run's.
OTHER_NODES_VARIABLE = "PROFSWEEP_OTHER_NODES"
# Set where the profiler prints elsewhere than the program: the descriptors of the program's output and errors.
OUTPUT_VARIABLE = "PROFSWEEP_OUTPUT"

LIBRARY_NAME = re.compile(r"\.so(\.\d+)*$")

Notice = Dict[str, Any]


class Ahead(NamedTuple):
    """How to skip ahead. A rank may miss an order, so each says all that holds, and closes the window too."""

    step: int = 0
    """The count of steps at which every rank does the next three things, each of which is 0 or 1."""
    ends_epoch: int = 0
    replays: int = 0
    """The next epoch begins with the samples that this one has had."""
    sets_off: int = 0
    """The trainer validates and saves its checkpoints."""
    validation_batches: int = 0
    """After so many, a validation's loader runs out. 0 for no limit."""
    last_batches: int = 0
    """An epoch that is ended gives so many more batches, or those that its workers have been asked for."""


class Turn(NamedTuple):
    """Every rank makes steps until it has made `until` in all, and then waits for a turn with a higher `serial`."""

    serial: int = 0
    until: int = 0
    timed_from: int = 0
    """The count of steps from which it is timed."""
    accounts: int = 0
    """1 if the program is to give an account of its training at the end."""
    state: int = 0
    """SAVE_STATE or LOAD_STATE, before the first step."""
    releases: int = 0
    """1 if the task is to take the data out of the page cache at the end."""


def turn_order(turn: Turn, ahead: Ahead) -> str:
    return " ".join(map(str, [TURN, *turn, *ahead]))


def read_turn(numbers: list[int]) -> tuple[Turn, Ahead]:
    return Turn(*numbers[: len(Turn._fields)]), Ahead(*numbers[len(Turn._fields) :])


def notice(id: str, /, **figures: Any) -> Notice:
    """A warning. Its words are in results/notices.yaml, under its id."""
    return {"id": id, "figures": figures}


def launcher_variables(launcher: str, environment: Mapping[str, str]) -> dict[str, str]:
    """What `launcher` says of this process, under the names that torch.distributed reads. Empty if it is no rank."""
    for names in RANK_VARIABLES.get(launcher, ()):
        if environment.get(names[0], "").isdigit():
            pairs = zip(_TORCHRUN, names)
            return {ours: environment[name] for ours, name in pairs if environment.get(name, "").isdigit()}
    return {}


def is_in_sandbox() -> bool:
    """The loader only warns if it cannot preload the library, and runs the program without it."""
    with open("/proc/self/maps", errors="replace") as maps:
        return SANDBOX_LIBRARY in maps.read()


def file_digest(path: str | os.PathLike[str]) -> str:
    """Empty for a file that is too large to be source or config."""
    import zlib

    with open(path, "rb") as file:
        content = file.read(MOST_FILE_BYTES + 1)
    return f"{len(content):x}-{zlib.crc32(content):08x}" if len(content) <= MOST_FILE_BYTES else ""


def write_json(path: str | os.PathLike[str], content: Any) -> None:
    folder, name = os.path.split(path)
    scratch = os.path.join(folder, f".{name}.{os.urandom(6).hex()}.tmp")
    with open(scratch, "w") as file:
        file.write(json.dumps(content))
    os.replace(scratch, path)


def read_json(path: str | os.PathLike[str]) -> Any:
    with open(path) as file:
        return json.load(file)
