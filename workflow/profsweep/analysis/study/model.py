"""A results folder in memory."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, harmonic_mean
from typing import Any

import numpy as np
import pandas as pd

from profsweep.analysis.study.change import Steps
from profsweep.results.notices import Notice
from profsweep.results.record import GOOD, RunRecord, StudyRecord

# Nsight Compute replays each kernel, so its runs have no steps by design.
UNTIMED = ("ncu",)


@dataclass
class Run:
    record: RunRecord
    folder: Path
    metrics: dict[str, Any] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)
    system: Mapping[str, Any] = field(default_factory=dict)
    findings: list[dict[str, Any]] = field(default_factory=list)
    steps: Steps = field(default_factory=lambda: np.empty(0))
    """The time in ms of each selected step."""
    table: Callable[[str], pd.DataFrame] = lambda name: pd.DataFrame()
    """Reads one of the run's tables, which is empty where the run has none."""

    markers: list[str] = field(default_factory=list)
    caveats: list[Notice] = field(default_factory=list)
    """Of the epoch's and the whole training's figures."""

    def set_steps(self, times: Steps, markers: list[str]) -> None:
        """Each time is the longest over the ranks, so together they are scaled down to what the run really took."""
        self.steps, self.markers = (
            times[times > 0],
            [name for name, time in zip(markers, times, strict=True) if time > 0],
        )
        if (self.metrics.get("ranks") or 1) > 1 and len(self.steps) and self.metrics.get("step_ms_mean"):
            self.steps = self.steps * self.metrics["step_ms_mean"] / self.steps.mean()

    @property
    def samples(self) -> float | None:
        """In a step: as given, or else as read from the batches."""
        return self.record.samples_per_step or self.metrics.get("samples_per_step")

    @property
    def good(self) -> bool:
        return self.record.status in GOOD

    @property
    def failed(self) -> bool:
        return not self.good and self.record.status != "pending"

    @property
    def unlabelled_point(self) -> str:
        """The point's name without the label in front, which is the same before and after a change."""
        return self.record.point.removeprefix(f"{self.record.label}--") if self.record.label else self.record.point

    @property
    def gpu_name(self) -> str:
        return str(self.metrics.get("gpu_name") or "")

    @property
    def whole_ms(self) -> float:
        """Its window, or where kernels were only replayed, their sum."""
        return float(self.metrics.get("kernel_ms" if self.record.profiler == "ncu" else "window_ms") or 0)

    @property
    def on_gpu(self) -> bool:
        """Whether GPU work was traced."""
        return self.metrics.get("compute_pct") is not None

    @property
    def workers(self) -> int | None:
        """The job's size: the devices that it asked for, or its ranks where those are more."""
        asked = self.record.resources
        devices = int(asked.get("gpus") or asked.get("ipus") or 0) * int(asked.get("nodes") or 1)
        return max(devices, self.record.ranks or self.metrics.get("ranks") or 0) or None


def lost_to_neighbours(runs: Sequence[Run]) -> float:
    """The mean share of their time."""
    return fmean(run.metrics.get("neighbours_pct") or 0 for run in runs) / 100


@dataclass
class Point:
    """The repeats of one setting under one label and one profiler."""

    runs: list[Run]

    @property
    def record(self) -> RunRecord:
        return self.runs[0].record

    @property
    def setting(self) -> tuple[str, str]:
        return self.record.point, self.record.label

    @property
    def timed(self) -> list[Run]:
        return [run for run in self.runs if run.good and len(run.steps)]

    @property
    def samples(self) -> float | None:
        known = [run.samples for run in self.timed if run.samples]
        return sum(known) / len(known) if known else None

    def values(self, metric: str) -> list[float]:
        found = (run.metrics.get(metric) for run in self.runs if run.good)
        return [value for value in found if isinstance(value, int | float)]

    def mean(self, metric: str) -> float | None:
        values = self.values(metric)
        if metric == "samples_per_s" and values:
            # A rate over equal amounts of work, which then agrees with the mean step time.
            return harmonic_mean(values)
        return sum(values) / len(values) if values else None

    def name(self, axes: list[str]) -> str:
        """The setting in a user's words, over the given axes only."""
        params, label = self.record.params, self.record.label
        text = ", ".join(f"{axis}={params[axis]}" for axis in axes if axis in params)
        text = text or self.runs[0].unlabelled_point
        return f"{text} [{label}]" if label else text


@dataclass
class Study:
    record: StudyRecord
    runs: list[Run]

    def __post_init__(self) -> None:
        grouped: dict[tuple[str, str, str], list[Run]] = {}
        for run in self.runs:
            grouped.setdefault((run.record.point, run.record.label, run.record.profiler), []).append(run)
        self.points = [Point(runs) for runs in grouped.values()]
        self.settings: dict[tuple[str, str], list[Run]] = {}
        """The runs of each, under all profilers, without the trials of a search."""
        for run in self.runs:
            if not run.record.trial:
                self.settings.setdefault((run.record.point, run.record.label), []).append(run)
        self.several_traces = self.record.from_traces and len(self.runs) > 1
        self.axes = list(dict.fromkeys([*self.record.axes, *(axis for run in self.runs for axis in run.record.params)]))
        self.within = [
            axis
            for axis in self.axes
            if any(axis == name or axis.startswith(f"{name}.") for name in self.record.compare_within)
        ]
        # The axes that tell the ranked settings apart.
        free = [axis for axis in self.axes if axis not in self.within]
        self.free = [axis for axis in free if len({run.record.params.get(axis) for run in self.runs}) > 1] or free
