"""What a rule reads, and what it returns."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from profsweep.analysis import knowledge
from profsweep.analysis.gpu.kernel_names import MATRIX_FAMILIES
from profsweep.analysis.result import Analysis
from profsweep.analysis.source.source_lines import Line, users_lines
from profsweep.results.record import RunRecord
from profsweep.trace.readers.probe import ProbeRecord
from profsweep.wording import shortened

# Less than this share of a step is within the noise between jobs, and not worth a researcher's afternoon.
WORTH_FIXING_PCT = 5.0
# Waste of this share of kernel time is reported even on an idle GPU: it comes next, once the GPU is fed.
WORTH_FIXING_KERNEL_PCT = 10.0
# A finding names so many lines, each with at least these shares of its time and of the first line's.
MOST_LINES, _NOTABLE_LINE, _BESIDE_THE_FIRST = 3, 0.05, 0.2
# The costliest so many kernels, operators and ranges tell which framework made a trace.
_TELLING = 200
# A follow-up that needs a flag of the program says so in a comment that starts like this.
IN_COMMAND = "# in command: "


@dataclass(frozen=True)
class Finding:
    id: str
    saving_pct: float | None
    evidence: str
    advice: str
    title: str
    sweep: str = ""
    """Lines of config.yaml that would test the advice."""
    lines: str = ""
    """Those of the program at which the time goes."""
    operators: str = ""
    """The operators that it is about, where its kernels do not say."""
    kernel_ids: str = ""


@dataclass(frozen=True)
class Facts:
    analysis: Analysis
    record: RunRecord | None

    @property
    def probe(self) -> ProbeRecord:
        """The record of rank 0. An empty one for a trace that was brought."""
        return self.analysis.records.get(0) or ProbeRecord(0, 0)

    @cached_property
    def framework(self) -> str:
        """`torch`, `jax` or `tensorflow`. Where nothing tells, the commonest."""
        if own := self.probe.facts.get("framework"):
            return str(own)
        if "jax_version" in self.analysis.system:
            return "jax"
        names = [
            name for table in ("kernels", "ops", "ranges") for name in self.table(table).head(_TELLING).get("name", ())
        ]
        told = {knowledge.first_match("advice", "frameworks", name) for name in names}
        otherwise = "jax" if self.analysis.system.get("profiler") == "xprof" else "torch"
        return next((name for name in knowledge.load("advice")["frameworks"] if name in told), otherwise)

    def how(self, topic: str) -> str:
        """The words of knowledge/advice.yaml for this program's framework."""
        return str(knowledge.load("advice")["words"][topic][self.framework])

    def fitted(self, finding: Finding) -> Finding:
        """With a follow-up that this program's command accepts, or none. For a brought trace the flags are examples."""
        if "\napply:" in finding.sweep and self.framework != "torch":
            return replace(finding, sweep="")
        if "\napply:" in finding.sweep and self.record and self.record.is_capture:
            is_taken = any(f"\n  {axis}: [" in finding.sweep for axis in self.record.params)
            return replace(finding, sweep="") if is_taken or "torch" not in self.record.versions else finding
        asked = re.match(rf"{IN_COMMAND}(--\S+).*\nsweep:\n  (\w+):", finding.sweep)
        if not asked or not self.record or not self.record.is_capture:
            return finding
        # A switch such as --compile, or one with its own words for the values, would refuse ours.
        options = {option.replace("_", "-"): option for option in self.analysis.setup.get("numeric_options", ())}
        flag = next((options[name] for name in knowledge.load("flags").get(asked[1], ()) if name in options), None)
        if flag is None or asked[2] in self.record.params:
            return replace(finding, sweep="")
        return replace(finding, sweep=finding.sweep.replace(asked[1], flag, 1))

    def swept(self, flag: str) -> tuple[str, int] | None:
        """The study's own axis that is named like this flag of knowledge/flags.yaml, and its value in this run."""
        for axis, value in self.record.params.items() if self.record else ():
            if f"--{axis.replace('_', '-')}" in knowledge.load("flags")[flag] and value.isdecimal():
                return axis, int(value)
        return None

    def figure(self, metric: str) -> float:
        """NaN where it is unknown, so that it passes no threshold."""
        value = self.analysis.metrics.get(metric)
        return float(value) if isinstance(value, int | float) else math.nan

    def table(self, name: str) -> pd.DataFrame:
        return self.analysis.tables.get(name, pd.DataFrame())

    def rows(self, name: str, **wanted: Any) -> pd.DataFrame:
        """The rows of a table in which each named column holds the value given, or one of a tuple of values."""
        table = self.table(name)
        for column, values in wanted.items():
            if not table.empty:
                table = table[table[column].isin(values if isinstance(values, tuple) else (values,))]
        return table

    @property
    def at_lines(self) -> pd.DataFrame:
        """The host's time, by `stack`, `phase`, `step` and `rank`."""
        columns = ["rank", "stack", "phase", "step", "host_ms", "gpu_wait_ms", "gpu_idle_ms"]
        return self.analysis.details.get("at_lines", pd.DataFrame(columns=columns))

    def host_lines(self, time: str, **wanted: Any) -> str:
        rows = self.at_lines
        for column, value in wanted.items():
            rows = rows[rows[column] == value]
        return main_lines(rows.groupby("stack")[time].sum())

    def excess_lines(self, column: str, slow: Iterable[int]) -> str:
        """Those at which the host is for longer in these steps or ranks than in the others."""
        rows = self.at_lines
        chosen = rows[column].isin(list(slow))
        more, usual = (
            own.groupby("stack")["host_ms"].sum() / own[column].nunique() for own in (rows[chosen], rows[~chosen])
        )
        return main_lines(more.sub(usual, fill_value=0)) if len(usual) else ""

    def gpu_lines(self, values: Iterable[str], column: str = "name") -> str:
        """Those that launch the kernels or copies with these names, or for the operators with these shapes."""
        rows = self.analysis.details.get("from_lines", pd.DataFrame(columns=["stack", column, "gpu_ms"]))
        return main_lines(rows[rows[column].isin(list(values))].groupby("stack")["gpu_ms"].sum())

    def kernel_ids(self, kernels: pd.DataFrame) -> str:
        """Of rows of the table of kernels, which has the costliest first."""
        return " ".join(map(str, kernels.get("id", ())))

    @property
    def on_gpu(self) -> bool:
        return self.figure("gpus") > 0

    @property
    def of_the_time(self) -> str:
        return "of step time" if self.analysis.system.get("window") == "steps" else "of the profiled time"

    def by_rank(self, metric: str) -> pd.DataFrame:
        """Each rank's `pct` of its own window, as in devices.csv, and that window. The largest loss is first."""
        devices = self.table("devices")
        if len(devices) < 2 or metric not in devices or devices[metric].isna().all():
            return pd.DataFrame({"pct": [self.figure(metric)], "window_ms": self.figure("window_ms")})
        if "idle_pct" in devices and (working := devices["idle_pct"] < 100).any():
            devices = devices[working | ~devices["rank"].isin(devices["rank"][working])]
        ranks = devices.assign(pct=devices[metric].astype(float)).groupby("rank")[["pct", "window_ms"]].mean()
        return ranks.loc[(ranks["pct"] * ranks["window_ms"]).sort_values(ascending=False, kind="stable").index]

    def loss(self, metric: str) -> float:
        """The share of the rank that loses most time to a cause: ranks wait for each other."""
        return float(self.by_rank(metric)["pct"].iloc[0])

    def worded(self, metric: str) -> str:
        """The run's share of the time in words, with the saving's and the worst rank's where those differ."""
        mean, shares = self.figure(metric), self.by_rank(metric)["pct"]
        loss, worst = shares.iloc[0], shares.max()
        others = [f"{worst:.1f}% on the worst rank"] * bool(worst > mean + 0.5)
        if loss < worst and abs(loss - mean) > 0.5:
            others.append(f"{loss:.1f}% on rank {shares.index[0]}, which loses most time to it")
        return f"{mean:.1f}% {self.of_the_time}" + f" ({', and '.join(others)})" * bool(others)

    def share(self, device_ms: float) -> float:
        """Time that was summed over devices, as a share of their windows."""
        devices = self.table("devices")
        whole = 0.0 if devices.empty else float(devices["window_ms"].sum())
        return min(100 * device_ms / whole, 100.0) if whole else math.nan

    def compute_share(self, kernel_ms: float) -> float:
        """`share` for compute kernels, which take less time than their sum where streams run them side by side."""
        summed = self.figure("compute_kernel_ms")
        overlapping = self.figure("compute_pct") * kernel_ms / summed if summed else math.nan
        return min(self.share(kernel_ms), overlapping)

    def kernel_share(self, kernel_ms: float) -> float:
        whole = self.figure("compute_kernel_ms")
        return 100 * kernel_ms / whole if whole else math.nan

    def of_kernel_time(self, kernel_ms: float) -> str:
        """In words. Kernels that were only replayed have no share of a step."""
        of_all = f", or {self.compute_share(kernel_ms):.1f}% {self.of_the_time}" * self.on_gpu
        return f"{self.kernel_share(kernel_ms):.1f}% of compute-kernel time{of_all}"

    def kernel_waste_matters(self, wasted_ms: float) -> bool:
        """Kernels say little about a run that does most of its work inside CUDA graphs."""
        seen = not self.figure("graph_pct") > self.figure("compute_pct") / 2
        return self.compute_share(wasted_ms) >= WORTH_FIXING_PCT or (
            seen and self.kernel_share(wasted_ms) >= WORTH_FIXING_KERNEL_PCT
        )


def by_line(by_stack: "pd.Series[float]") -> dict[Line, float]:
    """The largest first."""
    times: Counter[Line] = Counter()
    for stack, time in by_stack.items():
        for line in users_lines(str(stack))[:1]:
            times[line] += time  # type: ignore[assignment]
    return dict(times.most_common())


def main_lines(by_stack: "pd.Series[float]") -> str:
    times = by_line(by_stack)
    least = max(by_stack.clip(lower=0).sum() * _NOTABLE_LINE, max(times.values(), default=0) * _BESIDE_THE_FIRST)
    return named([line for line, time in times.items() if time > 0 and time >= least][:MOST_LINES])


def named(lines: Iterable[Line]) -> str:
    return ", ".join(f"{line.file}:{line.line} in {line.function}" for line in lines)


def unrecognised(kernels: pd.DataFrame) -> "pd.Series[bool]":
    """Such a kernel may be communication, or a product on tensor cores. Both use little of the GPU on purpose."""
    return kernels["family"].isin(["other", *MATRIX_FAMILIES]) & (kernels["tensor_cores"] == "unknown")


def largest(kernels: pd.DataFrame, column: str = "short_name") -> str:
    return shortened(str(kernels.groupby(column)["total_ms"].sum().idxmax()))


def sweep(axis: str, values: str, flag: str) -> str:
    return f"{IN_COMMAND}{flag}\nsweep:\n  {axis}: [{values}]"


def remedy(name: str, values: str = "false, true") -> str:
    """A follow-up that a PyTorch program needs no flag for."""
    return f'sweep:\n  {name}: [{values}]\napply:\n  {name}: "{{{{ {name} }}}}"'
