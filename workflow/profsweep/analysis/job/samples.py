"""Energy, power, memory and CPU use over a run's window, from the samples taken beside the capture."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from profsweep.analysis.result import Metric
from profsweep.capture.gpus import SLOWED
from profsweep.results import columns
from profsweep.results.notices import Notice, notice
from profsweep.trace.model import Array
from profsweep.trace.readers.probe import ProbeRecord

_ROWS = 400
# A GPU updates its power and energy readings about ten times a second, and some average them over a whole second.
SHORTEST_ENERGY_S = 1.0

Window = tuple[float, float]


def summarise(
    gpus: Sequence[pd.DataFrame], hosts: Mapping[int, pd.DataFrame], records: Mapping[int, ProbeRecord]
) -> tuple[dict[str, Metric], pd.DataFrame, list[Notice]]:
    """The metrics, the table of samples and any warnings. `gpus` has a frame for each GPU, `hosts` for each rank."""
    windows, warnings = _windows(records.values()), []
    if any(" MIG " in (record.gpu.name or "") for record in records.values()):
        gpus = []
        warnings.append(notice("mig_slice"))
    in_use = _in_use(gpus, records)
    if len(gpus) > len(in_use) == 0:
        warnings.append(notice("sampled_other_gpus"))
    on_gpus = [(frame, windows[frame.host.iloc[0]]) for frame in in_use if frame.host.iloc[0] in windows]
    on_hosts = {
        rank: (frame, windows[frame.host.iloc[0]]) for rank, frame in hosts.items() if frame.host.iloc[0] in windows
    }

    watts = [_power(frame, window) for frame, window in on_gpus]
    step_s = _mean_step_s(records.values())
    metrics: dict[str, Metric] = {
        "energy_j_per_step": _over(np.sum, [power * step_s for power in watts], complete=True),
        "power_w": _over(np.mean, watts),
        "temperature_c": _over(np.max, [_peak(frame, "temperature_c", window) for frame, window in on_gpus]),
        "sampled_gpu_util_pct": _over(np.mean, [_mean(frame, "util_pct", window) for frame, window in on_gpus]),
        "sampled_gpu_memory_mb": _over(np.max, [_peak(frame, "memory_mb", window) for frame, window in on_gpus]),
        "gpu_throttled_pct": _over(np.max, [_throttled_pct(frame, window) for frame, window in on_gpus]),
        "gpu_other_processes": _over(np.max, [_peak(frame, "other_processes", window) for frame, window in on_gpus]),
        "host_cpu_pct": _over(np.mean, [100 * _rate(frame, "cpu_s", window) for frame, window in on_hosts.values()]),
        "host_memory_mb": _over(np.max, [_peak(frame, "memory_mb", window) for frame, window in on_hosts.values()]),
    }
    seconds = min((end - start for _, (start, end) in on_gpus), default=np.inf)
    if metrics["energy_j_per_step"] is not None and seconds < SHORTEST_ENERGY_S:
        warnings.append(notice("short_energy_window", window_s=seconds))

    series = [_gpu_rows(frame, window) for frame, window in on_gpus]
    series += [_host_rows(frame, window, rank) for rank, (frame, window) in on_hosts.items()]
    table = pd.concat(series, ignore_index=True) if series else pd.DataFrame()
    table = table.reindex(columns=list(columns.of("samples")))
    return metrics, table.astype({"rank": "Int64", "device": "Int64"}).round(3), warnings


def _windows(records: Iterable[ProbeRecord]) -> dict[str, Window]:
    """The time in which all of a host's ranks were recording. Each host has its own clock."""
    spans: dict[str, list[Window]] = {}
    for record in records:
        if record.start_unix and record.end_unix:
            spans.setdefault(record.host, []).append((record.start_unix, record.end_unix))
    shared = {host: (max(start for start, _ in own), min(end for _, end in own)) for host, own in spans.items()}
    return {host: window if window[0] < window[1] else spans[host][0] for host, window in shared.items()}


def _in_use(gpus: Sequence[pd.DataFrame], records: Mapping[int, ProbeRecord]) -> Sequence[pd.DataFrame]:
    """Outside a scheduler, other people's GPUs are visible too. Where the ranks name theirs, only those count."""
    named = {_as_sampled(uuid) for one in records.values() for uuid in (one.gpu.uuid, *one.gpu.other_uuids)}
    own = [frame for frame in gpus if frame.uuid.iloc[0].removeprefix("GPU-") in named]
    if len(own) == len(named):
        return own
    return [] if all(named) and all(frame.uuid.iloc[0].startswith("GPU-") for frame in gpus) else gpus


def _as_sampled(uuid: str) -> str:
    """PyTorch's UUID as the driver spells it, without `GPU-`. Empty if the GPU has none.

    AMD's driver has 16 hexadecimal digits, or XX for none. HIP takes those characters for the 16 bytes of a UUID.
    """
    uuid = uuid.removeprefix("GPU-")
    try:
        characters = bytes.fromhex(uuid.replace("-", "")).decode("latin-1")
    except ValueError:
        return uuid
    if characters.startswith("XX\0"):
        return ""
    return characters if re.fullmatch("[0-9a-f]{16}", characters) else uuid


def _mean_step_s(records: Iterable[ProbeRecord]) -> float:
    """Over the steps that every rank recorded: in a later one, a rank may have waited for another's export."""
    ranks = [{number: end - start for number, start, end in record.steps} for record in records if record.steps]
    common = set.intersection(*map(set, ranks)) if ranks else set()
    means = [np.mean([steps[number] for number in common or steps]) for steps in ranks]
    return float(max(means, default=np.nan)) / 1e9


def _series(frame: pd.DataFrame, column: str) -> tuple[Array, Array]:
    """Empty for a column that the capture did not have."""
    known = frame.reindex(columns=["time_unix", column]).dropna()
    return known.time_unix.to_numpy(float), known[column].to_numpy(float)


def _rate(frame: pd.DataFrame, column: str, window: Window) -> float:
    """Per second, of a running total."""
    times, totals = _series(frame, column)
    if len(times) < 2:
        return np.nan
    start, end = np.clip(window, times[0], times[-1])
    return float(np.diff(np.interp([start, end], times, totals))[0] / (end - start)) if end > start else np.nan


def _mean(frame: pd.DataFrame, column: str, window: Window) -> float:
    times, values = _series(frame, column)
    if not len(times) or times[-1] < window[0] or times[0] > window[1]:
        return np.nan
    moments = np.array([window[0], *times[(times > window[0]) & (times < window[1])], window[1]])
    levels = np.interp(moments, times, values)
    return float(np.average((levels[1:] + levels[:-1]) / 2, weights=np.diff(moments)))


def _peak(frame: pd.DataFrame, column: str, window: Window) -> float:
    """With the last sample before the window, since a short one may hold none."""
    times, values = _series(frame, column)
    first, last = np.searchsorted(times, window, side="right")
    return float(max(values[max(first - 1, 0) : last], default=np.nan))


def _throttled_pct(frame: pd.DataFrame, window: Window) -> float:
    times, reasons = _series(frame, "clock_reasons")
    within = reasons[(times >= window[0]) & (times <= window[1])].astype(np.int64)
    return float(100 * np.mean(within & SLOWED > 0)) if len(within) else np.nan


def _power(frame: pd.DataFrame, window: Window) -> float:
    """The GPU's energy counter misses nothing between samples, so it is preferred."""
    counted = _rate(frame, "energy_j", window)
    return counted if counted > 0 else _mean(frame, "power_w", window)


def _over(combine: Callable[[list[float]], float], values: Sequence[float], complete: bool = False) -> float | None:
    known = [value for value in values if np.isfinite(value)]
    if not known or (complete and len(known) < len(values)):
        return None
    return float(f"{combine(known):.5g}")


def _near(frame: pd.DataFrame, window: Window) -> pd.DataFrame:
    """The window and as long again before it, with at least a second."""
    start, end = window
    rows = frame[frame.time_unix.between(start - max(end - start, 1), end + 0.2)]
    return rows.iloc[:: -(-len(rows) // _ROWS) or 1].assign(time_s=lambda kept: kept.time_unix - start)


def _gpu_rows(frame: pd.DataFrame, window: Window) -> pd.DataFrame:
    return _near(frame, window).rename(columns={"util_pct": "gpu_util_pct", "memory_mb": "gpu_memory_mb"})


def _host_rows(frame: pd.DataFrame, window: Window, rank: int) -> pd.DataFrame:
    rows = _near(frame, window).rename(columns={"memory_mb": "host_memory_mb"})
    seconds = rows.time_unix.diff()
    return rows.assign(rank=rank, cpu_pct=100 * rows.cpu_s.diff() / seconds.where(seconds > 0))
