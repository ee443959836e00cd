"""A run's metrics and tables where DLProf's reports are all there is."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from profsweep.analysis.arrays.grouping import NS_PER_MS, ratio
from profsweep.analysis.dlprof import beside
from profsweep.analysis.gpu.kernel_names import KernelClass, classify, short_name
from profsweep.analysis.options import Options
from profsweep.analysis.rank.model import operator_type
from profsweep.analysis.result import Analysis
from profsweep.analysis.run import analyse
from profsweep.errors import ProfsweepError
from profsweep.results.notices import notice
from profsweep.trace.dlprof.launches import as_trace, labels
from profsweep.trace.dlprof.reports import Reports
from profsweep.trace.model import Device, Trace

# The iteration report lists kernels alone, so it cannot say what happens between them.
_BETWEEN_KERNELS = (
    *("exposed_copy_pct", "exposed_copy_ms", "copy_ms", "idle_pct", "idle_ms", "graph_pct"),
    *(f"idle_{cause}_{unit}" for cause in ("sync", "launch", "stall", "other") for unit in ("pct", "ms")),
)
_AGAIN = "Keep nsys_profile.sqlite, or add `iteration` to DLProf's --reports."


def from_launches(
    launches: Sequence[tuple[Reports, pd.DataFrame]], options: Options, samples_per_step: float | None
) -> Analysis:
    """Our own analysis, of the kernels in each iteration report."""
    traces = []
    for reports, table in launches:
        # DLProf's last iteration is what follows the last key node.
        trace = as_trace(table, unfinished=reports.summary.number("Total Iterations") - 1)
        trace.rank, trace.source = reports.rank, reports.files["iteration"].name
        trace.devices = dict.fromkeys(np.unique(trace.work.device).tolist(), Device(_gpu_name([reports])))
        traces.append(trace)
    listed = sorted(set(launches[0][1]["iteration"]))
    analysis = analyse(traces, options if options.key_node else _as_dlprof_counts(options, listed), samples_per_step)
    if options == Options() and len(listed) > 1:
        waits = _data_wait_pct(beside.figures([reports for reports, _ in launches]))
        analysis.metrics["data_wait_pct"] = beside.metric(waits.mean())

    analysis.metrics |= {name: None for name in _BETWEEN_KERNELS if name in analysis.metrics}
    for name in ("devices", "device_steps", "steps"):
        table = analysis.tables[name]
        table[[column for column in _BETWEEN_KERNELS if column in table]] = np.nan
    analysis.tables["ops"][["calls", "host_ms", "self_host_ms"]] = np.nan
    analysis.tables["op_types"][["calls", "self_host_ms"]] = np.nan
    for name in ("idle", "api_calls"):
        analysis.tables[name] = analysis.tables[name][:0]
    analysis.warnings.append(notice("dlprof_only_launches"))
    return analysis


def _data_wait_pct(figures: pd.DataFrame) -> "pd.Series[float]":
    """DLProf also writes 0 where it saw no data loader."""
    return figures["wall_loader_pct"].where(figures["wall_loader_pct"] > 0)


def _as_dlprof_counts(options: Options, listed: list[float]) -> Options:
    """A report may begin at DLProf's iteration 200, which is our step 0."""
    start, stop = options.iter_start, options.iter_stop
    if len(listed) < 2 or (start is None and stop is None):
        return options
    chosen = [
        step for step, number in enumerate(listed) if (start or 0) <= number <= (math.inf if stop is None else stop)
    ]
    if not chosen:
        raise ProfsweepError(f"DLProf's iteration report lists only iterations {listed[0]:.0f} to {listed[-1]:.0f}.")
    # The first one's start is not in the report.
    first = max(chosen[0], min(1, chosen[-1]))
    return replace(options, iter_start=first, iter_stop=chosen[-1])


def from_totals(reports: Sequence[Reports], options: Options, samples_per_step: float | None) -> Analysis:
    """DLProf's totals under our names. They cannot be cut again."""
    if options.key_node or options.iter_start is not None or options.iter_stop is not None:
        source = next(iter(reports[0].files.values()))
        raise ProfsweepError(f"{source.parent} holds only totals, so no key node or range can be chosen. {_AGAIN}")
    analysis = analyse([Trace("dlprof", rank=one.rank) for one in reports], Options())
    analysis.metrics = dict.fromkeys(analysis.metrics) | {"ranks": len(reports), "gpu_name": _gpu_name(reports) or None}
    analysis.system["window"] = "gpu"
    analysis.warnings = [notice("dlprof_only_totals")]
    made = _kernel_tables(beside.kernels(reports)) | _operator_tables(reports)
    made["devices"] = _add_summaries(analysis, beside.figures(reports), samples_per_step)
    for name, table in made.items():
        analysis.tables[name] = table.reindex(columns=analysis.tables[name].columns).round(6)
    if len(kernels := analysis.tables["kernels"]):
        total, calls = float(kernels["total_ms"].sum()), kernels["calls"].sum(skipna=False)
        communication = float(kernels["total_ms"][kernels["family"] == "communication"].sum())
        tensor_core = float(kernels["total_ms"][kernels["tensor_cores"] == "yes"].sum())
        figures = {"kernel_ms": total, "compute_kernel_ms": total - communication, "comm_kernel_ms": communication}
        figures["tensor_core_ms"] = tensor_core
        figures["tensor_core_pct"] = 100 * tensor_core / (total - communication) if total > communication else math.nan
        analysis.metrics |= {name: beside.metric(figures[name]) for name in figures if analysis.metrics[name] is None}
        analysis.metrics["kernels"] = None if pd.isna(calls) else int(calls)
    return analysis


def _add_summaries(analysis: Analysis, figures: pd.DataFrame, samples_per_step: float | None) -> pd.DataFrame:
    """Returns the table of devices, with a row for each summary: DLProf does not tell its GPUs apart."""
    figures["kernel_ms"] = figures["tensor_core_ms"] + figures["other_kernel_ms"]
    figures["tensor_core_pct"] = ratio(figures["tensor_core_ms"].to_numpy(), figures["kernel_ms"].to_numpy())
    figures["data_wait_pct"] = _data_wait_pct(figures)
    # DLProf writes 0 where no operator is eligible, as in its simple mode.
    figures.loc[figures["using_tc_ms"] + figures["eligible_unused_ms"] == 0, "tensor_core_efficiency_pct"] = math.nan
    figures["gpu_name"] = analysis.metrics["gpu_name"]
    found = {name: figures[name].max() for name in ("window_ms", "step_ms_mean")}
    found |= {name: figures[name].sum(min_count=1) for name in ("kernel_ms", "tensor_core_ms", "copy_ms")}
    shares = ("gpu_util_pct", "tensor_core_pct", "tensor_core_efficiency_pct", "data_wait_pct")
    found |= {name: figures[name].mean() for name in shares}
    if samples_per_step and found["step_ms_mean"] > 0:
        found["samples_per_s"] = 1000 * samples_per_step / found["step_ms_mean"]
    analysis.metrics |= {name: beside.metric(value) for name, value in found.items()}
    if figures["steps"].notna().any():
        analysis.metrics |= {"steps": int(figures["steps"].min()), "timing_source": "trace"}
        analysis.system["window"] = "steps"
    if (figures["gpus"] > 1).any():
        analysis.warnings.append(notice("dlprof_averages_gpus", gpus=int(figures["gpus"].max())))
    return figures


def _kernel_tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    if rows.empty:
        return {}
    rows = rows.assign(total_ms=rows["gpu_ns"] / NS_PER_MS, calls=rows["calls"].astype("Int64"))
    groups = rows.groupby("kernel")
    kernels = groups[["calls", "total_ms"]].sum(min_count=1)
    kernels = kernels.assign(min_us=groups["min_ns"].min() / 1000, max_us=groups["max_ns"].max() / 1000)
    kernels["using_tc"] = groups["using_tc"].max()
    kernels = kernels.sort_values("total_ms", ascending=False, kind="stable").rename_axis("name").reset_index()
    kernels[list(KernelClass._fields)] = pd.DataFrame(map(classify, kernels["name"]), columns=KernelClass._fields)
    # The report's names lack the template arguments that our rules may need, so DLProf's verdict comes first.
    said = kernels["using_tc"].notna()
    kernels.loc[said, "tensor_cores"] = np.where(kernels["using_tc"][said].astype(bool), "yes", "no")
    kernels.loc[said, "rule"] = "dlprof"
    kernels = kernels.assign(
        id=kernels.index,
        short_name=[short_name(name) for name in kernels["name"]],
        share_pct=ratio(kernels["total_ms"].to_numpy(), kernels["total_ms"].to_numpy().sum()),
        mean_us=1000 * kernels["total_ms"] / kernels["calls"].astype(float),
        tensor_core_ms=kernels["total_ms"].where(kernels["tensor_cores"] == "yes", 0),
    )
    by_op = _summed(rows, ["op", "kernel"], ["total_ms", "calls"])
    by_op = by_op.join(kernels.set_index("name")[["id", "family", "tensor_cores"]], on="kernel")
    return {
        "kernels": kernels,
        "families": _summed(kernels, ["family"], ["total_ms", "calls", "share_pct", "tensor_core_ms"]),
        "op_kernels": by_op.rename(columns={"id": "kernel_id"}),
    }


def _operator_tables(reports: Sequence[Reports]) -> dict[str, pd.DataFrame]:
    rows, only_types = beside.operators(reports), False
    if rows.empty:
        rows, only_types = beside.joined(reports, "op_type").assign(name=""), True
    if rows.empty:
        return {}
    rows = rows.reindex(columns=["name", "type", "calls", "gpu_ns", "cpu_ns", "tensor_core_ns", "eligible", "using_tc"])
    gpu_ms = rows["gpu_ns"] / NS_PER_MS
    using, eligible = (rows[name].astype("Float64").astype(float) for name in ("using_tc", "eligible"))
    types = {kind: operator_type(f"{kind}: any") for kind in set(rows["type"])}
    table = pd.DataFrame(
        {
            "name": rows["name"] if only_types else labels(rows),
            "type": rows["type"].map(types),
            "gpu_ms": gpu_ms,
            "calls": rows["calls"].round().astype("Int64"),
            "host_ms": rows["cpu_ns"] / NS_PER_MS,
            "tensor_core_ms": rows["tensor_core_ns"] / NS_PER_MS,
            "using_tc_ms": gpu_ms * using,
            "eligible_unused_ms": gpu_ms * (1 - using) * eligible,
            "ineligible_ms": gpu_ms * (1 - using) * (1 - eligible),
        }
    )
    figures = list(table.columns[2:])
    tables = {"op_types": _summed(table, ["type"], figures)}
    if not only_types:
        tables["ops"] = _summed(table, ["name", "type"], figures)
    for summed in tables.values():
        classes = [summed[column] > 0 for column in ("using_tc_ms", "eligible_unused_ms", "ineligible_ms")]
        summed["tensor_cores"] = np.select(classes, ["using", "eligible", "ineligible"], "")
    return tables


def _summed(rows: pd.DataFrame, keys: list[str], figures: list[str]) -> pd.DataFrame:
    summed = rows.groupby(keys, as_index=False)[figures].sum(min_count=1)
    return summed.sort_values(figures[0], ascending=False, kind="stable", ignore_index=True)


def _gpu_name(reports: Sequence[Reports]) -> str:
    names = {name.strip() for one in reports for name in one.summary.text("GPU Name(s)").split(",")}
    return ", ".join(sorted(names - {""}))
