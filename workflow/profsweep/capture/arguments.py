"""The command line that job.sh calls. The settings of a capture are in the job.json of the run's folder."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from profsweep.capture import processes
from profsweep.capture.control import CaptureError, Control
from profsweep.probe.job import SCRIPT
from profsweep.probe.protocol import SET_UP_VARIABLE

# Under this prefix, container.sh.j2 takes the values of `env` past those that an image sets.
_KEPT_FROM_IMAGE = "PROFSWEEP_ENV_"


def main(words: list[str]) -> int:
    split = words.index("--") if "--" in words else len(words)
    parser = _parser()
    args, command = parser.parse_args(words[:split]), words[split + 1 :]
    if args.role == "record":
        from profsweep.capture.watch import recorder

        return recorder.run(args.out)
    if not command:
        parser.error("give the command after --")
    if not os.path.exists("/proc/self/stat"):
        parser.error("a capture needs Linux")
    try:
        return _act(args, command, words)
    except CaptureError as error:
        print(error, file=sys.stderr)
        return 1


def _act(args: argparse.Namespace, command: list[str], words: list[str]) -> int:
    """Each role imports only what it needs, since a job starts several."""
    if args.role == "spread":
        return _spread(args.tasks, command)
    if args.role in ("supervise", "outside") and SET_UP_VARIABLE in os.environ:
        from profsweep.capture.sandbox import set_up

        return set_up.hand_back([sys.executable, "-I", os.path.dirname(__file__), *words])
    if args.role == "outside":
        os.execvp(command[0], command)
    out = args.out.absolute()
    if args.role == "sandbox":
        from profsweep.capture.sandbox import set_up

        return set_up.run(out, args.writable, not args.no_fence, command)
    if args.role == "overlay":
        from profsweep.capture.sandbox import overlay

        return overlay.lay_inside(out) if args.inside else overlay.lay(out, command[0], args.writable)
    if args.role == "supervise":
        from profsweep.capture.supervisor import Supervisor

        return Supervisor(out, command, args.option, args.elapsed).run()
    if args.role == "meet":
        from profsweep.capture.script import meeting

        return meeting.run(out, command)
    return _run_task(out, command, args.adopted, args.step, words)


def _run_task(out: Path, command: list[str], is_adopted: bool, step: str | None, words: list[str]) -> int:
    from profsweep.capture import sandboxed_task

    for name in [name for name in os.environ if name.startswith(_KEPT_FROM_IMAGE)]:
        os.environ[name[len(_KEPT_FROM_IMAGE) :]] = os.environ.pop(name)
    job = Control(out).job()
    if sandboxed_task.must_enter(job):
        return sandboxed_task.run(out, job, is_adopted, words)
    if job.launcher == SCRIPT and is_adopted:
        from profsweep.capture.script.python_task import PythonTask

        return PythonTask(out, job, command).run()
    if job.launcher == SCRIPT:
        from profsweep.capture.script import shell_task

        return shell_task.run_step(out, job, command, step) if step else shell_task.run_script(out, job, command)
    if job.launcher in ("torchrun", "mpi") and not is_adopted:
        from profsweep.capture.launcher_task import LauncherTask

        return LauncherTask(out, job, command).run()
    from profsweep.capture.task import ProgramTask

    return ProgramTask(out, job, command, is_adopted).run()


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

    add = roles.add_parser("sandbox", parents=[common], help="run shell lines in the sandbox").add_argument
    add("--writable", action="append", default=[], help="a path that they may write for real")
    add("--no-fence", action="store_true", help="without Landlock")

    add = roles.add_parser("overlay", parents=[common], help="lay other versions over the study after --").add_argument
    add("--writable", action="append", default=[], help="a path that the run may write for real")
    add("--inside", action="store_true", help="it has started itself again in the sandbox")

    roles.add_parser("outside", help="as the last of those lines: go on outside the sandbox, as `supervise` does")

    add = roles.add_parser("supervise", parents=[common], help="once a job: watch the tasks and judge").add_argument
    add("--elapsed", type=float, default=0, help="seconds of the time limit that are already used")
    add("--option", action="append", default=[], help="--flag=value for the profiler's command, or key=value")

    add = roles.add_parser("task", parents=[common], help="once a Slurm task: run the program").add_argument
    add("--adopted", action="store_true", help="it is one of the ranks that a launcher has started")
    add("--step", choices=["srun", "ssh"], help="a batch script has started it on a node, by that program")

    roles.add_parser("meet", parents=[common], help="stand in for a program that a batch script has started")

    roles.add_parser("record", parents=[common], help="once a node of a watched job: write what its ranks send")

    add = roles.add_parser("spread", help="start several tasks on this machine, as srun would").add_argument
    add("--tasks", type=int, required=True)
    return parser
