"""The known answers, held against what was captured."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

import pandas as pd

from profsweep.doctor.selftest.cases import Case, said
from profsweep.probe.protocol import INSPECTED_STEPS
from profsweep.wording import number

_STATUS = {"too_much": "out_of_memory", "bad_index": "failed", "time_limit": "partial"}
_STEP_MS = 20
_PRODUCTS_GFLOP = 4 * 2 * 8192**3 // 10**9


@dataclass
class Run:
    status: str
    error: str = ""
    log: str = ""
    seconds: float = 0
    metrics: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    has_counters: bool = False
    """A run under ncu took its kernels from this one."""

    def column(self, table: str, name: str) -> list[Any]:
        return list(self.tables.get(table, pd.DataFrame()).get(name, ()))


class Answer(NamedTuple):
    check: str
    expected: str
    measured: str
    status: str


def check(case: Case, profiler: str, run: Run, machine: Mapping[str, Any]) -> Iterator[Answer]:
    wanted = _STATUS.get(case.name, "ok")
    if profiler == "ncu" and "ERR_NVGPUCTRPERM" in run.log:
        yield Answer("", "", "the GPU's counters are not permitted on this node", "skipped")
    elif run.status != wanted or (wanted == "ok" and not run.metrics):
        yield Answer("status", wanted, f"{run.status}. {run.error}".strip(), "missed")
    elif case.name == "bad_index":
        yield _equal("blamed", "the program", "the program" if run.error.startswith("The program") else run.error)
        yield _between("seconds to stop", 0, 30, run.seconds - sum(said(run.log, "failing")))
    elif wanted != "ok":
        yield _equal("status", wanted, run.status)
    elif case.name == "counters":
        yield from _counters(profiler, run)
    else:
        yield from _figures(case, profiler, run, machine)


def _figures(case: Case, profiler: str, run: Run, machine: Mapping[str, Any]) -> Iterator[Answer]:
    def figure(name: str, low: float, high: float) -> Answer:
        return _between(name, low, high, run.metrics.get(name))

    name, on_gpu = case.name, bool(machine["gpu"])
    if run.metrics["steps"] != case.record or "scaler" in name:
        yield _equal("steps", case.record, run.metrics["steps"])
    if name in ("sleep", "graph", "graphed"):
        yield figure("step_ms", _STEP_MS - 1, _STEP_MS + 1)
    if name == "sleep":
        yield _equal("parameters", 72, next(iter(run.column("modules", "parameters")), None))
    if name == "sleep" and on_gpu:
        yield _equal("timing_source", "device_events" if profiler == "none" else "trace", run.metrics["timing_source"])
        yield _equal("gpu_name", machine["gpu"], run.metrics.get("gpu_name"))
    if name == "sleep" and on_gpu and profiler != "none":
        kernels = zip(run.column("kernels", "name"), run.column("kernels", "calls"), strict=True)
        yield _equal("sleep kernels", case.record, sum(calls for kernel, calls in kernels if "spin_kernel" in kernel))
        yield figure("idle_pct", 0, 5)
        yield _equal("sm_count", machine["sm_count"], next(iter(run.column("devices", "sm_count")), None))
    if name == "loader":
        # 60%, unless a busy machine has let the loader sleep for longer.
        share = 100_000 * fmean(said(run.log, "slept")[case.skip :][: case.record]) / run.metrics["step_ms_mean"]
        yield from (figure("step_ms", 47, 53), figure("data_wait_pct", share - 5, share + 5))
    if name in ("bf16", "tf32", "fp32", "remedy_tf32"):
        yield figure("tensor_core_pct", *((0, 5) if name == "fp32" else (90, 100)))
        yield _equal("advises tensor cores", name == "fp32", "tensor_cores" in run.column("findings", "id"))
        yield figure("gflop_per_step", _PRODUCTS_GFLOP, _PRODUCTS_GFLOP + 1)
        if run.metrics["mfu_pct"] is not None:
            yield figure("mfu_pct", 10, 100)
        if profiler == "torch":
            times = run.column("lines", "gpu_ms") or [0]
            yield _between("% of GPU time at one line", 90, 100, 100 * max(times) / (sum(times) or 1))
    for remedy in case.apply if name == "remedies" else ():
        seen = said(run.log, "in_force")[-1]
        if remedy not in seen or (remedy == "bf16" and on_gpu and not machine["ampere"]):
            yield Answer(remedy, "", "needs a newer GPU" if on_gpu else "needs a GPU", "skipped")
        else:
            yield _equal(remedy, True, seen[remedy])
    if name == "memory":
        yield figure("peak_memory_mb", 1024, 1200)
    if graphs := said(run.log, "graphs"):
        yield _equal("compilations in the window", 0, graphs[-1] - graphs[case.skip - 1])
    if "scaler" in name:
        yield _equal("iterations", case.skip + case.record + INSPECTED_STEPS, len(said(run.log, "iteration")))
    if name == "load":
        yield from _samples(case, run, on_gpu)
    if name == "straggler":
        yield _equal("straggler_rank", 1, run.metrics.get("straggler_rank"))


def of_comparison(case: Case, said: dict[str, Any]) -> Iterator[Answer]:
    """`said` is the verdict on steps of 20 ms against steps of 30."""
    yield _equal("verdict", "faster", said["verdict"])
    yield _between("speedup", 1.4, 1.6, said["speedup"])
    yield _equal("same_training", True, said["same_training"])
    alternated = any(caution["id"] == "whole_runs_in_turn" for caution in said["cautions"])
    yield _equal("whole runs alternated", case.name == "whole_runs", alternated)


def _counters(profiler: str, run: Run) -> Iterator[Answer]:
    """A step has four large products in bf16. Only in a study does the traced run get their counters."""
    if profiler == "ncu":
        yield _equal("launches of the product", 4, next(iter(run.column("kernel_counters", "calls")), None))
        yield _between("tensor_active_pct", 30, 100, run.metrics.get("tensor_active_pct"))
        yield _between("achieved_occupancy_pct", 5, 100, run.metrics.get("achieved_occupancy_pct"))
        yield _equal("steps", "none", run.metrics.get("steps") or "none")
    elif run.has_counters:
        yield _between("measured_kernel_pct", 90, 100, run.metrics.get("measured_kernel_pct"))
    else:
        yield Answer("measured_kernel_pct", "", "needs a good run under ncu in the same study", "skipped")


def _samples(case: Case, run: Run, on_gpu: bool) -> Iterator[Answer]:
    """The program has read the GPU's energy counter itself, or its own processor time."""
    (began, first), *_, (ended, last) = said(run.log, "used")[case.skip - 1 : case.skip + case.record]
    if not on_gpu:
        own = 100 * (last - first) / (ended - began)
        yield _between("host_cpu_pct", 0.85 * own, 1.15 * own, run.metrics.get("host_cpu_pct"))
    elif first is None:
        yield Answer("energy_j_per_step", "", "needs NVML's energy counter", "skipped")
    else:
        own = (last - first) / case.record
        yield _between("energy_j_per_step", 0.85 * own, 1.15 * own, run.metrics.get("energy_j_per_step"))
        yield _between("sampled_gpu_util_pct", 90, 100, run.metrics.get("sampled_gpu_util_pct"))
    yield _equal("a process is left", False, bool(said(run.log.rpartition("profsweep: ok")[2], "alive")))


def _between(check: str, low: float, high: float, value: float | None) -> Answer:
    holds = value is not None and low <= value <= high
    measured = "unknown" if value is None else number(value)
    return Answer(check, f"{number(low)} to {number(high)}", measured, "ok" if holds else "missed")


def _equal(check: str, expected: object, value: object) -> Answer:
    return Answer(
        check, str(expected), "unknown" if value is None else str(value), "ok" if value == expected else "missed"
    )
