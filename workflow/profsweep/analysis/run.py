"""From the traces of a run's ranks to its metrics and tables."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from profsweep.analysis import knowledge
from profsweep.analysis.options import Options
from profsweep.analysis.rank.activity import Activity, blocking_calls
from profsweep.analysis.rank.figures import FIGURES
from profsweep.analysis.rank.model import Rank
from profsweep.analysis.result import Analysis, Metric
from profsweep.analysis.tables import DECIMALS, Frames, devices, families
from profsweep.errors import ProfsweepError
from profsweep.results.notices import Notice, notice, placed
from profsweep.trace.model import Trace, WorkKind

# The gaps between the kernels of a graph come to a few percent.
_UNEXPLAINED_PCT = 20
# Any capture may end with some launches still queued.
_COMPLETE = 0.8
_RANKS_IN_A_FRAME = 64


@dataclass
class Reduced:
    """What is kept of one rank."""

    rank: int
    source: str
    frames: dict[str, pd.DataFrame]
    system: dict[str, Any]
    timing_source: str
    warnings: list[Notice]
    refusal: str


def analyse(traces: Iterable[Trace], options: Options, samples_per_step: float | None = None) -> Analysis:
    """May reorder the traces' rows."""
    return combine((reduce(trace, options, first=not place) for place, trace in enumerate(traces)), samples_per_step)


def combine(reduced: Iterable[Reduced], samples_per_step: float | None) -> Analysis:
    ranks: list[Reduced] = []
    parts: defaultdict[str, list[pd.DataFrame]] = defaultdict(list)
    for rank in reduced:
        ranks.append(rank)
        for name in list(rank.frames):
            parts[name].append(rank.frames.pop(name))
            if len(ranks) % _RANKS_IN_A_FRAME == 0:
                parts[name][-_RANKS_IN_A_FRAME:] = [_sharing_texts(_joined(parts[name][-_RANKS_IN_A_FRAME:]))]
    if not ranks:
        raise ProfsweepError("There is no trace to analyse.")
    if all(rank.refusal for rank in ranks):
        raise ProfsweepError(f"{ranks[0].source or 'The capture'}: {ranks[0].refusal}")
    ranks.sort(key=lambda rank: rank.rank)

    frames = {name: _in_order(_joined(parts.pop(name))) for name in list(parts)}
    if any((offsets := devices.step_offsets(frames["steps"])).values()):
        for frame in frames.values():
            if "step" in frame:
                frame["step"] += frame["rank"].map(offsets).fillna(0).astype(int)
    tables = {name: table for module in families() for name, table in module.of_run(frames).items()}

    metrics = _step_metrics(tables["steps"], frames["steps"], samples_per_step)
    metrics["timing_source"] = ranks[0].timing_source if metrics["steps"] else None
    metrics |= _device_metrics(tables["devices"]) | _rank_metrics(tables["ranks"]) | _counters(tables["counters"])
    del tables["ranks"]["matched_ms"]

    system = ranks[0].system | {"sources": list(dict.fromkeys(rank.source for rank in ranks if rank.source))}
    return Analysis(
        {name: plain(value) for name, value in metrics.items()},
        {name: table.round(DECIMALS) for name, table in tables.items() if not name.startswith("_")},
        _warnings(ranks),
        system,
        details={name[1:]: table for name, table in tables.items() if name.startswith("_")},
    )


def reduce(trace: Trace, options: Options, first: bool, measured: Mapping[str, str] | None = None) -> Reduced:
    rank = Rank(trace, options, first, measured)
    frames = {"ranks": pd.DataFrame([{"host": trace.system.get("host", ""), "source": trace.source}])}
    blocking = blocking_calls(rank)
    activities = [Activity(rank, device, blocking) for device in rank.devices]
    for module in families():
        frames |= module.of_rank(rank, activities)
    for frame in frames.values():
        frame.insert(0, "rank", rank.number)

    gpu = next(iter(rank.devices.values()), None)
    system: dict[str, Any] = {
        "profiler": trace.profiler,
        "window": rank.window,
        "step_marker": rank.steps.markers.name if rank.steps else None,
        "world_size": trace.world_size,
        "gpu_name": gpu and gpu.name,
        "compute_capability": gpu and gpu.capability,
        "sm_count": gpu and gpu.sm_count,
        "gpus_visible": len(trace.devices),
    }
    system = {key: value or None for key, value in system.items()} | trace.system
    warnings = [*trace.warnings, *_cautions(rank, options, frames)]
    return Reduced(rank.number, trace.source, frames, system, trace.timing_source, warnings, rank.refusal)


def _cautions(rank: Rank, options: Options, frames: Frames) -> Iterable[Notice]:
    if rank.steps:
        yield from rank.steps.warnings
    elif rank.refusal:
        yield notice("options_not_followed", reason=rank.refusal)
    elif options.window == "steps":
        yield notice("no_step_markers")
    if (frames["devices"]["graph_pct"] > 0).any():
        graphs = rank.in_window & (rank.work.kind == WorkKind.GRAPH)
        yield notice("graph_kernels_not_traced", executions=graphs.sum())
    elif (frames["devices"]["idle_other_pct"] > _UNEXPLAINED_PCT).any() and _launches_graphs(frames):
        yield notice("graph_kernels_may_be_missing", idle_pct=_UNEXPLAINED_PCT)
    if repeats := _repeats(rank):
        yield notice("repeated_gpu_events", events=repeats)
    if not len(rank.work) and len(rank.calls):
        yield notice("calls_without_kernels")
    elif (kernels_seen := frames["devices"]["kernels"].sum()) < _COMPLETE * (launches := _kernel_launches(frames)):
        yield notice("kernels_missing", kernels=int(kernels_seen), launches=launches)


def _repeats(rank: Rank) -> int:
    """A stream runs one thing at a time. Only within a microsecond, the step of older clocks, can two look alike."""
    work = rank.work
    same = (work.start_ns[1:] == work.start_ns[:-1]) & (rank.duration_ns[1:] > 1000)
    for column in (work.end_ns, work.correlation, work.name, work.device, work.stream):
        same &= column[1:] == column[:-1]
    return int(same.sum())


def _kernel_launches(frames: Frames) -> int:
    """Those of the commonest call, since one may wrap another. 0 if a launch may only have been put in a graph."""
    calls = dict(zip(frames["api_calls"]["name"], frames["api_calls"]["calls"], strict=True))
    if any("BeginCapture" in name for name in calls):
        return 0
    return max((int(number) for name, number in calls.items() if "LaunchKernel" in name), default=0)


def _launches_graphs(frames: Frames) -> bool:
    return any("GraphLaunch" in name for name in frames["api_calls"]["name"])


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    return pd.concat(frames, ignore_index=True)


def _sharing_texts(frame: pd.DataFrame) -> pd.DataFrame:
    """Each rank brings its own copy of the same names."""
    for name in frame.columns[[dtype.kind == "O" for dtype in frame.dtypes]]:
        codes, texts = pd.factorize(frame[name], use_na_sentinel=False)
        frame[name] = pd.Series(texts.take(codes), dtype=frame[name].dtype)
    return frame


def _in_order(frame: pd.DataFrame) -> pd.DataFrame:
    return (
        frame if frame["rank"].is_monotonic_increasing else frame.sort_values("rank", kind="stable", ignore_index=True)
    )


def _warnings(ranks: list[Reduced]) -> list[Notice]:
    """One that only some ranks have says which, and has them as the figure `on_ranks`."""
    holders = defaultdict(list)
    for rank in ranks:
        for warning in rank.warnings:
            holders[warning].append(rank.rank)
    warnings = []
    for warning, some in holders.items():
        if len(some) == len(ranks):
            warnings.append(warning)
        else:
            noun = "rank" if len(some) == 1 else "ranks"
            warnings.append(placed(warning, f"{noun} {', '.join(map(str, some))}", on_ranks=some))
    if 1 < len(ranks) < (ranks[0].system["world_size"] or 0):
        warnings.append(notice("ranks_not_traced", traced=len(ranks), ranks=ranks[0].system["world_size"]))
    return warnings


def _step_metrics(steps: pd.DataFrame, by_rank: pd.DataFrame, samples_per_step: float | None) -> dict[str, Any]:
    counted = steps[steps["selected"]]
    times = counted["step_ms"]
    # The mean of each step's slowest rank would count the same wait on one rank and then on another.
    mean_ms = by_rank[by_rank["step"].isin(counted["step"])].groupby("rank")["step_ms"].mean().max()
    return {
        "steps": len(times) or None,
        "step_ms": times.median(),
        "step_ms_mean": mean_ms,
        "step_ms_max": times.max(),
        "samples_per_s": 1000 * samples_per_step / mean_ms if samples_per_step and mean_ms else None,
    }


def _device_metrics(table: pd.DataFrame) -> dict[str, Any]:
    on_gpu = table[table["device"].notna()]
    working = on_gpu[on_gpu["idle_pct"] < 100]
    counted = next((rows for rows in (working, on_gpu) if len(rows)), table)
    metrics: dict[str, Any] = {
        "ranks": table["rank"].nunique(),
        "gpus": len(working) or None,
        "gpu_name": ", ".join(sorted(set(counted["gpu_name"]) - {""})) or None,
        "gpu_memory_mb": counted["gpu_memory_mb"].min(),
    }
    for name, column in FIGURES.items():
        metrics[name] = counted[name].dropna().agg(column.devices) if counted[name].count() else None
    return metrics


def _rank_metrics(ranks: pd.DataFrame) -> dict[str, Any]:
    matched = ranks["matched_ms"].sum()
    return {
        "straggler_rank": next(iter(ranks["rank"][ranks["straggler"]]), None),
        "comm_wait_pct": 100 * ranks["wait_ms"].sum() / matched if matched else None,
        "comm_wait_ms": ranks["wait_ms"].mean(),
    }


def _counters(counters: pd.DataFrame) -> dict[str, Any]:
    return {
        column: counters["mean"][np.array([bool(pattern.search(name)) for name in counters["name"]], bool)].mean()
        for column, pattern in knowledge.patterns("gpus", "counters").items()
    }


def plain(value: Any) -> Metric:
    if isinstance(value, str):
        return value
    if isinstance(value, int | np.integer):
        return int(value)
    return None if pd.isna(value) or not math.isfinite(value) else round(float(value), DECIMALS)
