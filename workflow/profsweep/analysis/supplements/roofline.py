"""Holds a run's arithmetic against what its device could do."""

import re
from collections.abc import Mapping

import numpy as np

from profsweep.analysis import knowledge
from profsweep.analysis.options import Options
from profsweep.analysis.result import Analysis
from profsweep.analysis.run import plain
from profsweep.analysis.tables import DECIMALS

# With more of the matrix work's time than this in operators that have no count, a total would be wrong.
_MOST_UNCOUNTED = 0.05


def peaks_of(gpu: str, own: Mapping[str, Mapping[str, float]]) -> Mapping[str, float]:
    """Empty for an unknown device, a slice of one, or several models."""
    if "," in gpu:
        return {}
    if named := [name for name in own if name.lower() in gpu.lower()]:
        return own[max(named, key=len)]
    known = [] if "MIG" in gpu else knowledge.load("peaks")["devices"]
    rates: Mapping[str, float] = next((one["rates"] for one in known if re.search(one["name"], gpu)), {})
    return rates


def place(analysis: Analysis, options: Options) -> None:
    """Completes roofline.csv, and adds the run's own figures, which are those of one rank."""
    metrics = analysis.metrics
    metrics |= dict.fromkeys(("gflop_per_step", "tflops", "mfu_pct"))
    if (table := analysis.tables.get("roofline")) is None:
        return
    peaks = peaks_of(str(metrics.get("gpu_name") or ""), options.peaks or {})
    peak, bandwidth = table["precision"].map(peaks).astype(float), peaks.get("gb_per_s", np.nan)
    computing_ms, moving_ms = table["gflop"] / peak, 1000 * table["gb"] / bandwidth
    analysis.tables["roofline"] = (
        table.drop(columns="gb")
        .assign(
            tflops=table["gflop"] / table["gpu_ms"],
            peak_pct=100 * computing_ms / table["gpu_ms"],
            bound=np.select([computing_ms >= moving_ms, computing_ms < moving_ms], ["compute", "memory"], ""),
            flop_per_byte=table["gflop"] / table["gb"],
            roof_pct=100 * np.maximum(computing_ms, moving_ms) / table["gpu_ms"],
        )
        .round(DECIMALS)
    )
    if peaks:
        analysis.system["peaks"] = dict(peaks)
    shares = analysis.details["uncounted"]["share"].dropna()
    if table.empty or shares.max() > _MOST_UNCOUNTED:
        analysis.system |= {"uncounted_pct": plain(100 * shares.max())} if len(table) else {}
        return
    steps = float(metrics["steps"] or 0) if analysis.system.get("window") == "steps" else 0
    elapsed_ms = len(shares) * (steps * float(metrics["step_ms_mean"] or 0) or float(metrics["window_ms"] or np.nan))
    metrics |= {
        "gflop_per_step": plain(table["gflop"].sum() / len(shares) / steps) if steps else None,
        "tflops": plain(table["gflop"].sum() / elapsed_ms),
        "mfu_pct": plain(
            100 * computing_ms.sum(skipna=False) / elapsed_ms / analysis.details["uncounted"]["gpus"].mean()
        ),
    }
