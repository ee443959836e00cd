"""What a command itself says of its ranks: in its launcher's options, or by spawning them."""

import ast
import re
import warnings
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from profsweep.study.commands.calls import LAUNCHERS, Call, Stage, read

# The options for nodes, for ranks on each node, and for ranks in all. torchrun takes abbreviations.
_COUNTS = {
    "torchrun": ("--nnodes?", "--nproc.*", ""),
    "accelerate": ("--num-machines", "", "--num-processes"),
    "deepspeed": ("--num-nodes", "--num-(gpus|accelerators)", ""),
    "fabric": ("--num-nodes", "--devices", ""),
    "mpirun": ("", "-N|--?(npernode|ppn|perhost)", "--?(np?|c|num-proc)"),
    "poprun": ("", "", "--num-instances"),
    "srun": ("-N|--nodes", "--n?tasks-per-node", "-n|--ntasks"),
}
# These are matched against a program without its comments, and with single quotes throughout.
_SPAWNS = re.compile(
    r"(?<![\w.])(?<!def )((\w+\.)*(x?mp|multiprocessing)\.)?(spawn|start_processes|notebook_launcher|elastic_launch)\("
    r"|\.(spawn|start_processes)\(.*nprocs="
)
_STARTS_PROCESSES = re.compile(r"(?<!psutil\.)\bProcess\(.*target=")
_NAMES_ITS_RANK = re.compile(r"init_process_group\(.*rank=|environ\['RANK'\] = ")
_OF_A_LAUNCHER = ("RANK", "LOCAL_RANK", "SLURM_PROCID", "SLURM_LOCALID")

Spawns = Literal["never", "perhaps", "always"]


class Start(NamedTuple):
    """A launcher, with the numbers that its options give. One that they leave open is 0."""

    kind: str
    nodes: int = 0
    per_node: int = 0
    total: int = 0

    def on_each_of(self, nodes: int) -> int:
        return self.per_node or -(-self.total // nodes)


def of_stage(stage: Stage) -> Start:
    def number(names: str) -> int:
        values = [value for name, value in stage.options if re.fullmatch(names, name)]
        found = re.fullmatch(r"([0-9]{1,9})(:\1)?", "".join(values[-1:]))  # --nnodes=2:2
        return int(found[1]) if found else 0

    nodes, per_node, total = map(number, _COUNTS[stage.kind])
    for name, value in stage.options if stage.kind == "mpirun" else ():
        if mapped := re.match(r"ppr:([0-9]{1,9}):node", value):
            per_node = int(mapped[1])
        if re.fullmatch("-H|--?hosts?", name) and "," in value:
            nodes = len({host.partition(":")[0] for host in value.split(",")})
    return Start(stage.kind, nodes or (-(-total // per_node) if per_node else 0), per_node, total)


def with_counts(stage: Stage, nodes: int, per_node: int) -> list[tuple[str, int]]:
    """Each of the launcher's options that is a count, with its value in a job of that size."""
    counts = zip(_COUNTS[stage.kind], (nodes, per_node, nodes * per_node), strict=True)
    return [(name, count) for names, count in counts for name, _ in stage.options if re.fullmatch(names, name)]


def launchers(call: Call) -> list[Stage]:
    return [] if call.is_chore else [stage for stage in call.stages if stage.kind in LAUNCHERS]


def start(calls: Iterable[Call]) -> Start | None:
    """The launcher that starts the ranks, unless the command has several that differ."""
    found = set()
    for call in calls:
        for each in map(of_stage, launchers(call)[-1:]):
            # A script may be meant to run once for each task, or to choose between launchers.
            if not call.script or (not call.nested and max(each.per_node, each.total) > 1):
                found.add(each)
    return found.pop() if len(found) == 1 else None


def spawner(calls: Sequence[Call]) -> tuple[Call | None, Spawns]:
    """The program that spawns its own ranks. It does so `perhaps` if it also reads its rank from a launcher."""
    alone = [call for call in calls if not (call.is_chore or launchers(call))]
    verdicts: list[tuple[Call | None, Spawns]] = [(call, _judge(read(call.file))) for call in alone]
    return next((verdict for verdict in verdicts if verdict[1] != "never"), (None, "never"))


@lru_cache(maxsize=64)
def _judge(source: str) -> Spawns:
    try:
        with warnings.catch_warnings(action="ignore"):
            code = ast.unparse(ast.parse(source))
    except (SyntaxError, ValueError, RecursionError):
        return "never"
    spawns = _SPAWNS.search(code) or (_STARTS_PROCESSES.search(code) and _NAMES_ITS_RANK.search(code))
    told = (f"'{name}'" in code and not re.search(rf"'{name}'(\] = |: )|\b{name}=", code) for name in _OF_A_LAUNCHER)
    return "never" if not spawns else "perhaps" if any(told) else "always"
