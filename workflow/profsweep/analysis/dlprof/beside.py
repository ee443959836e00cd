"""DLProf's figures and advice as it gave them, in columns and tables whose names start with `dlprof`."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from profsweep.analysis.arrays.grouping import NS_PER_MS
from profsweep.analysis.result import Analysis, Metric
from profsweep.trace.dlprof.reports import Reports

# Columns of dlprof_figures.csv, and their rows in the summary.
_FIGURES = {
    "iter_start": "Start Iteration",
    "iter_stop": "Stop Iteration",
    "iterations": "Total Iterations",
    "steps": "Aggregated Iterations",
    "gpus": "GPU Count",
    "window_ms": "Wall Clock Time (ns)",
    "step_ms_mean": "Average Iteration Time (ns)",
    "step_ms_std": "Iteration Time Standard Deviation",
    "gpu_util_pct": "GPU Utilization %",
    "tensor_core_efficiency_pct": "Tensor Core Kernel Utilization %",
    "wall_tensor_core_pct": "Tensor Core Kernel Duration %",
    "wall_other_kernels_pct": "Non-Tensor Core Kernel Duration %",
    "wall_memory_pct": "Memory Duration %",
    "wall_loader_pct": "Dataloader Duration %",
    "wall_io_pct": "IO Duration %",
    "wall_cpu_pct": "CPU Duration %",
    "wall_other_pct": "Other Duration %",
    "using_tc_ms": "Ops using TC/GPU Time (ns)",
    "eligible_unused_ms": "Ops eligible for TC but not using/GPU Time (ns)",
    "ineligible_ms": "All other ops/GPU Time (ns)",
    "tensor_core_ms": "Kernels using TC/GPU Time (ns)",
    # Its "memory kernels" are copies and memsets: the other two classes add up to its kernel report.
    "copy_ms": "Memory/GPU Time (ns)",
    "other_kernel_ms": "All other kernels/GPU Time (ns)",
}
_COUNTS = ["iter_start", "iter_stop", "iterations", "steps", "gpus"]
_SYSTEM = {
    "framework": "Framework",
    "cpu": "CPU Model",
    "gpu_driver": "GPU Driver Version",
    "cuda": "CUDA Version",
    "cudnn": "cuDNN Version",
    "nsys_version": "NSys Version",
    "dlprof_version": "DLProf Version",
}
_TABLES = {"dlprof_op_types": "op_type", "dlprof_groups": "group_op"}


def add(analysis: Analysis, reports: Sequence[Reports]) -> None:
    summaries = [one for one in reports if one.summary.rows]
    table = figures(reports)
    analysis.tables |= {"dlprof_figures": table, "dlprof_advice": _advice(reports)}
    analysis.tables |= {"dlprof_ops": in_ms(operators(reports)), "dlprof_kernels": in_ms(kernels(reports))}
    analysis.tables |= {name: in_ms(joined(reports, kind)) for name, kind in _TABLES.items()}
    analysis.metrics |= metrics(table)
    analysis.system["dlprof_reports"] = sorted({kind for one in reports for kind in one.files})
    for one in summaries[:1]:
        analysis.system |= {ours: text for ours, theirs in _SYSTEM.items() if (text := one.summary.text(theirs))}


def figures(reports: Sequence[Reports]) -> pd.DataFrame:
    """A row for each summary."""
    rows = [
        {"rank": one.rank}
        | {ours: one.summary.number(theirs) / (NS_PER_MS if "_ms" in ours else 1) for ours, theirs in _FIGURES.items()}
        for one in reports
        if one.summary.rows
    ]
    table = pd.DataFrame(rows, columns=["rank", *_FIGURES], dtype=float)
    # Without a key node DLProf calls the whole run one iteration, which is no step.
    table.loc[table["iterations"] <= 1, ["steps", "step_ms_mean", "step_ms_std"]] = math.nan
    return table.round(6).round(dict.fromkeys(_COUNTS, 0)).astype(dict.fromkeys(["rank", *_COUNTS], "Int64"))


def metrics(table: pd.DataFrame) -> dict[str, Metric]:
    """The columns of summary.csv, from the table of `figures`."""
    ranges = table[["iter_start", "iter_stop", "iterations"]].astype(float).itertuples(index=False)
    return {
        "dlprof_iterations": "; ".join(dict.fromkeys(filter(None, (_covered(*one) for one in ranges)))) or None,
        "dlprof_step_ms_mean": metric(table["step_ms_mean"].max()),
        "dlprof_gpu_util_pct": metric(table["gpu_util_pct"].mean()),
        "dlprof_tensor_core_efficiency_pct": metric(table["tensor_core_efficiency_pct"].mean()),
    }


def _covered(first: float, last: float, total: float) -> str:
    """The range of DLProf's own figures, in words."""
    if total <= 1:
        return "the whole recording"
    return "" if math.isnan(first + last + total) else f"iterations {first:.0f} to {last:.0f} of {total:.0f}"


def joined(reports: Sequence[Reports], kind: str) -> pd.DataFrame:
    parts = [one.tables[kind].assign(rank=one.rank) for one in reports if kind in one.tables]
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame({"rank": []})
    return table[["rank", *table.columns.drop("rank")]]


def operators(reports: Sequence[Reports]) -> pd.DataFrame:
    """The detailed report, with the tensor-core report's time where there is one; or else that report."""
    detailed, tensor = joined(reports, "detailed"), joined(reports, "tensor_core")
    if detailed.empty or tensor.empty:
        return tensor if detailed.empty else detailed
    keys = ["rank", "id", "name", "direction"]
    return detailed.merge(tensor[[*keys, "tensor_core_ns"]].drop_duplicates(keys), how="left", on=keys)


def kernels(reports: Sequence[Reports]) -> pd.DataFrame:
    """A row for each kernel and operator. DLProf gives the mean time and no count."""
    table = joined(reports, "kernel")
    if table.empty:
        return table
    calls = (table["gpu_ns"] / table["avg_ns"].where(table["avg_ns"] > 0)).round()
    return table.rename(columns={"name": "op"}).assign(calls=calls)


def in_ms(table: pd.DataFrame) -> pd.DataFrame:
    """Largest first, and without the columns that this version of DLProf left out."""
    if table.empty:
        return table
    table = table.sort_values("gpu_ns", ascending=False, kind="stable", ignore_index=True)
    columns = {}
    for name, column in table.items():
        if (column.notna() & (column.astype(object).where(column.notna(), "") != "")).any():
            if str(name).endswith("_ns"):
                columns[f"{str(name)[:-3]}_ms"] = (column / NS_PER_MS).round(6)
            else:
                columns[str(name)] = column.round().astype("Int64") if column.dtype == float else column
    return pd.DataFrame(columns)


def metric(value: Any) -> Metric:
    return None if pd.isna(value) or not math.isfinite(value) else round(float(value), 6)


def _advice(reports: Sequence[Reports]) -> pd.DataFrame:
    """What several ranks say alike stands once."""
    table = joined(reports, "expert_systems").reindex(columns=["rank", "problem", "recommendation"])
    return table.drop_duplicates(["problem", "recommendation"], ignore_index=True)
