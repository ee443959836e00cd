"""One rank's trace with all that its tables share: who launched what, in which step, and what is in the window."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from profsweep.analysis import knowledge
from profsweep.analysis.arrays.grouping import Names, by_start
from profsweep.analysis.arrays.intervals import Spans
from profsweep.analysis.arrays.nesting import Nesting
from profsweep.analysis.gpu.durations import shorten_impossible
from profsweep.analysis.gpu.kernel_names import classify, identity
from profsweep.analysis.gpu.kernel_totals import Tally
from profsweep.analysis.gpu.launches import Launches
from profsweep.analysis.gpu.occupancy import completed
from profsweep.analysis.options import Options
from profsweep.analysis.source.source_lines import SourceLocations
from profsweep.analysis.steps import boundaries, iterations, markers, phases
from profsweep.results.notices import notice
from profsweep.trace.model import UNKNOWN, Array, Calls, Device, RangeKind, Ranges, Trace, Work, WorkKind
from profsweep.trace.operator_ranges import NODE

_ALWAYS = (-(2**62), 2**62)


class Rank:
    """Arrays have a row for each row of `work`, which is in order of time, unless they say otherwise."""

    def __init__(self, trace: Trace, options: Options, first: bool, measured: Mapping[str, str] | None = None) -> None:
        """`measured` says by a kernel's identity whether it uses tensor cores, whatever its name suggests."""
        self.trace = trace
        self.first = first
        """Whether it is the first of its run, and so stands for all where only one can be shown."""
        put_in_order(trace)
        self.number, self.names = trace.rank or 0, Names(trace.names)
        shorten_impossible(trace, self.names)
        self.work, self.calls = trace.work, _without_echoes(trace.calls)
        self.duration_ns = self.work.end_ns - self.work.start_ns
        self.launches = Launches(self.work, self.calls)
        self.operators = Nesting(trace.ranges[trace.ranges.kind == RangeKind.OPERATOR], self.names)
        self.devices = {number: completed(_device(trace, number)) for number in np.unique(self.work.device).tolist()}
        self.refusal = ""
        """Why the options cannot be followed on this rank."""
        self.phases = markers.phase_ranges(trace.ranges, self.names)
        self._classify_work(measured or {})
        self.steps = self._find_steps(options)
        self._set_window(options)

    def _find_steps(self, options: Options) -> boundaries.Steps | None:
        ranges = self.trace.ranges
        if options.key_node:
            found = markers.key_markers(ranges, self.names, options.key_node)
        else:
            found = markers.step_markers(ranges, self.names) or ""
            if isinstance(found, markers.Markers) and found.kind == "optimizer":
                found = self._one_per_iteration(found) or ""
        if isinstance(found, str):
            wants_range = options.iter_start or options.iter_stop is not None
            self.refusal = found or (
                "it has no step markers to take a range of. Name a key node." if wants_range else ""
            )
            return None
        tiled = boundaries.tile(found, self.trace, self.names, self.launches)
        self.refusal = boundaries.select(tiled, self.names, options)
        return None if self.refusal else tiled

    def _one_per_iteration(self, found: markers.Markers) -> markers.Markers | None:
        operators, launched = self.operators.ranges, self.launches.start_ns[self.launches.tied]
        graphs = self.names.where(self.calls.name, lambda name: "GraphLaunch" in name)
        model = np.r_[
            operators.start_ns[self._matrix_operators],
            launched[self.eligible[self.launches.tied]],
            self.calls.start_ns[graphs],
        ]
        last = iterations.last_calls(found.ranges, self.phases, model, np.r_[operators.start_ns, launched])
        if len(last) < len(found.ranges):
            self.trace.warnings.append(
                notice("calls_taken_for_iterations", calls=len(found.ranges), marker=found.name, iterations=len(last))
            )
        return replace(found, ranges=last) if len(last) > 1 else None

    def _classify_work(self, measured: Mapping[str, str]) -> None:
        work, rules = self.work, knowledge.load("kernels")
        self.kernel = work.kind == WorkKind.KERNEL
        classes = {number: classify(self.names[number]) for number in self.names.used(work.name[self.kernel])}
        for number, found in classes.items() if measured else ():
            classes[number] = found._replace(
                tensor_cores=measured.get(identity(self.names[number]), found.tensor_cores)
            )

        def kernels_whose(trait: str, values: list[str]) -> Array:
            named = np.zeros(len(self.names.all), bool)
            named[[number for number, found in classes.items() if getattr(found, trait) in values]] = True
            chosen: Array = self.kernel & named[work.name]
            return chosen

        self.communication = kernels_whose("family", ["communication"])
        self.compute = self.kernel & ~self.communication
        self.moves_data = kernels_whose("family", rules["moves_data"])
        self.tensor_core = kernels_whose("tensor_cores", ["yes"])
        self.named_tf32 = kernels_whose("precision", ["tf32"])
        self.undecided = kernels_whose("tensor_cores", ["unknown"])
        could = self.tensor_core | kernels_whose("family", rules["eligible"])

        self.operator = np.full(len(work), UNKNOWN, np.int32)
        """The row in `operators` of the innermost one around the launch."""
        if len(self.operators.ranges):
            call = self.launches.call[self.launches.tied]
            self.operator[self.launches.tied] = self.operator_of(self.calls[call])
        # An operator's whole GPU time goes to one class. Work without an operator is judged alone.
        by_name = self.names.where(self.operators.ranges.name, lambda name: operator_type(name) in rules["eligible"])
        self._matrix_operators = by_name
        self.using = self._by_operator(self.tensor_core, np.zeros_like(by_name))
        self.eligible = self._by_operator(could, by_name)

    def _by_operator(self, flags: Array, anyway: Array) -> Array:
        operators = np.r_[anyway, False]
        operators[self.operator[flags]] = True
        return np.where(self.operator == UNKNOWN, flags, operators[self.operator])

    def operator_of(self, calls: Calls) -> Array:
        return self.operators.innermost(calls.thread, calls.start_ns, calls.end_ns)

    def _set_window(self, options: Options) -> None:
        work, tied = self.work, self.launches.tied
        self.step = np.full(len(work), UNKNOWN, np.int32)
        """The step that launched it, as `Steps.at` numbers them; UNKNOWN during a pause."""
        self.host_pauses = self.pauses = Spans()
        """Validation, checkpoints and abandoned steps, as the host and as the GPU go through them."""
        if self.steps:
            self.step = self.steps.at(self.launches.start_ns, host=True)
            self.step[~tied] = self.steps.at(work.start_ns[~tied], host=False)
            self.host_pauses = self.steps.markers.abandoned
            for phase in markers.PAUSES:
                if phase in self.phases:
                    self.host_pauses |= markers.spans_of(self.phases[phase])
            if paused := self.host_pauses:
                self.pauses = Spans.union(self.launches.drained(paused.starts), self.launches.drained(paused.ends))
                self.step[paused.contains(self.launches.start_ns)] = UNKNOWN

        if self.steps and (options.window != "gpu" or not len(work)):
            first, last = np.flatnonzero(self.steps.selected)[[0, -1]]
            self.window = "steps"
            self.in_window = (self.step >= first) & (self.step <= last)
            self.bounds_ns = (int(self.steps.edges_ns[first]), int(self.steps.edges_ns[last + 1]))
            self.host_bounds_ns = (int(self.steps.host_edges_ns[first]), int(self.steps.host_edges_ns[last + 1]))
        else:
            self.window = "gpu" if len(work) else "host"
            self.in_window = np.ones(len(work), bool)
            self.host_bounds_ns = _ALWAYS
            events: list[Work | Calls | Ranges] = [work] if len(work) else [self.calls, self.trace.ranges]
            events = [rows for rows in events if len(rows)]
            self.bounds_ns = (
                min((int(rows.start_ns.min()) for rows in events), default=0),
                max((int(rows.end_ns.max()) for rows in events), default=0),
            )

    def on_host_window(self, times: Array) -> Array:
        inside: Array = (times >= self.host_bounds_ns[0]) & (times < self.host_bounds_ns[1])
        return inside & ~self.host_pauses.contains(times) if self.window == "steps" else inside

    def bounds_of(self, device: int) -> tuple[int, int]:
        if self.window != "gpu" or not (here := self.work.device == device).any():
            return self.bounds_ns
        return int(self.work.start_ns[here.argmax()]), int(self.work.end_ns.max(where=here, initial=_ALWAYS[0]))

    @cached_property
    def driving_threads(self) -> Array:
        """Those that mark steps or launch compute. The GPU waits for no other, such as one that prefetches."""
        marking = self.steps.markers.ranges.thread if self.steps else np.empty(0, np.int32)
        computing = self.launches.tied & (self.compute | (self.work.kind == WorkKind.GRAPH))
        return np.union1d(marking, pd.unique(self.launches.thread[computing]))

    @cached_property
    def loading(self) -> Spans | None:
        """When the process waits for data; None if the trace does not mark it."""
        if (ranges := self.phases.get("data")) is None:
            return None
        if len(self.driving_threads):
            ours = self.names.where(ranges.name, lambda name: name.startswith("profsweep:"))
            ranges = ranges[ours | np.isin(ranges.thread, self.driving_threads)]
        return markers.spans_of(ranges)

    @cached_property
    def marked_phases(self) -> dict[str, Spans]:
        """Each time that the process is in a phase, from its start to its end. One may enclose another."""
        marked = {phase: markers.spans_of(ranges) for phase, ranges in self.phases.items()}
        if self.loading is not None:
            marked["data"] = self.loading
        if "backward" in marked:
            others = [spans.starts for phase, spans in marked.items() if phase != "backward"]
            marked["backward"] = phases.backward_passes(
                self.phases["backward"], np.concatenate([*others, self._own_doings_ns()])
            )
        return marked

    def _own_doings_ns(self) -> Array:
        """When the training thread starts an operator or a step, and so is not waiting for autograd's threads."""
        operators = self.operators.ranges
        if not self.steps:
            return operators.start_ns
        own = np.isin(operators.thread, self.steps.markers.ranges.thread)
        return np.concatenate([operators.start_ns[own] if own.any() else operators.start_ns, self.steps.host_edges_ns])

    @cached_property
    def phase_spans(self) -> dict[str, Spans]:
        """The time that counts for each phase. No instant is in two."""
        return phases.without_overlap(self.marked_phases)

    @cached_property
    def locations(self) -> SourceLocations:
        return SourceLocations(self.trace, self.names, self.steps.markers.ranges.thread if self.steps else None)

    @cached_property
    def host_window(self) -> Spans:
        if self.window == "steps":
            return Spans.between(*self.host_bounds_ns) - self.host_pauses
        return Spans.between(*self.bounds_ns)

    @cached_property
    def tally(self) -> Tally:
        operators = self.operators.ranges
        traits = [
            np.append(column, np.int32(UNKNOWN)) for column in (operators.name, operators.shapes, operators.dtypes)
        ]
        own = self.step, self.launches.tied, self.using, self.eligible

        def context(rows: slice) -> list[Array]:
            return [column[rows] for column in own] + [column[self.operator[rows]] for column in traits]

        return Tally(self.work, self.devices, context)


def operator_type(name: str) -> str:
    if node := NODE.fullmatch(name):
        return knowledge.first_match("tensorflow", "operator_types", node["type"]) or operator_type(f"::{node['type']}")
    return knowledge.first_match("host", "operator_types", name) or "other"


def _device(trace: Trace, number: int) -> Device:
    """ROCm numbers a GPU among the machine's agents in its kernels, and among the visible GPUs in its list."""
    if number in trace.devices or len(models := set(trace.devices.values())) != 1:
        return trace.devices.get(number, Device())
    (only,) = models
    trace.warnings.append(notice("device_not_listed", device=number))
    return only


def _without_echoes(calls: Calls) -> Calls:
    """Some versions of nsys record each call twice, one inside the other."""
    echo = (calls.correlation[1:] != UNKNOWN) & (calls.end_ns[1:] <= calls.end_ns[:-1])
    for column in (calls.correlation, calls.name, calls.thread):
        echo &= column[1:] == column[:-1]
    return calls[np.r_[True, ~echo]] if echo.any() else calls


def put_in_order(trace: Trace) -> None:
    _sort(trace.work)
    _sort(trace.calls)


def _sort(events: Work | Calls) -> None:
    """In place and a column at a time, to spare memory. Ties are settled by content, so file order changes nothing."""
    order = by_start(events.start_ns, -events.end_ns, events.correlation)
    if (np.diff(order) != 1).any():
        for name, values in vars(events).items():
            setattr(events, name, values[order])
