"""The host's plane as calls, operators, steps and memory. An operator is named `Type: name`, as under nsys."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from profsweep.results.notices import notice
from profsweep.trace.model import UNKNOWN, Calls, Interner, Memory, RangeKind, Ranges, Trace
from profsweep.trace.naming import STEP_PREFIXES, SYNCED
from profsweep.trace.readers.xprof.devices import each

_NODE = re.compile(r"(.+):(\w+)")
_RUNTIME = re.compile(r"(cu|cuda|hip)[A-Z]\w+")
# A graph waits in these for its batch, on whichever thread of TensorFlow's runs them.
_AWAITS_DATA = re.compile(r"IteratorGetNext(AsOptional)?Op::DoCompute")
BEHIND = notice("jax_steps_left_out")
CLOCK = "jit_profsweep_clock"
_EVALUATES = re.compile(r"eval|valid|test", re.IGNORECASE)


def launchers(events: pd.DataFrame, names: Interner[str]) -> pd.DataFrame:
    """For a device's events: the operator that each belongs to, and its compiled module."""

    def describe(node: str, name: str, instruction: str, module: str) -> tuple[int, int]:
        found = _NODE.fullmatch(node)
        operator = _xla(name, instruction, module) if instruction else f"{found[2]}: {found[1]}" if found else ""
        return names[operator] if operator else UNKNOWN, names[f"XlaModule: {module}"] if module else UNKNOWN

    operator, module = each(events, ["level 0", "name", "hlo_op", "hlo_module"], describe).reshape(-1, 2).T
    return pd.DataFrame({"operator": operator, "module": module}, index=events["correlation_id"])


def _xla(name: str, instruction: str, module: str) -> str:
    """By its place in the program, such as `jit(step)/encoder/dot_general`, where the trace has that."""
    name = name if "/" in name else f"{module}/{instruction}"
    kind = re.match(r"\w*", re.sub(r"\[.*", "", name).rpartition("/")[2].replace("-", "_"))
    return f"{(kind and kind[0]) or 'Xla'}: {name}"


def add(trace: Trace, events: pd.DataFrame, launched: pd.DataFrame | None, names: Interner[str]) -> None:
    events["thread"] = pd.factorize(events["line"], sort=True)[0]
    is_call = events["correlation_id"] != UNKNOWN
    calls, others = events[is_call], events[~is_call & (events["hlo_module"] != CLOCK)]
    trace.calls = Calls.of(
        start_ns=calls["start_ns"],
        end_ns=calls["end_ns"],
        name=each(calls, ["label", "memcpy_details"], lambda label, copy: names[_call(label, copy)]),
        thread=calls["thread"],
        correlation=calls["correlation_id"],
    )
    trace.memory = _memory(others)

    ours = _labelled(others, lambda label: label.startswith("profsweep:"))
    spans = others[(others["end_ns"] > others["start_ns"]) | ours]

    def describe(label: str, shown: str, instruction: str, module: str) -> tuple[int, int]:
        kind, name = _range(label, shown, instruction, module)
        return kind, names[name]

    kind, name = each(spans, ["label", "shown", "hlo_op", "hlo_module"], describe).reshape(-1, 2).T
    # On a thread of the program's, it may be one that prefetches, and the analysis knows which of them steps.
    of_program = spans["thread"].isin(spans["thread"][spans["label"] == "EagerExecute"].unique())
    if (waits := (_labelled(spans, _AWAITS_DATA.fullmatch) & ~of_program).to_numpy()).any():
        name[waits] = names["profsweep:data"]
    parts = [_ranges(spans, kind, name)]
    if launched is not None:
        parts.append(_around_launches(calls, launched, name[kind == RangeKind.OPERATOR]))
    marks = spans[_labelled(spans, lambda label: label.startswith(STEP_PREFIXES))]
    steps = marks if len(marks) else _steps(trace, spans, calls)
    if not len(trace.work) and _runs_behind(steps, spans):
        trace.warnings.append(BEHIND)
        parts[0] = parts[0][~ours[spans.index].to_numpy() | (spans["label"] == SYNCED).to_numpy()]
    elif marks.empty:
        parts.append(_ranges(steps, RangeKind.USER, names.numbers(f"step {number}" for number in steps["step_num"])))
        pauses = spans[(spans["step_num"] != UNKNOWN) & _labelled(spans, _EVALUATES.search)].drop(
            steps.index, errors="ignore"
        )
        parts.append(_ranges(pauses, RangeKind.USER, names.numbers(["profsweep:validation"] * len(pauses))))
    trace.ranges = Ranges.join(parts)


def _labelled(events: pd.DataFrame, test: Callable[[str], object]) -> pd.Series:
    return events["label"].isin(list(filter(test, events["label"].cat.categories)))


def _ranges(events: pd.DataFrame, kind: object, name: object) -> Ranges:
    return Ranges.of(
        start_ns=events["start_ns"], end_ns=events["end_ns"], kind=kind, name=name, thread=events["thread"]
    )


def _call(label: str, copy: str) -> str:
    """On NVIDIA's GPUs a call is named after the work that it launches."""
    if _RUNTIME.fullmatch(label):
        return label
    if label.startswith("Memcpy"):
        return f"cu{label}{'Async' * ('async:0' not in copy)}"
    return "cuMemsetAsync" if label.startswith("Memset") else "cuLaunchKernel"


def _range(label: str, shown: str, instruction: str, module: str) -> tuple[RangeKind, str]:
    if instruction:
        return RangeKind.OPERATOR, _xla("", instruction, module)
    if (node := _NODE.fullmatch(label)) and node[2] == shown and node[1] != "profsweep":
        return RangeKind.OPERATOR, f"{shown}: {node[1]}"
    return RangeKind.FRAME if label.startswith("$") else RangeKind.USER, label


def _around_launches(calls: pd.DataFrame, launched: pd.DataFrame, recorded: np.ndarray) -> Ranges:
    """For the operators that only their kernels name. One launch of a CUDA graph runs those of a whole module."""
    by_call = launched.groupby(level=0)
    lowest, highest = by_call.min(), by_call.max()
    operator = lowest["operator"].where(lowest["operator"] == highest["operator"], highest["module"])
    name = operator.reindex(calls["correlation_id"], fill_value=UNKNOWN).to_numpy()
    lacking = (name != UNKNOWN) & ~np.isin(name, recorded)
    return _ranges(calls[lacking], RangeKind.OPERATOR, name[lacking])


def _steps(trace: Trace, spans: pd.DataFrame, calls: pd.DataFrame) -> pd.DataFrame:
    marks = spans[spans["step_num"] != UNKNOWN]
    if marks.empty:
        # TensorFlow numbers each call of its graph, in a trace that has been through its viewer.
        launches = calls[(calls["group_id"] != UNKNOWN) & (calls["kernel_details"] != "")]
        groups = launches.groupby("group_id").agg({"start_ns": "min", "end_ns": "max", "thread": "first"})
        return groups.assign(step_num=groups.index).iloc[: None if len(groups) > 1 else 0]
    series = list(marks["label"].astype(str).value_counts().index)
    chosen = min(series, key=lambda label: ("train" not in label.lower(), bool(_EVALUATES.search(label))))
    if len(series) > 1:
        trace.warnings.append(notice("several_step_markers", chosen=chosen, markers=series))
    steps: pd.DataFrame = marks[marks["label"] == chosen]
    return steps


def _runs_behind(steps: pd.DataFrame, spans: pd.DataFrame) -> bool:
    """Whether XLA's runs on the CPU are mostly still going, or have yet to begin, when a step's mark ends."""
    runs = spans[spans["run_id"] != UNKNOWN].groupby("run_id").agg({"start_ns": "min", "end_ns": "max"})
    ends = steps["end_ns"].to_numpy()
    begun, over = (np.searchsorted(np.sort(runs[edge]), ends) for edge in ("start_ns", "end_ns"))
    return bool(len(runs) and 2 * np.count_nonzero((begun > over) | (over == 0)) > len(ends))


def _memory(events: pd.DataFrame) -> Memory:
    changes = events[events["bytes_allocated"] != UNKNOWN]
    device = each(changes, ["allocator_name"], lambda name: (re.findall(r"GPU_(\d{1,4})_bfc", name) or [UNKNOWN])[0])
    changes = changes[device != UNKNOWN]
    return Memory.of(
        time_ns=changes["start_ns"], device=device[device != UNKNOWN], allocated_bytes=changes["bytes_allocated"]
    )
