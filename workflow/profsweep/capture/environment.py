"""The variables that the program starts with."""

from __future__ import annotations

import atexit
import os
import re
import shutil
import socket
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from profsweep.capture.control import Control
from profsweep.capture.processes import wait_until
from profsweep.probe import offline, protocol
from profsweep.probe.job import Job


@lru_cache(maxsize=None)
def boot_folder() -> str:
    """PYTHONPATH cannot hold a path with a colon, so that is reached through a link."""
    if os.pathsep not in protocol.BOOT_FOLDER:
        return protocol.BOOT_FOLDER
    runtime, folder = Path(protocol.BOOT_FOLDER).parents[2], tempfile.mkdtemp(prefix="profsweep-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (link := Path(folder, "runtime")).symlink_to(runtime)
    return str(link / Path(protocol.BOOT_FOLDER).relative_to(runtime))


def host_name() -> str:
    return os.environ.get("SLURMD_NODENAME") or socket.gethostname().split(".")[0]


def for_program(out: Path, job: Job, control: Control, is_first_task: bool) -> dict[str, str]:
    """This process's variables, with the probe, and with defaults for those that the user has not set."""
    output = str(out / "output")
    defaults = {
        "PROFSWEEP_RUN_DIR": output,
        # What a program printed is in the log when it hangs or is killed.
        "PYTHONUNBUFFERED": "1",
        **_rendezvous(control, is_first_task, job.poll_seconds),
    }
    threads = _threads(job.threads, job.ranks or 1)
    if threads and job.launcher != "torchrun":  # which sets it as it would in the user's own job
        defaults["OMP_NUM_THREADS"] = str(threads)
    probe = {"PYTHONPATH": _probe_first(os.environ.get("PYTHONPATH", "")), "BASH_ENV": f"{boot_folder()}/keep.bash"}
    if "BASH_ENV" in os.environ and not _is_boot_folder(os.path.dirname(os.environ["BASH_ENV"])):
        probe["PROFSWEEP_BASH_ENV"] = os.environ["BASH_ENV"]
    return {**defaults, **os.environ, **for_trackers(out, job), **probe}


def for_trackers(out: Path, job: Job) -> dict[str, str]:
    return offline.variables(str(out / "output"), os.environ) if job.capture.offline else {}


def _rendezvous(control: Control, is_first_task: bool, poll_seconds: float) -> dict[str, str]:
    """The first task is on rank 0's node, so it chooses."""
    if is_first_task:
        control.share("rendezvous", {"MASTER_ADDR": _address(), "MASTER_PORT": str(_free_port())})
    wait_until(lambda: control.stop_reason() or control.shared("rendezvous"), float("inf"), poll_seconds)
    return control.shared("rendezvous") or {}


def _threads(asked: int | None, ranks: int) -> int | None:
    """Left alone, each rank would start a thread for every core of the node."""
    cores = len(os.sched_getaffinity(0))
    if "SLURM_JOB_ID" not in os.environ:
        return min(asked or cores, max(1, cores // ranks)) if asked or ranks > 1 else None
    allocated = int(os.environ.get("SLURM_CPUS_ON_NODE", cores)) * int(os.environ.get("SLURM_JOB_NUM_NODES", 1))
    return asked or min(cores, max(1, allocated // ranks))


def _address() -> str:
    name = socket.gethostname()
    try:
        socket.getaddrinfo(name, None)
    except OSError:
        return os.environ.get("SLURMD_NODENAME", "127.0.0.1")
    return name


def _free_port() -> int:
    """Below the range from which the kernel gives ports to outgoing connections, which could take it meanwhile."""
    for _ in range(100):
        port = 15000 + int.from_bytes(os.urandom(2), "big") % 14000
        with socket.socket() as trial:
            try:
                trial.bind(("", port))
            except OSError:
                continue
        break
    return port


def keep_probe(command: list[str]) -> list[str]:
    """`env PYTHONPATH=src python train.py` would drop the probe. So would a script, in any shell but bash."""
    by_sh = os.path.basename(command[0]) in ("sh", "dash")
    with suppress(OSError, IndexError), open(command[by_sh], "rb") as file:
        text = file.read(1 << 16)
        if b"PYTHONPATH=" in text and (by_sh or re.match(rb"#!.*\b(da)?sh\s*\n", text)):
            return ["bash", *command[by_sh:]]
    if os.path.basename(command[0]) != "env":
        return command
    prefix = "PYTHONPATH="
    return [prefix + _probe_first(word[len(prefix) :]) if word.startswith(prefix) else word for word in command]


def _probe_first(path: str) -> str:
    others = [entry for entry in path.split(os.pathsep) if not _is_boot_folder(entry)] if path else []
    return os.pathsep.join([boot_folder(), *others])


def _is_boot_folder(path: str) -> bool:
    return os.path.realpath(path) == os.path.realpath(protocol.BOOT_FOLDER)


def torchrun_defaults(environment: Mapping[str, str], ranks: int | None, nodes: int, node: int) -> dict[str, str]:
    """torchrun takes each option that its command line lacks from PET_<OPTION>."""
    defaults = {
        "PET_NNODES": str(nodes),
        "PET_NODE_RANK": str(node),
        **{f"PET_{name}": environment[name] for name in ("MASTER_ADDR", "MASTER_PORT") if name in environment},
    }
    if ranks:
        defaults["PET_NPROC_PER_NODE"] = str(max(1, ranks // nodes))
    return defaults
