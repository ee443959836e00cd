"""The command line that job.sh calls."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from profsweep.capture import processes, profilers
from profsweep.probe.protocol import AUTO, SETTLE, Settings


def main(words: list[str]) -> int:
    split = words.index("--") if "--" in words else len(words)
    parser = _parser()
    args = parser.parse_args(words[:split])
    args.words, args.command = words[:split], words[split + 1 :]
    if not args.command:
        parser.error("give the command after --")
    if not os.path.exists("/proc/self/stat"):
        parser.error("a capture needs Linux")
    if args.role == "spread":
        return _spread(args.tasks, args.command)
    args.out = args.out.absolute()
    if args.role == "supervise":
        from profsweep.capture.supervisor import Supervisor

        return Supervisor(args).run()
    if args.launcher in ("torchrun", "mpi") and not args.adopted:
        from profsweep.capture.launcher_task import LauncherTask

        return LauncherTask(args).run()
    from profsweep.capture.task import ProgramTask

    args.window = "epoch" if args.epoch else "steps" if args.duration is None else "seconds"
    profiler = profilers.load(args.profiler)
    if args.auto and profiler.can_wait and not args.collect:
        args.window = SETTLE if profiler.tracer else AUTO
    if args.skip is None:
        args.skip = 0 if args.epoch else Settings.skip
    return ProgramTask(args).run()


def _spread(tasks: int, command: list[str]) -> int:
    variables = [{**os.environ, "PROFSWEEP_RANK": str(rank), "PROFSWEEP_RANKS": str(tasks)} for rank in range(tasks)]
    processes.Interruption()  # the tasks wind down first
    children = [processes.Child(command, own) for own in variables]
    processes.wait_until(lambda: any(c.poll() for c in children) or all(c.poll() == 0 for c in children), float("inf"))
    return max(child.poll() or 0 for child in children)


def _parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--out", type=Path, required=True, help="the run's folder, which every node can reach")
    common.add_argument("--profiler", required=True, choices=profilers.names())

    parser = argparse.ArgumentParser(prog="capture", description="Capture one run, inside its job.")
    roles = parser.add_subparsers(dest="role", required=True)

    add = roles.add_parser("supervise", parents=[common], help="once a job: watch the tasks and judge").add_argument
    add("--minutes", type=float, help="the job's time limit")
    add("--elapsed", type=float, default=0, help="seconds of it that are already used")
    add("--ranks", type=int, help="the world size that the program must have; default: any")
    add("--or-ranks", type=int, help="a second world size to accept")
    add("--scratch", help="node-local folder for files in progress; default: the temporary folder")
    add("--before", action="append", default=[], help="shell command to run first")
    add("--after", action="append", default=[], help="shell command to run last, whatever happens")
    add("--secret", action="append", default=[], help="a further variable to treat as a credential")
    add("--not-secret", action="append", default=[], help="a variable that only looks like a credential")

    add = roles.add_parser("task", parents=[common], help="once a Slurm task: run the program").add_argument
    add("--launcher", default="none", choices=["none", "srun", "torchrun", "mpi"])
    add("--threads", type=int, help="for each rank, unless OMP_NUM_THREADS is set")
    add(
        "--auto",
        action="store_true",
        help="choose the window; where the profiler cannot wait, --skip and --record hold",
    )
    add("--stepless-seconds", type=float, default=30, help="how long a model may run without steps; 0 for ever")
    add("--no-tracking", action="store_true", help="do not note the files that the program reads")
    add("--no-lines", action="store_true", help="do not sample the lines that the program is at")
    add("--no-inspection", action="store_true", help="make no steps after the window for modules and FLOPs")
    add("--real-checkpoints", action="store_true", help="let the program write its checkpoints where it says")
    add("--skip", type=int, help=f"steps before the window; default: {Settings.skip}, or 0 with --epoch")
    add("--record", type=int, default=Settings.record, help="steps in the window")
    add("--epoch", action="store_true", help="record to the end of the epoch")
    add("--delay", type=float, default=0, help="seconds before the window")
    add("--duration", type=float, help="seconds in the window")
    add("--marker", default="", metavar="MODULE:FUNCTION", help="the call that is one step")
    add("--trace-ranks", type=lambda text: [int(rank) for rank in text.split(",")], help="default: all")
    add("--collect", default="", metavar="GLOB", help="take the program's own traces, and start no profiler")
    add("--option", action="append", default=[], help="--flag=value for the profiler's command, or key=value")
    add("--apply", action="append", default=[], metavar="REMEDY=VALUE", help="change the program so")
    add("--sample-seconds", type=float, default=0.1, help="interval of GPU and host samples; 0 for none")
    add("--adopted", action="store_true", help=argparse.SUPPRESS)

    add = roles.add_parser("spread", help="start several tasks on this machine, as srun would").add_argument
    add("--tasks", type=int, required=True)
    return parser
