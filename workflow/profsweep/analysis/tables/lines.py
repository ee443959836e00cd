"""lines and call_tree, and the lines of the tables of kernels."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from profsweep.analysis.arrays.grouping import NS_PER_MS, ratio
from profsweep.analysis.arrays.intervals import Spans
from profsweep.analysis.rank.activity import Activity
from profsweep.analysis.rank.model import Rank
from profsweep.analysis.source.source_lines import Line, users_lines
from profsweep.analysis.tables import Frames, added
from profsweep.analysis.tables.operators import launcher_labels, launcher_names
from profsweep.trace.model import UNKNOWN, Array

REMAINDER = "(no line of yours)"
_ON_HOST = ["host_ms", "gpu_wait_ms", "gpu_idle_ms"]
_TIMES = ["host_ms", "gpu_ms", "gpu_idle_ms", "gpu_wait_ms"]
# A launch that takes longer has waited for room in the GPU's queue.
_LONGEST_CALL_NS = 200_000


def of_rank(rank: Rank, activities: Sequence[Activity]) -> Frames:
    return {"at_lines": _on_host(rank, activities), "from_lines": _launched(rank)}


def _on_host(rank: Rank, activities: Sequence[Activity]) -> pd.DataFrame:
    samples, course = rank.locations.samples, rank.locations.stacks
    if len(samples):
        samples = samples[rank.on_host_window(samples.start_ns)]
        starts, ends, weights = samples.start_ns, samples.end_ns, samples.sampled_ns
        stacks, phases = rank.names[samples.name], rank.names[samples.phase]
        waits = np.where(samples.behind_ns == UNKNOWN, np.nan, samples.behind_ns)
    elif course:
        marked = rank.phase_spans
        cuts = [edges for spans in (rank.host_window, *marked.values()) for edges in (spans.starts, spans.ends)]
        if modules := rank.locations.modules:
            cuts.append(modules.starts)
        edges = np.unique(np.concatenate([course.starts, *cuts, rank.steps.host_edges_ns if rank.steps else cuts[0]]))
        inside = rank.host_window.contains(edges[:-1])
        starts, ends = edges[:-1][inside], edges[1:][inside]
        weights, stacks, waits = ends - starts, course.at(starts), np.full(len(starts), np.nan)
        phases = np.full(len(starts), "", object)
        if modules:
            phases[modules.at(starts) != ""] = "forward"
        for phase, spans in marked.items():
            phases[spans.contains(starts)] = phase
    else:
        return pd.DataFrame({"stack": "", "phase": "", "step": 0} | dict.fromkeys(_ON_HOST, 0.0), index=[])

    idle = np.full(len(starts), np.nan)
    if activities:
        busy, calls = Spans.union(rank.work.start_ns, rank.work.end_ns), rank.calls
        calls, blocking = calls[calls.end_ns - calls.start_ns > _LONGEST_CALL_NS], activities[0].blocking
        held = [own[np.isin(own.thread, rank.driving_threads)] for own in (calls, blocking)]
        waiting = busy & Spans.union(np.r_[held[0].start_ns, held[1].start_ns], np.r_[held[0].end_ns, held[1].end_ns])
        waits = weights * (waiting.within(starts, ends) / (ends - starts))
        idle = weights * (1 - busy.within(starts, ends) / (ends - starts))
    keys = {"stack": stacks, "phase": phases, "step": rank.steps.at(starts, host=True) if rank.steps else 0}
    times = {"host_ms": weights - np.nan_to_num(waits), "gpu_wait_ms": waits, "gpu_idle_ms": idle}
    frame = pd.DataFrame(keys | {name: time / NS_PER_MS for name, time in times.items()})
    return frame.groupby(list(keys), as_index=False).sum(min_count=1)


def launching_stacks(rank: Rank, rows: Array) -> Array:
    """The training thread waits in `backward` while autograd's launches. What other threads launch is no line's."""
    if not (course := rank.locations.stacks):
        return np.full(len(rows), "", object)
    stacks = course.at(rank.launches.start_ns[rows])
    stacks[~(rank.launches.tied[rows] & np.isin(rank.launches.thread[rows], rank.driving_threads))] = ""
    return stacks


def _launched(rank: Rank) -> pd.DataFrame:
    if not rank.locations.stacks:
        return pd.DataFrame({"stack": "", "name": "", "shapes": "", "op": "", "gpu_ms": 0.0}, index=[])
    rows = np.flatnonzero(rank.in_window)
    stacks = launching_stacks(rank, rows)
    shapes = np.r_[rank.operators.ranges.shapes, UNKNOWN][rank.operator[rows]]
    keys = {"stack": stacks, "name": rank.names[rank.work.name[rows]], "shapes": rank.names[shapes]}
    keys["op"] = launcher_labels(rank, launcher_names(rank, rows))
    frame = pd.DataFrame(keys | {"gpu_ms": rank.duration_ns[rows] / NS_PER_MS})
    return frame.groupby(list(keys), as_index=False).sum()


def by_line_and_kernel(
    launched: pd.DataFrame, kernels: pd.DataFrame, keys: list[str], figures: list[str]
) -> pd.DataFrame:
    """Sums the `figures` of launched work for each line, each value of the `keys`, and each kernel."""
    lines = {stack: (users_lines(stack) or [Line("", 0, REMAINDER)])[0] for stack in launched["stack"].unique()}
    table = pd.DataFrame([lines[stack] for stack in launched["stack"]], launched.index, Line._fields)
    keys = [*Line._fields, *keys]
    table = added(table.join(launched)[["rank", *keys, "name", *figures]], [*keys, "name"], ["gpu_ms"])
    found = kernels.set_index("name").reindex(table["name"]).set_axis(table.index)
    table.insert(len(keys), "kernel", found["short_name"].fillna(table.pop("name")))
    table.insert(len(keys) + 1, "kernel_id", found["id"].astype("Int64"))
    return table.assign(line=table["line"].astype("Int64").mask(table["file"] == ""))


def of_run(frames: Frames) -> Frames:
    host, gpu = frames["at_lines"], frames["from_lines"]
    by_stack = pd.concat([frame.groupby("stack").sum(numeric_only=True, min_count=1) for frame in (host, gpu)], axis=1)
    known = [name for name in _TIMES if by_stack[name].count()]
    lines: defaultdict[Line | None, Array] = defaultdict(lambda: np.zeros(len(known)))
    paths: defaultdict[tuple[Line, ...], Array] = defaultdict(lambda: np.zeros(len(known)))
    for stack, times in zip(by_stack.index, by_stack[known].fillna(0).to_numpy(float), strict=True):
        path = tuple(users_lines(stack))
        lines[path[0] if path else None] += times
        for depth in range(len(path)):
            paths[path[depth:]] += times
    whole_ms = host[["host_ms", "gpu_wait_ms"]].sum().sum()

    table = _costliest_first([line or ("", None, REMAINDER) for line in lines], list(lines.values()), known, whole_ms)
    nodes = sorted(paths, key=len)
    tree = _costliest_first([path[0] for path in nodes], [paths[path] for path in nodes], known, whole_ms)
    ids = {nodes[row]: number for number, row in enumerate(tree.index)}
    tree.insert(0, "parent", pd.Series([ids.get(nodes[row][1:]) for row in tree.index], tree.index, "Int64"))
    tree.insert(0, "node", range(len(tree)))
    return {
        "lines": table.reset_index(drop=True).assign(text=""),
        "call_tree": tree.reset_index(drop=True),
        "_at_lines": host,
        "_from_lines": gpu,
    }


def _costliest_first(
    lines: Sequence[tuple[str, int | None, str]], times: list[Array], known: list[str], whole_ms: float
) -> pd.DataFrame:
    """On a GPU, a line costs the work that it launches and the time that it leaves the GPU idle."""
    figures = pd.DataFrame(times, columns=known).reindex(columns=_TIMES).astype(float)
    table = pd.DataFrame(lines, columns=Line._fields).astype({"line": "Int64"})
    table = table.assign(host_pct=ratio(figures["host_ms"], whole_ms, 100)).join(figures)
    cost = figures["gpu_idle_ms"].fillna(figures["host_ms"]).fillna(0) + figures["gpu_ms"].fillna(0)
    return table.loc[cost.round(6).sort_values(ascending=False, kind="stable").index]
