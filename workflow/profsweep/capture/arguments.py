"""The command line that job.sh calls. All settings are in the job.json of the run's folder."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from profsweep.capture import processes
from profsweep.capture.control import Control


def main(words: list[str]) -> int:
    split = words.index("--") if "--" in words else len(words)
    parser = _parser()
    args, command = parser.parse_args(words[:split]), words[split + 1 :]
    if not command:
        parser.error("give the command after --")
    if not os.path.exists("/proc/self/stat"):
        parser.error("a capture needs Linux")
    if args.role == "spread":
        return _spread(args.tasks, command)
    out = args.out.absolute()
    if args.role == "supervise":
        from profsweep.capture.supervisor import Supervisor

        return Supervisor(out, command, args.option, args.elapsed).run()
    job = Control(out).job()
    if job.launcher in ("torchrun", "mpi") and not args.adopted:
        from profsweep.capture.launcher_task import LauncherTask

        return LauncherTask(out, job, command).run()
    from profsweep.capture.task import ProgramTask

    return ProgramTask(out, job, command, args.adopted).run()


def _spread(tasks: int, command: list[str]) -> int:
    variables = [{**os.environ, "PROFSWEEP_RANK": str(rank), "PROFSWEEP_RANKS": str(tasks)} for rank in range(tasks)]
    processes.Interruption()  # the tasks wind down first
    children = [processes.Child(command, own) for own in variables]
    processes.wait_until(lambda: any(c.poll() for c in children) or all(c.poll() == 0 for c in children), float("inf"))
    return max(child.poll() or 0 for child in children)


def _parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("out", type=Path, help="the run's folder, which has job.json and which every node can reach")

    parser = argparse.ArgumentParser(prog="capture", description="Capture one run, inside its job.")
    roles = parser.add_subparsers(dest="role", required=True)

    add = roles.add_parser("supervise", parents=[common], help="once a job: watch the tasks and judge").add_argument
    add("--elapsed", type=float, default=0, help="seconds of the time limit that are already used")
    add("--option", action="append", default=[], help="--flag=value for the profiler's command, or key=value")

    add = roles.add_parser("task", parents=[common], help="once a Slurm task: run the program").add_argument
    add("--adopted", action="store_true", help="it is one of the ranks that a launcher has started")

    add = roles.add_parser("spread", help="start several tasks on this machine, as srun would").add_argument
    add("--tasks", type=int, required=True)
    return parser
