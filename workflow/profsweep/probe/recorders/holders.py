"""Which of the user's variables hold many objects for the garbage collector, and which of them grow."""

from __future__ import annotations

import os
import sys
import time
from typing import Any

from .. import heap, loops, places, process, variables
from ..parts import Probe
from ..variables import Variable
from ..weighing import Weight, count_nodes

_MOST_NODES = 100_000
# A variable with so many times the nodes of one step's autograd graph keeps those of earlier steps.
_GRAPHS = 3
_NOTED = 3
# A variable that holds fewer objects costs a full collection only a few milliseconds.
_MANY_OBJECTS = 50_000
# A watched job is weighed each time its memory has grown by this much, and by this share.
_GROWN_MB, _GROWN = 20, 0.05
# All weighing may take so many seconds, and this share of the job's time.
_WEIGHING_S, _WEIGHING = 1, 0.002


class Holders:
    def __init__(self, probe: Probe) -> None:
        self._events, self._record = probe.events, probe.link.record
        self._code: places.OwnCode | None = None
        self._before: dict[Variable, Weight] | None = None
        self._too_many_nodes = 0
        feature = probe.hooks.feature("holders")
        self._at_first_backward = feature.guarded(self._count_a_steps_nodes)
        self._events.backward_began.listen(self._at_first_backward)
        self._weighed_at_mb, self._weigh_from = 0.0, time.monotonic() - _WEIGHING_S / _WEIGHING
        if probe.job.is_watched:
            self._events.summing_up.listen(feature.guarded(self._weigh_if_grown))
        self._events.window_preparing.listen(feature.guarded(self._weigh_first))
        self._events.window_closed.listen(feature.guarded(self._weigh_again))

    def _count_a_steps_nodes(self, tensors: Any) -> None:
        roots = [tensors] if isinstance(tensors, sys.modules["torch"].Tensor) else tensors
        if isinstance(roots, (list, tuple)):
            nodes = count_nodes((getattr(root, "grad_fn", None) for root in roots), _MOST_NODES)
            self._too_many_nodes = max(self._too_many_nodes, _GRAPHS * nodes + 10)
        if self._events.count:
            self._events.backward_began.forget(self._at_first_backward)

    def _weigh_first(self, is_short: bool) -> None:
        """A short window shows no growth, and would gain from the batches that workers queue meanwhile."""
        if self._record["rank"] != 0:
            return
        began, self._code = time.monotonic(), places.OwnCode()
        if not is_short:
            self._before = self._weigh(self._code, most_nodes=0)
        self._events.probe_took.tell(time.monotonic() - began)

    def _weigh_again(self, is_finished: bool) -> None:
        if self._code is None or not is_finished:
            return
        self._record["loop_progress"] = (self._events.count, *turns) if (turns := loops.progress()) else None
        self._note_largest(self._weigh(self._code, self._too_many_nodes))

    def _weigh_if_grown(self) -> None:
        began, now_mb = time.monotonic(), _own_memory_mb()
        before_mb = self._weighed_at_mb = self._weighed_at_mb or now_mb
        if began < self._weigh_from or now_mb < before_mb + max(_GROWN_MB, _GROWN * before_mb):
            return
        self._weighed_at_mb, self._code = now_mb, self._code or places.OwnCode()
        weights = self._weigh(self._code, self._too_many_nodes)
        if self._before is None:
            self._before = weights
        else:
            self._note_largest(weights)
        self._weigh_from += (time.monotonic() - began) / _WEIGHING

    def _note_largest(self, weights: dict[Variable, Weight]) -> None:
        found = {variable: self._describe(variable, weight) for variable, weight in weights.items()}

        def largest(figure: str, least: float) -> list[dict[str, Any]]:
            """A list comes before the object that has it."""
            sizes = {one: found[one][figure] * (1 + weights[one].is_container) for one in found}
            chosen = sorted((one for one in found if found[one][figure] >= least), key=sizes.__getitem__, reverse=True)
            placed = ({**found[one], "spot": one.filled_at()} for one in chosen[: 10 * _NOTED])
            return [holder for holder in placed if holder["spot"]][:_NOTED]

        self._record["holders"] = [
            *largest("keeps_graph", 1),
            *largest("grown_mb", 1),
            *largest("objects", _MANY_OBJECTS),
        ]
        self._record["tracked_objects"] = heap.count()

    def _describe(self, variable: Variable, weight: Weight) -> dict[str, Any]:
        before = weight if self._before is None else self._before.get(variable)
        return {
            "name": variable.full_name,
            "objects": round(weight.objects),
            "grown_mb": (weight.bytes - (before.bytes if before else 0)) / 2**20,
            "keeps_graph": 0 < self._too_many_nodes <= weight.nodes,
        }

    def _weigh(self, code: places.OwnCode, most_nodes: int) -> dict[Variable, Weight]:
        weights = {}
        for variable, value in variables.of_user(code):
            try:
                weights[variable] = Weight(value, most_nodes)
            except Exception as error:  # another thread may be changing it
                process.raise_if_programs_own(error)
        return weights


def _own_memory_mb() -> float:
    """Without mapped files and shared memory."""
    with open("/proc/self/statm") as file:
        _, resident, shared, *_ = map(int, file.read().split())
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE") / 2**20
