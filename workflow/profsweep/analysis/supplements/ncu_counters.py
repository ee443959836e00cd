"""What Nsight Compute measured of each kernel, alone or beside a trace's estimates."""

import numpy as np
import pandas as pd

from profsweep.analysis.arrays.grouping import NS_PER_MS
from profsweep.analysis.gpu.kernel_names import identity, short_name
from profsweep.analysis.options import Options
from profsweep.analysis.result import Analysis
from profsweep.analysis.run import combine, plain, reduce
from profsweep.analysis.tables import DECIMALS
from profsweep.results.notices import notice
from profsweep.trace.model import Device, Interner, Trace, Work, WorkKind
from profsweep.trace.ncu import FIGURES

MEASURED = "measured"
# Some GPUs send a little half-precision arithmetic through the tensor pipe. Between these, the kernel's name decides.
_UNUSED_BELOW_PCT, _USED_FROM_PCT = 0.05, 10
_WITHOUT_TIMELINE = (
    "gpu_name",
    "kernels",
    "kernel_ms",
    "compute_kernel_ms",
    "tensor_core_pct",
    "tensor_core_unknown_pct",
)
_OF_THE_RUN = ("achieved_occupancy_pct", "tensor_active_pct", "shared_pipe_pct")


def tensor_core_use(launches: pd.DataFrame) -> dict[str, str]:
    """By a kernel's identity, where the counter leaves no doubt."""
    active = _means(launches, launches["name"].map(identity), launches["ns"])["tensor_active_pct"]
    unused, used = active.index[active < _UNUSED_BELOW_PCT], active.index[active >= _USED_FROM_PCT]
    return dict.fromkeys(unused, "no") | dict.fromkeys(used, "yes")


def alone(launches: pd.DataFrame) -> Analysis:
    """Replayed launches have no times between them, so only the figures that are sums over kernels hold."""
    names, ends = Interner[str](), launches["ns"].round().astype(np.int64).cumsum().to_numpy()
    work = Work.of(
        start_ns=np.r_[0, ends[:-1]], end_ns=ends, kind=WorkKind.KERNEL, name=names.numbers(launches["name"]), device=0
    )
    devices = {0: Device(", ".join(sorted(set(launches["gpu"]) - {""})))}
    trace = Trace("ncu", list(names), work, devices=devices)
    whole = combine([reduce(trace, Options(), True, tensor_core_use(launches))], None)
    return Analysis(
        {name: whole.metrics[name] for name in _WITHOUT_TIMELINE},
        {name: whole.tables[name] for name in ("kernels", "families")},
        system={"profiler": "ncu", "gpu_name": whole.metrics["gpu_name"]},
    )


def add(analysis: Analysis, launches: pd.DataFrame) -> None:
    by_name = launches.groupby("name")["ns"]
    table = pd.DataFrame({"calls": by_name.size(), "total_ms": by_name.sum() / NS_PER_MS})
    table = table.join(_means(launches, launches["name"], launches["ns"])).reset_index()
    table["short_name"] = table["name"].map(short_name)
    table = table.sort_values("total_ms", ascending=False, kind="stable", ignore_index=True)
    analysis.tables["kernel_counters"] = table.round(DECIMALS)

    kernels = analysis.tables.get("kernels", pd.DataFrame(columns=["name"]))
    own = _means(launches, launches["name"], launches["ns"])
    alike = _means(launches, launches["name"].map(identity), launches["ns"])
    rows = pd.concat([own, alike.drop(own.index, errors="ignore")])
    rows = rows.reindex([name if name in own.index else identity(name) for name in kernels["name"]])
    seen = rows.notna().any(axis=1).to_numpy()
    if not seen.any():
        if analysis.system.get("profiler") != "ncu":
            analysis.warnings.append(notice("counters_match_no_kernel"))
        return
    kernels[FIGURES] = rows.to_numpy().round(DECIMALS)
    uses = kernels["name"].map(identity).map(tensor_core_use(launches)).astype(object)
    kernels["tensor_cores"] = uses.where(uses.notna(), kernels["tensor_cores"])
    kernels["rule"] = kernels["rule"].mask(uses.notna(), (kernels["rule"] + f", {MEASURED}").str.lstrip(", "))
    if len(families := analysis.tables.get("families", pd.DataFrame())):
        using = kernels["total_ms"].where(kernels["tensor_cores"] == "yes", 0).groupby(kernels["family"]).sum()
        families["tensor_core_ms"] = families["family"].map(using).round(DECIMALS)
    if len(launched := analysis.tables.get("op_kernels", pd.DataFrame())):
        launched["tensor_cores"] = launched["kernel_id"].map(kernels.set_index("id")["tensor_cores"])

    computing = kernels["total_ms"].where(kernels["family"] != "communication", 0)
    means = _means(kernels, pd.Series(0, kernels.index), computing).iloc[0]
    analysis.metrics |= {name: plain(means[name]) for name in _OF_THE_RUN}
    if analysis.system["profiler"] != "ncu" and computing.any():
        analysis.metrics["measured_kernel_pct"] = plain(100 * computing[seen].sum() / computing.sum())


def _means(table: pd.DataFrame, keys: pd.Series, weights: pd.Series) -> pd.DataFrame:
    """Each figure by time, over the rows that have it."""
    figures = table[FIGURES].astype(float)
    return figures.mul(weights, axis=0).groupby(keys).sum() / figures.notna().mul(weights, axis=0).groupby(keys).sum()
