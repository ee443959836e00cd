"""Empties the figures that need a hook which the probe could not keep. The run's notices say which, and why."""

from collections.abc import Collection

import numpy as np

from profsweep.analysis.result import Analysis

_EPOCH = (
    *("epoch_s", "epoch_low_s", "epoch_high_s", "first_epoch_s", "epoch_gpu_hours", "at_least"),
    *("total_s", "total_low_s", "total_high_s", "node_hours", "request_minutes", "request_jobs", "steps_pct"),
)
# These rest on an epoch's length, which the loader gives.
_BY_EPOCHS = ("epoch_steps", "total_steps", "total_epochs", "total_host_memory_mb", "request_mem_gb")
# For each of the probe's features, the columns and the phases that need it.
_COLUMNS = {
    "data_wait": ("data_wait_pct", "data_wait_ms", "idle_other_pct", "steady", *_EPOCH, *_BY_EPOCHS),
    "loader_queue": ("steady",),
    "compilations": ("steady",),
    "forward": ("forward_ms",),
    "models": ("forward_ms", "validation_s", "steady", *_EPOCH),
    "validation": ("validation_s", "steady", *_EPOCH),
    "checkpoint_time": ("checkpoint_s", "steady", *_EPOCH),
}
_PHASES = {"data_wait": ("data",), "forward": ("forward",), "models": ("forward",)}


def empty_figures(analysis: Analysis, lost: Collection[str]) -> None:
    columns = {column for feature in lost for column in _COLUMNS.get(feature, ())}
    if analysis.metrics.get("steady") is False:  # what was seen still counts
        columns.discard("steady")
    analysis.metrics |= dict.fromkeys(columns & analysis.metrics.keys())
    if "total_s" in columns:
        analysis.tables["total"], analysis.caveats = analysis.tables["total"].iloc[:0], []
        analysis.outlook = None
    for table in analysis.tables.values():
        for column in columns & set(table.columns):
            table[column] = np.nan
    phases = {phase for feature in lost for phase in _PHASES.get(feature, ())}
    if phases and "phases" in analysis.tables:
        table = analysis.tables["phases"]
        analysis.tables["phases"] = table[~table["phase"].isin(phases)].reset_index(drop=True)
