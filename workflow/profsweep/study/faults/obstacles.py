"""What keeps a command from being captured as the config says."""

import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from profsweep.capture import profilers
from profsweep.probe.tracers import NEEDS
from profsweep.study.commands import ranks
from profsweep.study.commands.calls import LAUNCHERS, Call, read, stages
from profsweep.study.faults import Fault, place
from profsweep.study.jobs.launch import LAUNCHER_OF, Layout
from profsweep.study.settings.scalars import Scalar
from profsweep.study.settings.yamlfile import shown
from profsweep.wording import count

_DIRECTIVE = re.compile(r"^#SBATCH\s", re.MULTILINE)
_STARTS_PYTHON = re.compile(r"\bsubprocess\b|\bos\.(system|exec|spawn)")


def find(
    command: Scalar, calls: Sequence[Call], settings: dict[str, Any], layout: Layout, launcher: str, profiler: str
) -> Iterator[Fault]:
    """`launcher` is the one that the config names, or `auto`."""
    programs = [call for call in calls if not call.is_chore]
    yield from _batch_scripts(command, calls, programs)
    yield from _without_probe(command, programs, settings, profiler)
    if launcher != "srun":
        yield from _launchers(command, programs, settings["resources"], layout)
    spawner, spawns = ranks.spawner(programs)
    if (
        spawner
        and spawns == "perhaps"
        and (launcher, layout.launcher) == ("auto", "srun")
        and layout.tasks_per_node > 1
    ):
        problem = f"{shown(spawner.file)} can spawn its ranks, but also reads a launcher's, so each is started for it."
        once = "launcher: none" if layout.nodes == 1 else "resources.tasks_per_node: 1"
        remedy = f"Set `{once}` if it spawns them here, and `launcher: srun` if not."
        yield Fault(place(command, spawner, spawner.program), problem, remedy)


def _batch_scripts(command: Scalar, calls: Sequence[Call], programs: Sequence[Call]) -> Iterator[Fault]:
    def remedy(script: str) -> str:
        return f"Make a study of the script with `profsweep init DIR --from {script}`."

    submitting = [call for call in programs if call.stages[-1].kind == "sbatch"]
    for call in submitting:
        files = [word for word in call.stages[-1].words[1:] if _DIRECTIVE.search(read(call.folder / word))]
        problem = "`sbatch` would submit the whole job again from each capture, and nothing of it would be profiled."
        script = shlex.quote(shown(call.folder / files[0])) if files else "SCRIPT"
        yield Fault(place(command, call, "sbatch"), problem, remedy(script), fatal=submitting == programs)
    problem = "Its #SBATCH lines are ignored: a capture asks Slurm for `resources` alone."
    for file in dict.fromkeys([*(file for call in calls for file in call.scripts), *(call.file for call in programs)]):
        if found := _DIRECTIVE.search(text := read(file)):
            line = text.count("\n", 0, found.start()) + 1
            yield Fault(f"{shown(file)}:{line}", problem, remedy(shlex.quote(shown(file))))
    if _DIRECTIVE.search(command):
        yield Fault(command.origin_of("#SBATCH"), problem, remedy("SCRIPT"))


def _without_probe(
    command: Scalar, programs: Sequence[Call], settings: dict[str, Any], profiler: str
) -> Iterator[Fault]:
    steps = settings.get("steps")
    by_clock = isinstance(steps, dict) and "duration" in steps
    # Some profilers are started by the probe in any window.
    if (
        "collect" in settings[profiler]
        or not profilers.load(profiler).needs_steps
        or (by_clock and profilers.load(profiler).tracer not in NEEDS)
    ):
        return
    lost = [(call, how) for call in programs if (how := _loses_probe(call))]
    for call, (name, option) in lost:
        may_start_another = name == "python" and _STARTS_PYTHON.search(read(call.file))
        problem = f"`{name} {option}` keeps out the probe, which starts through PYTHONPATH, so no step would be seen."
        remedy = f"Leave out `{option}`, or time it under `none` or `nsys` with `steps: {{delay: 5, duration: 30}}`."
        fatal = len(lost) == len(programs) and not by_clock and not may_start_another
        yield Fault(place(command, call, option), problem, remedy, fatal)


def _loses_probe(call: Call) -> tuple[str, str] | None:
    chain = call.stages
    if not any(stage.kind == "python" for stage in chain) and (text := read(call.file)).startswith("#!"):
        chain = [*chain[:-1], *stages(text[2:].partition("\n")[0].split()), chain[-1]]
    for at, stage in enumerate(chain):
        # A launcher hands PYTHONPATH on to its ranks, even if it ignores it.
        is_last_python = stage.kind == "python" and not any(later.kind in LAUNCHERS for later in chain[at:])
        for name, value in stage.options:
            if is_last_python and re.fullmatch(r"-[bBdEiIOPqsSuvx]*[IES]\w*", name):
                return "python", name
            if stage.kind == "env" and name in ("-", "-i", "--ignore-environment"):
                return "env", name
            if stage.kind == "env" and re.fullmatch(r"(-u|--unset)PYTHONPATH", name + value):
                return "env", f"{name} {value}".strip()
    return None


def _launchers(command: Scalar, programs: Sequence[Call], resources: dict[str, Any], layout: Layout) -> Iterator[Fault]:
    nodes, key = resources["nodes"], "tasks_per_node" if "tasks_per_node" in resources else "gpus"
    start, expected = ranks.start(programs), nodes * resources[key]
    for call, stage in [(each, stage) for each in programs for stage in ranks.launchers(each)]:
        name = stage.words[0].rpartition("/")[2]
        where = place(command, call, name)
        repeated = f"`{name}` would run in each of the {nodes * layout.tasks_per_node} tasks that profsweep starts."
        if layout.launcher == "srun":
            remedy = f"Set `launcher: {LAUNCHER_OF.get(stage.kind, 'torchrun')}`, or `launcher: srun` if that is meant."
            yield Fault(where, repeated, remedy)
        elif stage.kind == "srun" and layout.launcher == "torchrun" and nodes > 1:
            yield Fault(where, repeated, "Leave it out.")
        elif start is None or ranks.of_stage(stage) != start:
            continue
        elif start.nodes not in (0, nodes):
            problem = f"`{name}` expects {count(start.nodes, 'node')}, but `resources.nodes` is {nodes}."
            yield Fault(where, problem, "Remove one of the two, or write `{{ nodes }}` in the command.")
        elif expected and (stated := start.per_node * nodes or start.total) not in (0, expected):
            problem = (
                f"`{name}` starts {count(stated, 'rank')}, but `resources.{key}` means {expected}: the run would fail."
            )
            remedy = "Remove one of the two, or set `resources.tasks_per_node` to the ranks on each node."
            yield Fault(where, problem, remedy)
