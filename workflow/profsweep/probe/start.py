"""What the probe does as Python starts. It imports no framework: it waits for the program to."""

from __future__ import annotations

import json
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from . import batch_script, frameworks, job, offline, process, protocol, recorders, tracers
from .parts import Probe
from .schedule import Schedule
from .stages import stages_of


def start() -> None:
    if protocol.ADOPT_VARIABLE in os.environ:
        _become_task(json.loads(os.environ[protocol.ADOPT_VARIABLE]))
        return
    folder = os.environ.get(protocol.FOLDER_VARIABLE)
    batch_script.prepare(folder)
    if folder is None and protocol.WATCH_VARIABLE in os.environ:
        _watch()
    elif folder and os.path.isdir(folder):
        _capture(folder)


def _watch() -> None:
    from .watching.link import WatchLink
    from .watching.protocol import read_order

    order = read_order()
    as_it_is = job.Capture(divert_checkpoints=False, offline=False, skip_ahead=False)
    probe = Probe(job.Job(kind=job.WATCH, steps=job.Steps(marker=order.marker), capture=as_it_is), order.out, WatchLink)
    probe.events.switched_off.listen(probe.hooks.switch_off)
    recorders.attach_to_watch(probe)
    _follow(probe, Schedule(probe))


def _capture(folder: str) -> None:
    probe = Probe(job.Job.from_json(protocol.read_json(os.path.join(folder, job.FILE))), folder)
    if probe.job.capture.divert_checkpoints and not protocol.is_in_sandbox():
        print(f"profsweep: {sys.executable} is outside the sandbox.", file=sys.stderr, flush=True)
        os._exit(1)
    schedule = Schedule(probe)
    probe.link.take_orders(schedule.obey)
    if probe.job.task.hidden_variables:
        probe.hooks.feature("credentials").attempt(_restore_variables, probe.job.task)
    with open(os.path.join(folder, "attached"), "a") as attached:
        attached.write(f"{os.getpid()}\n")

    recorders.attach(probe)
    _follow(probe, schedule)
    if probe.job.capture.offline:
        offline.attach(probe)
    tracers.attach(probe)
    sys.meta_path.append(_OwnPackage())


def _follow(probe: Probe, schedule: Schedule) -> None:
    schedule.run(stages_of(probe.job.kind, schedule))
    frameworks.attach(probe)
    sys.profsweep_step = probe.events.marked_step  # type: ignore[attr-defined]


def _become_task(adopt: dict[str, Any]) -> None:
    """If this process is one of the launcher's ranks, start it again below a task of its own."""
    is_one_liner = sys.argv[0] in ("-c", "-", "")  # in a rank's shell script
    if protocol.launcher_variables(adopt["launcher"], os.environ) and not is_one_liner:
        process.start_again_below(adopt["arguments"])


def _restore_variables(task: job.Task) -> None:
    """Only in the first Python below the profiler: its children inherit them, unless it takes them away."""
    restored = "PROFSWEEP_SECRETS_RESTORED"
    if os.environ.get(restored) == str(task.pid):
        return
    with open(f"/proc/{task.pid}/environ", "rb") as file:
        for entry in file.read().split(b"\0"):
            name, _, value = os.fsdecode(entry).partition("=")
            if name in task.hidden_variables:
                os.environ.setdefault(name, value)
    os.environ[restored] = str(task.pid)


class _OwnPackage:
    """Lets `import profsweep` succeed during a capture where it is not installed."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "profsweep":
            return None
        return PathFinder.find_spec(name, [os.path.dirname(os.path.dirname(os.path.dirname(__file__)))])
