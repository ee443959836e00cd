"""What the probe saw on every rank and a trace may lack: untraced ranks, waits in collectives, and device memory."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from profsweep.analysis.arrays.intervals import Spans
from profsweep.analysis.result import Analysis
from profsweep.trace.readers.probe import ProbeRecord

_NS_PER_MS = 1e6
_BYTES_PER_MB = 2**20
# With less of the window in collectives, the probe has seen only jitter, as where DTensor's calls go past it.
_NOTICEABLE = 0.01


def add_ranks(analysis: Analysis, records: Mapping[int, ProbeRecord]) -> None:
    """Gives each rank a row, and names the straggler where the traces do not show every rank's collectives."""
    stepping = {rank: record for rank, record in records.items() if record.steps and not record.collected}
    ranks = analysis.tables["ranks"]
    untraced = [record for rank, record in stepping.items() if rank not in set(ranks["rank"])]
    if untraced:
        rows = pd.DataFrame(map(_row, untraced)).astype({"steps": "Int64"})
        ranks = pd.concat([ranks, rows], ignore_index=True).sort_values("rank", ignore_index=True)
        analysis.metrics["ranks"] = len(ranks)
    has_waits = all(record.waits and "waits" not in record.lost for record in stepping.values())
    if (untraced or ranks["wait_ms"].isna().all()) and len(stepping) > 1 and has_waits:
        held = pd.DataFrame({rank: _held_ms(record) for rank, record in stepping.items()}).dropna()
        # In each step, what the least delayed rank spent was communication. The others also waited for it.
        waited = held.sub(held.min(axis=1), axis=0).sum()
        elapsed_ms = max(record.steps[-1][2] - record.steps[0][1] for record in stepping.values()) / _NS_PER_MS
        if waited.sum() > 0 and held.sum().max() > _NOTICEABLE * elapsed_ms:
            straggler = int(waited.sort_values(kind="stable").index[0])
            ranks = ranks.assign(
                comm_ms=ranks["rank"].map(held.sum()).round(6),
                wait_ms=ranks["rank"].map(waited).round(6),
                straggler=ranks["rank"] == straggler,
            )
            analysis.metrics |= {
                "straggler_rank": straggler,
                "comm_wait_pct": round(float(100 * waited.sum() / held.sum().sum()), 6),
                "comm_wait_ms": round(float(waited.mean()), 6),
            }
    analysis.tables["ranks"] = ranks


def _row(record: ProbeRecord) -> dict[str, object]:
    durations = [end - start for _, start, end in record.steps]
    data = [end - start for phase, start, end in record.phases if phase == "data"]
    return {
        "rank": record.rank,
        "host": record.host,
        "steps": len(durations),
        "step_ms": float(np.median(durations)) / _NS_PER_MS,
        "data_wait_ms": sum(data) / _NS_PER_MS if data else np.nan,
        "straggler": False,
    }


def _held_ms(record: ProbeRecord) -> "pd.Series[float]":
    """By step number."""
    numbers, starts, ends = np.array(record.steps).T
    held = Spans.union(*np.array(record.waits).T)  # collectives on several streams overlap
    return pd.Series(held.within(starts, ends) / _NS_PER_MS, numbers)


def add_devices(analysis: Analysis, records: Mapping[int, ProbeRecord]) -> None:
    """Fills in the GPU's name and memory where the trace has neither, as under `none`."""
    gpus = {rank: record.gpu for rank, record in records.items() if record.gpu.name}
    peak = max((gpu.peak_bytes or 0 for gpu in gpus.values()), default=0)
    analysis.metrics["process_peak_memory_mb"] = round(peak / _BYTES_PER_MB, 6) or None
    if not gpus:
        return
    for number, gpu in gpus.items():
        if records[number].facts.get("replays_graphs"):  # a replay allocates nothing: its memory showed at its capture
            gpu.window_peak_bytes = None
    devices, metrics = analysis.tables["devices"], analysis.metrics
    # The probe watches one device for each rank.
    rank = devices["rank"].where(~devices["rank"].duplicated(keep=False))
    for column, field in (
        ("peak_memory_mb", "window_peak_bytes"),
        ("peak_memory_mb", "peak_bytes"),
        ("reserved_memory_mb", "reserved_bytes"),
        ("gpu_memory_mb", "total_bytes"),
    ):
        known = {number: size / _BYTES_PER_MB for number, gpu in gpus.items() if (size := getattr(gpu, field))}
        devices[column] = devices[column].astype(float).fillna(rank.map(known).astype(float).round(6))
        if known and metrics.get(column) is None:
            metrics[column] = round((min if column == "gpu_memory_mb" else max)(known.values()), 6)
    named = devices["gpu_name"].fillna("") != ""
    devices["gpu_name"] = devices["gpu_name"].where(named, rank.map({number: gpu.name for number, gpu in gpus.items()}))
    name = metrics["gpu_name"] = metrics.get("gpu_name") or ", ".join(sorted({str(gpu.name) for gpu in gpus.values()}))
    analysis.system["gpu_name"] = analysis.system.get("gpu_name") or name
