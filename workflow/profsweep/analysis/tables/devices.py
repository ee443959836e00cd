"""devices, device_steps, steps and idle."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from profsweep.analysis.arrays.grouping import BYTES_PER_MB, NS_PER_MS
from profsweep.analysis.rank.activity import Activity
from profsweep.analysis.rank.figures import FIGURES, device_figures, host_figures
from profsweep.analysis.rank.model import Rank
from profsweep.analysis.steps.markers import number_of
from profsweep.analysis.tables import Frames
from profsweep.results import columns as declared
from profsweep.trace.model import Array, Device

_STEP_PARTS = (
    *("compute", "exposed_comm", "exposed_copy", "idle"),
    *("data_wait", "idle_sync", "idle_launch", "idle_other"),
)
_HOST_PHASES = ("forward", "backward", "optimizer")
_STEPS = list(declared.of("steps"))
_CAUSES = {
    "data_wait_pct": "data_loading",
    "idle_sync_pct": "synchronisation",
    "idle_launch_pct": "launch",
    "idle_other_pct": "other",
}


def of_rank(rank: Rank, activities: Sequence[Activity]) -> Frames:
    figures: dict[int | None, dict[str, Array]] = {each.device: device_figures(each) for each in activities}
    figures = figures or {None: host_figures(rank)}
    windows, steps = [], []
    for number, columns in figures.items():
        device = _only_device(rank) if number is None else rank.devices[number]
        windows.append(
            {
                "device": np.nan if number is None else number,
                "gpu_name": device.name,
                "compute_capability": device.capability,
                "sm_count": device.sm_count or np.nan,
                "gpu_memory_mb": (device.memory_bytes or np.nan) / BYTES_PER_MB,
                **{name: columns[name][0] for name in FIGURES},
            }
        )
        selected = rank.steps.selected if rank.steps else np.empty(0, bool)
        which = {"device": windows[-1]["device"], "step": np.arange(len(selected)), "selected": selected}
        which["step_ms"] = columns["window_ms"][1:]
        steps.append(pd.DataFrame(which | {name: columns[name][1:] for name in FIGURES}))
    return {
        "devices": pd.DataFrame(windows),
        "device_steps": pd.concat(steps),
        "steps": _steps(rank, list(figures.values())),
    }


def _only_device(rank: Rank) -> Device:
    """A rank that was timed on a GPU without being traced still names it."""
    named = list(rank.trace.devices.values())
    return named[0] if named and rank.trace.timing_source != "trace" else Device()


def _steps(rank: Rank, devices: list[dict[str, Array]]) -> pd.DataFrame:
    if not (steps := rank.steps):
        return pd.DataFrame({name: [] for name in _STEPS if name != "rank"}).astype({"selected": bool, "step": int})
    length = np.nan_to_num(devices[0]["window_ms"][1:])

    def time(share: str) -> Array:
        mean: Array = np.mean([device[share][1:] for device in devices], axis=0) * length / 100
        return mean

    columns = {
        "step": np.arange(len(steps)),
        "marker": rank.names[steps.markers.ranges.name],
        "selected": steps.selected,
        "note": steps.notes,
        "start_ms": (steps.edges_ns[:-1] - steps.edges_ns[0]) / NS_PER_MS,
        "step_ms": length,
        "tensor_core_ms": time("tensor_core_active_pct"),
        "other_gpu_ms": np.maximum(length - time("idle_pct") - time("tensor_core_active_pct"), 0),
        "non_gpu_ms": time("idle_pct"),
        **{f"{part}_ms": time(f"{part}_pct") for part in _STEP_PARTS},
        "paused_ms": devices[0]["paused_ms"][1:],
        **{name: np.sum([device[name][1:] for device in devices], axis=0) for name in ("kernels", "kernel_ms")},
    }
    for phase in _HOST_PHASES:
        columns[f"{phase}_ms"] = np.nan
        if phase in rank.phases:
            spans = rank.phase_spans[phase] - rank.host_pauses
            columns[f"{phase}_ms"] = np.diff(spans.before(steps.host_edges_ns)) / NS_PER_MS
    return pd.DataFrame(columns)


def step_offsets(steps: pd.DataFrame) -> dict[int, int]:
    """What to add to each rank's steps where, by their markers' numbers, ranks began recording at different ones."""
    numbers = {rank: list(map(number_of, own["marker"])) for rank, own in steps.groupby("rank")}
    firsts = {
        int(str(rank)): own[0]
        for rank, own in numbers.items()
        if own[0] is not None and own == list(range(own[0], own[0] + len(own)))
    }
    if len(firsts) < max(len(numbers), 2):
        return {}
    shared = min(own[-1] or 0 for own in numbers.values()) >= max(firsts.values())
    return {rank: first - min(firsts.values()) for rank, first in firsts.items()} if shared else {}


def of_run(frames: Frames) -> Frames:
    whole = {"device": "Int64", "kernels": "Int64"}
    devices = frames["devices"].astype(whole | {"sm_count": "Int64"})
    idle = devices[devices["device"].notna()].melt(["rank", "device", "window_ms"], list(_CAUSES), "cause", "idle_pct_")
    idle = idle.dropna().sort_values(["rank", "device"], kind="stable", ignore_index=True)
    return {
        "devices": devices,
        "device_steps": frames["device_steps"].astype(whole),
        "steps": _slowest(frames["steps"])[_STEPS].astype({"kernels": "Int64"}),
        "idle": idle[["rank", "device"]].assign(
            cause=idle["cause"].map(_CAUSES),
            idle_ms=idle["idle_pct_"] * idle["window_ms"] / 100,
            idle_pct=idle["idle_pct_"],
        ),
    }


def _slowest(steps: pd.DataFrame) -> pd.DataFrame:
    """A step counts if it does on every rank, and takes as long as on the slowest."""
    if (ranks := steps["rank"].nunique()) < 2:
        return steps
    by_step = steps.groupby("step")
    slowest = steps.loc[by_step["step_ms"].idxmax()].set_index("step")
    votes = by_step["selected"].sum()
    slowest["selected"] = votes == min(ranks, votes.max())
    reasons = by_step["note"].max().replace("", "not every rank recorded it")
    return slowest.assign(note=reasons.where(~slowest["selected"], "")).reset_index()
