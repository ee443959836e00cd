"""What the search asks to be run, and what it learns from a run."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, NamedTuple, Self

import msgspec
import numpy as np

from profsweep.analysis.study.change import Steps, change
from profsweep.postprocess.load_results import load_run
from profsweep.results.layout import latest
from profsweep.trace.readers.probe import read_records, read_window
from profsweep.tune.training import Training

Value = bool | int | str
# A smaller speed-up is not worth an edit.
WORTH = 1.03
# The samples in a step are read from the batches, and an epoch's last is smaller.
_SAME_BATCH = 0.05
# Without one of these features of the probe, a harmful remedy could pass for the same training.
_NEEDED_FOR_CHECKS = {"losses", "sample_order", "data_wait"}


@dataclass(frozen=True)
class Setting:
    point: int = 0
    """Its place in the user's sweep."""
    remedies: dict[str, Value] = field(default_factory=dict)


class Note(msgspec.Struct):
    """As the probe's."""

    obstacle: str = ""
    edits: list[tuple[str, int, str]] = []
    own: int | None = None


class Program(msgspec.Struct):
    """Of rank 0. A size of 0 is unknown."""

    on_gpu: bool = False
    cores: int = 1
    host_mb: float = 0
    worker_mb: float = 0


@dataclass
class Result:
    run: str
    seconds: float
    """All that it took of the budget."""
    error: str = ""
    point: int = 0
    steps: Steps = field(default_factory=lambda: np.empty(0))
    samples: float | None = None
    metrics: dict[str, Any] = field(default_factory=dict)
    savings_pct: dict[str, float] = field(default_factory=dict)
    """By finding."""
    optimizer_pct: float = 0
    before_s: float = 0
    """What the steps before its window took."""
    epoch_steps: float = 0
    gpus: int = 0
    cpus: int = 1
    """This and the memory are one rank's share of the job's."""
    memory_mb: float = float("inf")
    notes: dict[str, Note] = field(default_factory=dict)
    program: Program = field(default_factory=Program)
    training: Training = field(default_factory=Training)

    @classmethod
    def read(cls, folder: Path, seconds: float) -> Self:
        run = load_run(folder)
        record, window = read_records(folder).get(0), read_window(folder)
        if not (run.good and len(run.steps) and record):
            error = (run.record.error or "No step was timed.").removesuffix(" See job.log.")
            return cls(run.record.run, seconds, f"{error} Its log is {latest(folder) / 'job.log'}.")
        if _NEEDED_FOR_CHECKS & set(record.lost):
            why = " ".join(one for one in run.record.warnings if one.id.removeprefix("lost_") in _NEEDED_FOR_CHECKS)
            return cls(run.record.run, seconds, f"Its training cannot be checked. {why}")
        asked, phases = run.record.resources, run.table("phases")
        on_a_node = max((run.record.ranks or 1) // asked["nodes"], 1)
        program = msgspec.convert(record.facts.get("program", {}), Program)
        training = msgspec.convert(record.facts.get("training", {}) | {"workers": record.feed.workers}, Training)
        return cls(
            run.record.run,
            seconds,
            steps=run.steps,
            samples=run.samples,
            metrics=run.metrics,
            savings_pct={row["id"]: row["saving_pct"] or 0 for row in run.findings},
            optimizer_pct=100 * phases["host_ms"][phases["phase"] == "optimizer"].sum() / run.steps.sum(),
            before_s=window.before_s if window else 0,
            epoch_steps=record.feed.epoch_steps,
            gpus=asked["gpus"] * asked["nodes"] * bool(run.gpu_name),
            cpus=max(asked.get("cpus", program.cores) // on_a_node, 1),
            memory_mb=1024 * asked.get("mem_gb", float("inf")) / on_a_node,
            notes=msgspec.convert(record.facts.get("remedies", {}), dict[str, Note]),
            program=program,
            training=training,
        )

    @property
    def start_s(self) -> float:
        """What a run pays once."""
        return float((self.metrics.get("startup_s") or 0) + (self.metrics.get("warmup_s") or 0))

    def has_other_batch(self, other: "Result") -> bool:
        differs = self.samples and other.samples and abs(self.samples / other.samples - 1) > _SAME_BATCH
        return bool(differs) and self.point != other.point


@dataclass(frozen=True)
class Trial:
    name: str
    setting: Setting
    limit_s: float
    kind: Literal["same", "varied", "profile"] = "same"
    rival: Result | None = None
    """It may be cut short once it has lost to this."""


class Speedup(NamedTuple):
    times: float
    low: float | None
    high: float | None

    @classmethod
    def of(cls, base: list[Result], new: list[Result], confidence: float = 0.95) -> Self:
        """In steps a second, or in samples where the batch differs."""
        scale = (base[0].samples or 1) / (new[0].samples or 1) if new[0].has_other_batch(base[0]) else 1
        found = change([one.steps * scale for one in new], [one.steps for one in base], confidence)
        low, high = (None if pct is None else 1 + pct / 100 for pct in (found.low_pct, found.high_pct))
        return cls(1 + found.pct / 100, low, high)

    @property
    def is_gain(self) -> bool:
        return self.times >= WORTH and (self.low or 0) > 1


def mean_step_s(results: list[Result]) -> float:
    return fmean(one.steps.mean() for one in results) / 1000
