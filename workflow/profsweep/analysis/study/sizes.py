"""One setting at several sizes: how well it scales, what it loses the rest to, and which size to ask for."""

import math
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Any

import pandas as pd

from profsweep.analysis.study.model import Point
from profsweep.analysis.study.scaling import ENOUGH_PCT
from profsweep.results import columns
from profsweep.results.notices import Notice, notice
from profsweep.wording import count

_LOSSES = {
    "communication_pct": "communication",
    "waiting_pct": "waiting for the slowest rank",
    "data_pct": "waiting for data",
    "other_pct": "work that does not shrink with more ranks",
}
# Batches that differ by less than this share are the same.
_SAME = 0.03
_NOTABLE_POINTS = 5
# A size is out of line if it loses this share for each doubling, and so many times what any other size loses.
_OUT_OF_LINE, _TIMES_THE_OTHERS = 0.2, 2


@dataclass(frozen=True)
class Sized:
    nodes: int
    ranks: int
    point: Point
    uses_sockets: bool = False
    """NCCL has said so."""

    @property
    def problem(self) -> str:
        """Why it has no place in the scaling."""
        if not self.point.timed:
            return next((run.record.error or run.record.status for run in self.point.runs if not run.good), "no steps")
        made = {run.workers if run.metrics.get("ranks") == 1 else run.metrics.get("ranks") for run in self.point.timed}
        if made != {self.ranks}:
            return (
                f"The program ran {count(int(min(filter(None, made))), 'rank')}, and not {self.ranks}. "
                "Have it take its size from Slurm's variables, such as $SLURM_NNODES and $SLURM_GPUS_ON_NODE."
            )
        return ""

    @property
    def step_ms(self) -> float:
        return self.point.mean("step_ms_mean") or math.nan

    @property
    def name(self) -> str:
        return count(self.ranks, "rank") + (f" on {self.nodes} nodes" if self.nodes > 1 else "")

    def parts_ms(self) -> dict[str, float]:
        """Of a mean rank's step."""
        communication, waiting = [], []
        for run in self.point.timed:
            ranks = run.table("ranks")
            held, waited = ((ranks[name] / ranks["steps"]).fillna(0).mean() for name in ("comm_ms", "wait_ms"))
            communication.append(held - waited)
            waiting.append(waited)
        data = self.step_ms * (self.point.mean("data_wait_pct") or 0) / 100
        parts = {"communication_pct": fmean(communication), "waiting_pct": fmean(waiting), "data_pct": data}
        return parts | {"other_pct": self.step_ms - sum(parts.values())}


class Sizes:
    def __init__(self, sizes: list[Sized]) -> None:
        """From the smallest to the largest."""
        self._all, self.good = sizes, [size for size in sizes if not size.problem]
        self.has_samples = len(self.good) > 1 and all(size.point.samples for size in self.good)

    @property
    def kind(self) -> str:
        """Strong if the ranks share a fixed batch, and weak if each brings its own."""
        if not self.has_samples:
            return ""
        samples = [size.point.samples or 0 for size in self.good]
        each = [number / size.ranks for number, size in zip(samples, self.good, strict=True)]
        kinds = {"strong": samples, "weak": each}
        return next((kind for kind, values in kinds.items() if max(values) <= (1 + _SAME) * min(values)), "")

    def speedup(self, size: Sized) -> float:
        first = self.good[0]
        return (size.point.samples or 0) / size.step_ms / ((first.point.samples or 1) / first.step_ms)

    def efficiency_pct(self, size: Sized) -> float:
        return 100 * self.speedup(size) * self.good[0].ranks / size.ranks

    def losses_pct(self, size: Sized) -> dict[str, float]:
        """They add up to what its efficiency lacks of 100%."""
        first = self.good[0]
        # At perfect scaling, each part of a step would be that of the smallest job times this.
        ideal = self.efficiency_pct(size) / 100 * size.step_ms / first.step_ms
        now, then = size.parts_ms(), first.parts_ms()
        return {name: 100 * (now[name] - ideal * then[name]) / size.step_ms for name in _LOSSES}

    @property
    def recommended(self) -> Sized | None:
        enough = [size for size in self.good if self.has_samples and round(self.efficiency_pct(size)) >= ENOUGH_PCT]
        return enough[-1] if enough else None

    def table(self) -> pd.DataFrame:
        table = pd.DataFrame(map(self._row, self._all), columns=list(columns.of("scaling")))
        return table.astype({"recommended": "boolean", "at_least": "boolean"}).round(4)

    def _row(self, size: Sized) -> dict[str, Any]:
        point = size.point
        row = {"nodes": size.nodes, "ranks": size.ranks, "run": point.record.run, "error": size.problem, "kind": ""}
        if size.problem:
            return row | {"recommended": False}
        figures = ("samples_per_s", "step_ms_mean", "mean_error_pct", "total_s", "node_hours")
        row |= {name: point.mean(name) for name in figures} | {"samples_per_step": point.samples}
        row |= {"at_least": any(point.values("at_least")) if point.mean("total_s") else None}
        if self.has_samples:
            row |= {"speedup": self.speedup(size), "efficiency_pct": self.efficiency_pct(size), **self.losses_pct(size)}
        return row | {"kind": self.kind, "recommended": size is self.recommended}

    def answer(self) -> list[str]:
        best, first = self.recommended, self.good[0] if self.good else None
        if len(self.good) < 2:
            return ["Fewer than two sizes gave a result, so there is no scaling."]
        if not (best and first):
            return [
                "The samples in a step are unknown, so there is no efficiency. Give them for every size, as in "
                '`samples_per_step: "{{ 32 * ranks }}"`.'
            ]
        if best is first:
            lines = [f"Use {best.name}: no larger size that was run has {ENOUGH_PCT}% efficiency."]
        else:
            is_largest = best is self.good[-1]
            larger = "No larger size was timed." if is_largest else f"No larger size reaches {ENOUGH_PCT}%."
            lines = [
                f"Use {best.name}: {self.speedup(best):.2f} times the throughput of {first.name}, at "
                f"{self.efficiency_pct(best):.0f}% efficiency. {larger}"
            ]
        return [*lines, self._kind_in_words(), *filter(None, [self._loss_in_words(), self._out_of_line()])]

    def cautions(self) -> list[Notice]:
        found = [notice("size_left_out", size=size.name, cause=size.problem) for size in self._all if size.problem]
        if sockets := [size.name for size in self.good if size.uses_sockets and size.nodes > 1]:
            found.append(notice("nccl_uses_sockets", sizes=sockets))
        if unsettled := [
            run.record.run for size in self.good for run in size.point.timed if not _is_steady(run.metrics)
        ]:
            found.append(notice("runs_not_settled", runs=unsettled))
        if not self.has_samples:
            return found
        found += self._of_whole_training()
        errors = {size.ranks: size.point.mean("mean_error_pct") or 0 for size in self.good}
        for size in self.good[1:]:
            efficiency = self.efficiency_pct(size)
            error = efficiency * math.hypot(errors[size.ranks], errors[self.good[0].ranks]) / 100
            if abs(efficiency - ENOUGH_PCT) < error:
                figures = {"efficiency_pct": efficiency, "error_pct": error, "enough_pct": ENOUGH_PCT}
                found.append(notice("efficiency_near_limit", size=size.name, **figures))
        return found

    def _of_whole_training(self) -> list[Notice]:
        """Validation, checkpoints and start-up may scale worse than the steps."""
        first, best = self.good[0], self.recommended or self.good[0]
        first_s, best_s = (size.point.mean("total_s") for size in (first, best))
        work = [(size.point.mean("total_steps") or 0) * (size.point.samples or 0) for size in (first, best)]
        if not (first_s and best_s):
            return []
        whole_pct = 100 * (work[1] / best_s / best.ranks) / (work[0] / first_s / first.ranks)
        is_worse = whole_pct < self.efficiency_pct(best) - _NOTABLE_POINTS
        return [notice("whole_training_scales_worse", size=best.name, efficiency_pct=whole_pct)] if is_worse else []

    def _kind_in_words(self) -> str:
        samples = [size.point.samples or 0 for size in self.good]
        if self.kind == "strong":
            return f"The scaling is strong: the ranks share a batch of {samples[0]:g} samples."
        grows = f"a step has {samples[0]:g} samples at the smallest size, and {samples[-1]:g} at the largest."
        if self.kind == "weak":
            return f"The scaling is weak: {grows} A larger batch can need other settings to learn as well."
        return f"The scaling is neither strong nor weak: {grows}"

    def _loss_in_words(self) -> str:
        last = self.good[-1]
        losses = sorted(self.losses_pct(last).items(), key=lambda loss: -loss[1])
        said = [f"{points:.0f} to {self._cause(name)}" for name, points in losses if points >= 0.5]
        if not said or self.efficiency_pct(last) >= 99.5:
            return ""
        return f"At {last.name} the efficiency is {self.efficiency_pct(last):.0f}%. Points lost: {', '.join(said)}."

    def _cause(self, name: str) -> str:
        return "slower work on each rank" if name == "other_pct" and self.kind == "weak" else _LOSSES[name]

    def _out_of_line(self) -> str:
        steps = list(pairwise(self.good))
        lost = [
            1 - (self.efficiency_pct(to) / self.efficiency_pct(start)) ** (1 / math.log2(to.ranks / start.ranks))
            for start, to in steps
        ]
        worst, *others = sorted(lost, reverse=True)
        if not others or worst < max(_OUT_OF_LINE, _TIMES_THE_OTHERS * others[0]):
            return ""
        start, to = steps[lost.index(worst)]
        before, after = self.losses_pct(start), self.losses_pct(to)
        cause = max(_LOSSES, key=lambda name: after[name] - before[name])
        text = (
            f"Going from {start.name} to {to.name} is out of line: the efficiency falls from "
            f"{self.efficiency_pct(start):.0f}% to {self.efficiency_pct(to):.0f}%, mostly by {self._cause(cause)}."
        )
        if cause == "communication_pct" and start.nodes == 1 < to.nodes:
            text += " That is the first size to use the network, so check that it is the fast one."
        return text


def _is_steady(metrics: dict[str, Any]) -> bool:
    return metrics.get("steady") is not False
