"""`profsweep scale`: the study's one setting at several sizes, as runs of that study."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from profsweep.errors import ProfsweepError
from profsweep.results.record import SCALE_AXIS
from profsweep.study.commands import ranks as launchers
from profsweep.study.commands.calls import follow_job
from profsweep.study.plan import fill_in, make
from profsweep.study.points.setting import Setting
from profsweep.study.settings import schema
from profsweep.study.settings.config import COMMAND_LINE, Study
from profsweep.study.settings.layers import merge
from profsweep.study.settings.scalars import Scalar, as_scalars
from profsweep.study.settings.sweep import Sweep
from profsweep.study.spec import Plan

_LABEL = "scale"
_MOST_SIZES, _MOST_RANKS = 20, 100_000


class Size(NamedTuple):
    nodes: int
    per_node: int

    @property
    def ranks(self) -> int:
        return self.nodes * self.per_node


def plan_sizes(study: Study, results: Path, nodes: Sequence[int], ranks: Sequence[int], on_slurm: bool) -> Plan:
    study = _of_one_setting(study)
    (own,) = fill_in(study)
    sizes = _sizes(_size_of(own), nodes, ranks, on_slurm)
    # A program that expects a launcher's variables needs them with a single rank too.
    (largest,) = fill_in(_resized(study, own, sizes[-1], sizes[-1], ""))
    launcher = "" if "script" in own.settings else largest.layout.launcher
    plans = [make(_resized(study, own, size, sizes[-1], launcher), results, _LABEL) for size in sizes]
    # Repeats go round all sizes, so that a slow hour on the cluster does not fall on one alone.
    runs = sorted((run for plan in plans for run in plan.runs), key=lambda run: run.record.repeat)
    names = [name for plan in plans for name in plan.study.runs]
    warnings = [warning for warning in plans[-1].warnings if warning.id != "unused_axis"]
    return replace(plans[-1], runs=runs, study=replace(plans[0].study, runs=names), warnings=warnings)


def _of_one_setting(study: Study) -> Study:
    """Timed alone. A sweep over `nodes` or `gpus` says only how large the largest job is."""
    sizing = ("nodes", "gpus")
    settings = {str({axis: one for axis, one in point.items() if axis not in sizing}) for point in study.sweep.points}
    if len(settings) > 1:
        axis = next(axis for axis in study.sweep.points[0] if axis not in sizing)
        raise ProfsweepError(
            f"{study.source}: `scale` takes one setting, but the sweep has {len(settings)}. "
            f"Choose one, as with `--set sweep.{axis}=VALUE`."
        )
    timed = replace(study, settings=study.settings | {"profilers": ["none"]})
    largest = max(fill_in(timed), key=lambda setting: _size_of(setting).ranks)
    return replace(timed, sweep=Sweep([largest.point], []))


def _size_of(setting: Setting) -> Size:
    """One process that drives several GPUs counts once for each."""
    layout, resources = setting.layout, setting.settings["resources"]
    drives_all = layout.launcher == "none" and "tasks_per_node" not in resources
    return Size(layout.nodes, max(layout.ranks // layout.nodes, resources["gpus"] if drives_all else 1))


def _sizes(own: Size, nodes: Sequence[int], ranks: Sequence[int], on_slurm: bool) -> list[Size]:
    if not all(0 < number <= _MOST_RANKS for number in (*nodes, *ranks)) or len({*nodes, *ranks}) > _MOST_SIZES:
        raise ProfsweepError(f"--nodes and --ranks take up to {_MOST_SIZES} numbers from 1 to {_MOST_RANKS:,}.")
    if nodes and ranks:
        if len(nodes) != len(ranks):
            raise ProfsweepError("With both --nodes and --ranks, give as many of each: they go in pairs.")
        sizes = [_spread(count, on) for count, on in zip(ranks, nodes, strict=True)]
    elif nodes:
        sizes = [Size(count, own.per_node) for count in nodes]
    else:
        room = own.per_node if on_slurm and own.ranks > 1 else max(ranks or [own.ranks])
        counts = ranks or [*_doubling(room), *(room * count for count in _doubling(own.ranks // room))]
        sizes = [_spread(count, -(-count // room)) for count in counts]
    sizes = sorted(set(sizes), key=lambda size: (size.ranks, size.nodes))
    if len({size.ranks for size in sizes}) < len(sizes):
        raise ProfsweepError("Two of the sizes have as many ranks. Keep one of them.")
    if len(sizes) < 2:
        raise ProfsweepError(
            "`scale` needs two sizes or more. Name them, as with `--ranks 1,2,4` or `--nodes 1,2,4`, "
            "or set `resources` to the largest."
        )
    if not on_slurm and any(size.nodes > 1 for size in sizes):
        raise ProfsweepError("Several nodes need --slurm. On this machine alone, use --ranks.")
    return sizes


def _doubling(most: int) -> list[int]:
    return [*(2**power for power in range((most - 1).bit_length())), most]


def _spread(ranks: int, nodes: int) -> Size:
    if ranks % nodes:
        raise ProfsweepError(f"{ranks} ranks cannot be spread evenly over {nodes} nodes. Choose another number.")
    return Size(nodes, ranks // nodes)


def _resized(study: Study, own: Setting, size: Size, largest: Size, launcher: str) -> Study:
    """Each rank has as many GPUs as in the study's own job, and as many cores as in the largest."""
    given, own_size = own.settings["resources"], _size_of(own)
    resources: dict[str, Any] = {"nodes": size.nodes}
    if given["gpus"]:
        resources["gpus"] = max(given["gpus"] * size.per_node // own_size.per_node, 1)
    # A script's tasks may be launchers, one on each node.
    has_a_task_for_each = given.get("tasks_per_node") == own_size.per_node and "script" not in own.settings
    if has_a_task_for_each or not given["gpus"]:
        resources["tasks_per_node"] = size.per_node
    if "cpus" in given:
        resources["cpus"] = max(given["cpus"] * size.per_node // max(largest.per_node, own_size.per_node), 1)
    settings: dict[str, Any] = {"resources": resources} | ({"launcher": launcher} if launcher else {})
    if "NCCL_DEBUG" not in own.settings.get("env", {}):
        settings["env"] = {"NCCL_DEBUG": "INFO"}  # it then says which network it uses
    added = as_scalars(settings, "profsweep scale")
    if "command" in own.layer and "script" not in own.settings:
        typed = own.layer[Scalar("command")]
        added[Scalar("command")] = Scalar(_with_size(typed, own, study.folder, size), typed.origin)
    if not schema.is_template(own.layer.get(Scalar("samples_per_step"))):  # a fixed number holds for one size only
        added |= as_scalars({"samples_per_step": None}, COMMAND_LINE)

    (point,) = study.sweep.points
    point = point | as_scalars({axis: resources.get(axis, 0) for axis in ("nodes", "gpus") if axis in point}, "")
    layers = [*study.layers[:-1], merge([study.layers[-1], added])]
    return replace(study, layers=layers, sweep=Sweep([point | as_scalars({SCALE_AXIS: size.ranks}, "")], []))


def _with_size(command: str, own: Setting, folder: Path, size: Size) -> str:
    """Changes the numbers that the command gives its launcher, as in `torchrun --nproc_per_node=4`."""
    for call in follow_job(own.resolved, folder):
        for stage in launchers.launchers(call):
            for name, number in launchers.with_counts(stage, size.nodes, size.per_node):
                option = re.sub(r"(?<=\w)-", "[-_]", name)
                command = re.sub(rf"(?<!\S)({option}[= ]*)[0-9]+(:[0-9]+)?(?!\S)", rf"\g<1>{number}", command, count=1)
    return command
