"""How a program's processes are laid out over nodes and tasks, and whether its capture settings agree."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from profsweep.capture import credentials
from profsweep.capture.profilers import ncu
from profsweep.capture.profilers.nsys import reserved_flag
from profsweep.errors import ProfsweepError
from profsweep.study.commands import ranks, shell
from profsweep.study.commands.calls import Call, follow

_WORD = r"(?:^|[\s/;&(])(?:{})\s"
_IN_COMMAND = {
    "torchrun": re.compile(_WORD.format(r"torchrun|torch\.distributed\.(?:run|launch)")),
    # A command's own srun starts ranks just as mpirun does.
    "mpi": re.compile(_WORD.format("mpirun|mpiexec|horovodrun|poprun|srun")),
}
# These start several ranks as torchrun does, but a single one as a plain child.
_LIKE_TORCHRUN = re.compile(_WORD.format(r"accelerate\s+launch|deepspeed|fabric\s+run"))
LAUNCHER_OF = {"torchrun": "torchrun", "mpirun": "mpi", "poprun": "mpi", "srun": "mpi"}
_SCRIPT = re.compile(r"(?:^|[;&|\n])\s*(?:\w+=\S*\s+|exec\s+)*(?:(?:\S*/)?(?:ba|da|z)?sh\s|\S+\.(?:ba)?sh(?:\s|$))")
_SET_IN_A_TASK = re.compile(
    r"\$\{?(?:MASTER_(?:ADDR|PORT)|(?:LOCAL_)?(?:RANK|WORLD_SIZE)|SLURM_(?:PROC|NODE|LOCAL)ID)\b"
)
_WINDOW_KEYS = ({"skip", "record"}, {"skip", "epoch"}, {"delay", "duration"})


@dataclass(frozen=True)
class Layout:
    launcher: str
    nodes: int
    tasks_per_node: int
    """Slurm tasks, which under torchrun are not ranks."""
    ranks: int
    held: bool = field(default=False, compare=False)
    """The command is known to hold its launcher, perhaps in a script or a variable."""

    def program(self, command: str) -> str:
        """The command as shell words, behind its launcher if it names none."""
        words = shell.as_program(command)
        is_plain = words == command.strip()
        if is_plain and _SET_IN_A_TASK.search(words):  # job.sh would expand it too early
            words = f"bash -c {shlex.quote(words)}"
        return self.added(command) + words

    def added(self, command: str) -> str:
        """The launcher that goes in front of the command, if any. A script is taken to hold its own."""
        if self.held or names_launcher(command) or _SCRIPT.search(command.strip()):
            return ""
        return {"torchrun": "torchrun --no-python ", "mpi": f"mpirun -np {self.ranks} "}.get(self.launcher, "")


def names_launcher(command: str) -> bool:
    return any(pattern.search(command) for pattern in (*_IN_COMMAND.values(), _LIKE_TORCHRUN))


def lay_out(launcher: str, command: str, resources: dict[str, Any], calls: Sequence[Call] = ()) -> Layout:
    """`resources` has only nodes, gpus, ipus and tasks_per_node. Without `calls`, the command's text alone decides."""
    nodes, asked = resources["nodes"], resources.get("tasks_per_node") or resources["gpus"]
    start = ranks.start(calls or follow(command, Path(os.devnull), {}))
    own = start if calls else None
    stated = (start.on_each_of(nodes) if start and launcher not in ("srun", "poprun") else 0) or 1
    if launcher == "auto":
        named = next((name for name, pattern in _IN_COMMAND.items() if pattern.search(command)), "")
        launcher = LAUNCHER_OF.get(own.kind, "") if own else named
        if not launcher and (own or _LIKE_TORCHRUN.search(command)):
            launcher = "torchrun" if nodes * (asked or stated) > 1 else "none"
        if not launcher and (spawned := _spawned_on_a_node(calls, resources)) > 1:
            return Layout("none" if nodes == 1 else "srun", nodes, 1, nodes * spawned)
        launcher = launcher or ("srun" if nodes * (asked or 1) > 1 else "none")
    if launcher == "none":
        # One process may drive all the GPUs, so they say nothing of the number of ranks.
        return Layout(launcher, nodes, 1, resources.get("tasks_per_node") or 1)
    per_node = asked or stated
    return Layout(launcher, nodes, 1 if launcher == "torchrun" else per_node, nodes * per_node, held=bool(own))


def _spawned_on_a_node(calls: Sequence[Call], resources: dict[str, Any]) -> int:
    """One task on each of several nodes says that a program which may spawn its ranks does."""
    tasks, spawns = resources.get("tasks_per_node", 0), ranks.spawner(calls)[1]
    if spawns == "always" or (spawns == "perhaps" and tasks == 1 < resources["nodes"]):
        return int(tasks if tasks > 1 else resources["gpus"])
    return 0


def check(settings: dict[str, Any], layout: Layout, profiler_options: list[str]) -> None:
    """Refuses before the queue what would fail in the job, or put a credential into job.sh."""
    steps, capture = settings.get("steps", {}), settings.get("capture", {})
    window = steps if isinstance(steps, dict) else {}  # `epoch` and `auto` have no keys
    keys = {key for key, value in window.items() if value is not False} - {"marker"}
    if not any(keys <= allowed for allowed in _WINDOW_KEYS):
        raise ProfsweepError(
            f"`steps` has {' and '.join(f'`{key}`' for key in sorted(keys))}, which belong to different windows. "
            "Keep `skip` with `record` or `epoch`, or `delay` with `duration`, and set the others to null."
        )
    if len(settings.get("total", {})) > 1:
        raise ProfsweepError("`total` has both `epochs` and `steps`. Keep the one that ends the training.")
    if keys == {"delay"}:
        raise ProfsweepError("`steps` has a `delay` but no `duration`. Say for how many seconds to record.")
    if layout.launcher == "none" and layout.nodes > 1:
        raise ProfsweepError(f"`launcher: none` would use only one of the {layout.nodes} nodes. Choose a launcher.")
    if min(capture.get("trace_ranks", [0])) >= max(layout.ranks, settings["resources"]["gpus"]):
        raise ProfsweepError(
            f"`capture.trace_ranks` names no rank of a run that has {layout.ranks}. They count from 0."
        )
    if "nsys" in settings and (flag := next(filter(None, map(reserved_flag, profiler_options)), "")):
        raise ProfsweepError(f"`nsys` cannot hold `{flag}`: profsweep names the report, and `steps` sets the window.")
    if "ncu" in settings and (own := next(filter(None, map(ncu.RESERVED.match, profiler_options)), None)):
        raise ProfsweepError(f"`ncu` cannot hold `{own[0]}`: profsweep names the report, and chooses what is measured.")
    literal = {name: str(value) for name, value in settings.get("env", {}).items() if not shell.RESERVED.search(value)}
    found = credentials.find_secrets(literal, capture.get("secrets", ()), capture.get("not_secrets", ()))
    for name in credentials.searchable(found):
        raise ProfsweepError(
            f"`env.{name}` looks like a credential, and would be written into every job.sh. Export it in your shell "
            "instead, from where it reaches the program. If it is none, list it in `capture.not_secrets`."
        )
