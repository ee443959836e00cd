"""What the steps after the window add to a run: its modules, and the GPU time and arithmetic of its lines."""

import numpy as np
import pandas as pd

from profsweep.analysis.options import Options
from profsweep.analysis.result import Analysis
from profsweep.analysis.run import analyse
from profsweep.analysis.tables import DECIMALS, lines
from profsweep.probe.protocol import MARK, MODEL
from profsweep.trace.model import Interner, Stacks, Trace
from profsweep.trace.naming import STEP_PREFIXES
from profsweep.trace.readers.probe import Inspected, ProbeRecord


def add(analysis: Analysis, trace: Trace, about: Inspected, record: ProbeRecord) -> None:
    _read_marks(trace, about)
    # In the first step, rank 0 may wait for another that is still writing its trace.
    steps = sum(name.startswith(STEP_PREFIXES) for name in trace.names)
    after = analyse([trace], Options(iter_start=1 if (record.world or 1) > 1 and steps > 2 else None))
    if not (after.metrics["steps"] and analysis.metrics.get("steps")):
        return
    if len(after.tables["modules"]):
        analysis.tables["modules"] = _whole_tree(_as_timed(after, analysis), about)
    ranks = len(analysis.details["uncounted"])
    # From so many steps of one rank to the window of all.
    scale = ranks * float(analysis.metrics["steps"] or 0) / float(after.metrics["steps"])
    if len(launched := after.details["from_lines"]):
        traced_ms = analysis.tables["ops"]["gpu_ms"].sum()
        launched["gpu_ms"] *= traced_ms / launched["gpu_ms"].sum() if traced_ms else scale
        if not traced_ms:
            _add_waits(analysis.details["at_lines"], after.details["at_lines"])
        made = lines.of_run({"at_lines": analysis.details["at_lines"], "from_lines": launched})
        analysis.tables |= {name: made[name].round(DECIMALS) for name in ("lines", "call_tree")}
        analysis.details["from_lines"] = launched
    is_traced = analysis.system["profiler"] == "torch" and len(analysis.tables["roofline"])
    # Without its kernels, the trace shows nothing of what a CUDA graph does.
    if not is_traced and (len(launched) or "replays_graphs" not in record.facts):
        _take_arithmetic(analysis, after, scale, ranks)


def _add_waits(sampled: pd.DataFrame, traced: pd.DataFrame) -> None:
    """The probe's events miss a wait for work that was launched since the last of them."""
    times = traced.groupby("stack")[["host_ms", "gpu_wait_ms"]].sum()
    whole = sampled["host_ms"] + sampled["gpu_wait_ms"].fillna(0)
    waits = whole * sampled["stack"].map(times["gpu_wait_ms"] / times.sum(axis=1)).astype(float).fillna(0)
    sampled["gpu_wait_ms"] = np.fmax(sampled["gpu_wait_ms"], waits)
    sampled["host_ms"] = whole - sampled["gpu_wait_ms"]


def _read_marks(trace: Trace, about: Inspected) -> None:
    numbers = np.array([int(name[len(MARK) :]) if name.startswith(MARK) else -1 for name in trace.names])
    is_mark = numbers[trace.ranges.name] >= 0
    marks, trace.ranges = trace.ranges[is_mark], trace.ranges[~is_mark]
    marks = marks[np.argsort(marks.start_ns, kind="stable")]
    names = Interner[str]({name: number for number, name in enumerate(trace.names)})
    stacks, modules = (names.numbers(mark[part] for mark in about.marks)[numbers[marks.name]] for part in (0, 1))
    trace.stacks = Stacks.of(start_ns=marks.start_ns, end_ns=marks.end_ns, name=stacks, module=modules)
    trace.names = list(names)


def _as_timed(after: Analysis, analysis: Analysis) -> pd.DataFrame:
    """Tracing slows the host, so each pass is scaled down to what it took in the window."""
    table = after.tables["modules"]
    if analysis.metrics["timing_source"] != "device_events":  # else the window has the device's times
        timed, traced = (own.tables["steps"].query("selected") for own in (analysis, after))
        for time in ("forward_ms", "backward_ms"):
            if 0 < timed[time].mean() < traced[time].mean():
                table[time] *= timed[time].mean() / traced[time].mean()
    return table.round(DECIMALS)


def _whole_tree(timed: pd.DataFrame, about: Inspected) -> pd.DataFrame:
    """With the parts that were never called, or only within compiled code, of each module that was."""
    tree = pd.DataFrame(about.modules, columns=["module", "class", "parameters"])
    tree = tree[tree["module"].str.partition(".")[0].isin(timed["module"])]
    table = tree.merge(timed.drop(columns=["class", "parameters"]), how="left", on="module")[timed.columns]
    return table.assign(depth=table["module"].str.count(r"\."), module=table["module"].str.removeprefix(f"{MODEL}."))


def _take_arithmetic(analysis: Analysis, after: Analysis, scale: float, ranks: int) -> None:
    table = after.tables["roofline"]
    table[["gflop", "gb", "gpu_ms"]] *= scale
    table["calls"] = (table["calls"] * scale).round().astype(int)
    if table["gpu_ms"].isna().all():  # under nsys, whose own kernels say whether float32 ran as TF32
        kernels = analysis.tables["kernels"].query("tensor_cores == 'yes' and precision == 'tf32'")
        table.loc[(table["precision"] == "fp32") & table["kind"].isin(kernels["family"]), "precision"] = "tf32"
    analysis.tables["roofline"] = table
    analysis.details["uncounted"] = after.details["uncounted"].loc[[0] * ranks]
