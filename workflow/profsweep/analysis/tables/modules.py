"""modules."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from profsweep.analysis.arrays.grouping import NS_PER_MS
from profsweep.analysis.arrays.nesting import Nesting
from profsweep.analysis.rank.activity import Activity
from profsweep.analysis.rank.model import Rank
from profsweep.analysis.source.source_lines import Course
from profsweep.analysis.steps.markers import spans_of
from profsweep.analysis.tables import Frames
from profsweep.trace.model import UNKNOWN, Array, Ranges

_NODE = "autograd::engine::evaluate_function"
_TIMES = ["forward_ms", "backward_ms", "gpu_ms", "gpu_backward_ms"]


def of_rank(rank: Rank, activities: Sequence[Activity]) -> Frames:
    """Each module's own time in a step, without that of the modules in it."""
    if not (course := rank.locations.modules):
        return {"in_modules": pd.DataFrame({"module": ""} | dict.fromkeys(_TIMES, 0.0), index=[])}
    operators = rank.operators.ranges
    is_node = rank.names.where(operators.name, lambda name: name.startswith(_NODE))
    nodes = Nesting(operators[is_node], rank.names)
    made_by = np.append(_makers(rank, nodes.ranges, is_node, course), "")
    # What a GPU's autograd thread computes again is in no module of the trace, and goes to the node around it.
    unseen = nodes.ranges.thread != course.thread
    made_by[:-1][unseen] = made_by[nodes.around(nodes.parent == UNKNOWN)[unseen]]
    backward = spans_of(nodes.ranges)

    def frame(modules: Array, **times: Array) -> pd.DataFrame:
        return pd.DataFrame({"module": modules} | {name: time / NS_PER_MS for name, time in times.items()})

    # Activation checkpointing calls a module again within the backward pass.
    parts = [frame(course.texts, forward_ms=(rank.host_window - backward).within(course.starts, course.ends))]
    if len(nodes.ranges):
        inside = rank.on_host_window(nodes.ranges.start_ns)
        parts.append(frame(made_by[:-1][inside], backward_ms=nodes.self_ns()[inside]))
    if len(rank.work):
        rows = np.flatnonzero(rank.in_window & rank.launches.tied)
        times, lengths = rank.launches.start_ns[rows], rank.duration_ns[rows]
        node = nodes.innermost(rank.launches.thread[rows], times, times)
        modules = np.where(node == UNKNOWN, course.at(times), made_by[node])
        in_backward = {"gpu_backward_ms": lengths * (node != UNKNOWN)} if len(nodes.ranges) else {}
        parts.append(frame(modules, gpu_ms=lengths, **in_backward))
    summed = pd.concat(parts).groupby("module", sort=False).sum().reindex(columns=_TIMES)
    steps = int(rank.steps.selected.sum()) if rank.steps and rank.window == "steps" else 1
    return {"in_modules": (summed[(summed.index != "") & (summed.sum(axis=1) > 0)] / steps).reset_index()}


def _makers(rank: Rank, nodes: Ranges, is_node: Array, course: Course) -> Array:
    """The module of the operator that made each node. Earlier ones with its number only looked at the counter."""
    operators = rank.operators.ranges
    in_node = np.r_[is_node, False][rank.operators.parent]
    # Each thread counts for itself.
    forward = operators[(operators.sequence != UNKNOWN) & ~is_node & ~in_node & (operators.thread == course.thread)]
    last = pd.Series(forward.start_ns).groupby(forward.sequence).max()
    modules: Array = np.append(course.at(last.to_numpy()), "")[last.index.get_indexer(pd.Index(nodes.sequence))]
    return modules


def of_run(frames: Frames) -> Frames:
    own = frames["in_modules"]
    parts = own["module"].map(lambda name: name.split("."))
    trees = parts.map(lambda names: [".".join(names[:depth]) for depth in range(1, len(names) + 1)])
    table = own.assign(module=trees).explode("module").groupby("module", sort=False)[_TIMES].sum(min_count=1)
    order = {name: place for place, name in enumerate(table.index)}
    names = sorted(order, key=lambda name: [order[name.rsplit(".", up)[0]] for up in range(name.count("."), -1, -1)])
    table = (table.loc[names] / max(own["rank"].nunique(), 1)).reset_index()
    table.insert(1, "class", [name.rpartition(".")[2].rpartition("_")[0] for name in names])
    return {
        "modules": table.assign(parameters=pd.array([None] * len(names), "Int64"), depth=[n.count(".") for n in names])
    }
