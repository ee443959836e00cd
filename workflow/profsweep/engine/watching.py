"""Starts the user's real job so that each Python gets the probe. If the disk fails us, the job runs unwatched."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from profsweep import paths
from profsweep.capture.control import CaptureError
from profsweep.capture.sandbox.library import without_separators
from profsweep.capture.script.options import words_of
from profsweep.capture.script.slurm_options import SBATCH
from profsweep.errors import ProfsweepError, describe
from profsweep.probe import protocol
from profsweep.probe.watching.protocol import RECORDS, Order, read_order
from profsweep.results import watched

_PATIENCE_S, _PRELOAD = 20, "LD_PRELOAD"
_JOB = re.compile(rb"(?:Submitted batch job )?(\d+)(?:;\S+| on cluster \S+)?\s*")


class Launch(NamedTuple):
    command: list[str]
    variables: dict[str, str]
    out: Path | None
    """None if the job runs unwatched."""

    @property
    def submits(self) -> bool:
        return os.path.basename(self.command[0]) == "sbatch"


def prepare(command: Sequence[str], out: Path | None, marker: str) -> Launch:
    as_it_is = Launch(list(command), dict(os.environ), None)
    if protocol.FOLDER_VARIABLE in os.environ or protocol.SANDBOX_VARIABLE in os.environ:
        return as_it_is  # the script that says `watch` is being profiled
    folder = (out or _usual_folder()).absolute()
    try:
        library = _library()
        _make_folder(folder)
    except (OSError, CaptureError) as error:
        print(f"profsweep: {describe(error)} The job runs, but is not watched.", file=sys.stderr)
        return as_it_is
    if out is None and os.environ.get("SLURM_PROCID", "0") == "0":
        print(f"profsweep: watching. See `profsweep status {folder}`.", file=sys.stderr)
    ours = {
        protocol.WATCH_VARIABLE: json.dumps(Order(str(folder), time.time(), marker)._asdict()),
        protocol.WATCH_PROBE_VARIABLE: protocol.BOOT_FOLDER,
        _PRELOAD: library,
    }
    words, inherits_preloads = _exporting(as_it_is.command, list(ours)) if as_it_is.submits else (list(command), True)
    if inherits_preloads and (others := os.environ.get(_PRELOAD)):  # a sanitizer insists on being first
        ours[_PRELOAD] = others if library in others else f"{others}:{library}"
    return Launch(words, as_it_is.variables | ours, folder)


def submit(launch: Launch) -> int:
    """Runs sbatch, whose output is passed on, and notes the job. Gives sbatch's exit status."""
    with subprocess.Popen(launch.command, env=launch.variables, stdout=subprocess.PIPE) as sbatch:
        for line in sbatch.stdout or ():
            sys.stdout.write(os.fsdecode(line))
            sys.stdout.flush()
            if launch.out and (job := _JOB.fullmatch(line)):
                with suppress(OSError):
                    (launch.out / watched.SUBMITTED).mkdir(exist_ok=True)
                    (launch.out / watched.SUBMITTED / job[1].decode()).touch()
    return sbatch.returncode


def _usual_folder() -> Path:
    """Every rank of a batch job, and the same job after a requeue, comes to the same one."""
    if protocol.WATCH_VARIABLE in os.environ:
        return Path(read_order().out)
    in_batch_job = os.environ.get("ENVIRONMENT") == "BATCH" or "SLURM_STEP_NUM_TASKS" in os.environ
    job = os.environ.get("SLURM_JOB_ID") if in_batch_job else None
    return Path("watched", job or f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{os.getpid()}")


def _library() -> str:
    if os.pathsep in protocol.BOOT_FOLDER:
        raise OSError(f"PYTHONPATH cannot hold {protocol.BOOT_FOLDER}, which has a colon.")
    return without_separators((paths.PACKAGE / f"capture/watch/libwatch-{os.uname().machine}.so").resolve(strict=True))


def _make_folder(folder: Path) -> None:
    """In a thread, since the disk may hang."""
    outcome: list[Exception | None] = [OSError(f"{folder} does not answer.")]

    def make() -> None:
        try:
            watched.refuse_if_taken(folder)
            watched.mark(folder, Path.cwd())
            (folder / RECORDS).mkdir(exist_ok=True)
            outcome.append(None)
        except (OSError, ProfsweepError) as error:
            outcome.append(error)

    thread = threading.Thread(target=make, daemon=True)
    thread.start()
    thread.join(_PATIENCE_S)
    if error := outcome[-1]:
        raise error


def _exporting(command: list[str], ours: list[str]) -> tuple[list[str], bool]:
    """Where sbatch's `--export` keeps the shell's variables from the job, ours are added to it.

    Also says whether the job would have had the shell's LD_PRELOAD.
    """
    options, rest = SBATCH.split(command[1:])
    given = [option.value for option in options if option.name == "--export"]
    exported = given[-1] if given else os.environ.get("SBATCH_EXPORT") or _exported_by_script(rest)
    names = [name for name in (exported or "ALL").split(",") if name.upper() != "NONE"]
    if {"ALL", "NIL"} & {name.upper() for name in names}:
        return command, True
    added = [name for name in ours if name not in {one.partition("=")[0] for one in names}]
    return [command[0], *words_of(options), f"--export={','.join([*names, *added])}", *rest], _PRELOAD in names


def _exported_by_script(words: list[str]) -> str | None:
    from profsweep.study.batch import directives

    with suppress(OSError, ProfsweepError):  # sbatch will say what is wrong with it
        if words and Path(words[0]).is_file():
            return directives.read(Path(words[0]).read_text(errors="replace"), words[0], is_profiled=False)[0].get(
                "--export"
            )
    return None
