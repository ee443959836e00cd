"""A step ends with the optimizer's update."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ... import cycle
from ...hooks import BREAKS_GRAPH, Call, Hook, Routine
from ...parts import Probe
from ..common import steps_feature
from . import compat
from .by_hand import ByHand
from .forward import Forward
from .graphs import Graphs
from .loader import Loaders
from .waits import Waits


class Steps:
    def __init__(self, probe: Probe, torch: Any, forward: Forward, loaders: Loaders) -> None:
        self._events, self._facts = probe.events, probe.link.facts
        self._forward, self._loaders = forward, loaders
        self._by_hand, self._by_hands_feature = ByHand(probe, torch), probe.hooks.feature("updates_by_hand")
        self._graphs = Graphs(probe)
        self._waits = Waits(probe, torch, self._graphs)
        self._classes: set[type] = set()
        self._passes = self._updates = 0
        """Those in progress. Activation checkpointing runs a pass within the pass; an optimizer may use another."""
        self._is_nested = self._was_plain_pass = False
        self._plain_optimizer = 0
        """The id of the only one, if its last update did nothing but end a step."""
        self._feature = steps_feature(probe)
        backward = Routine("backward", lambda args, kwargs: self._was_plain_pass and not self._passes)
        # Dynamo breaks its graph at a backward pass and at an update anyway.
        self._feature.install(
            Hook("torch:optim.Optimizer.__init__", self._adopt),
            Hook("torch:optim.Optimizer.__setstate__", self._adopt),
            # A scaler skips the update when gradients overflow, but the step's work has been done.
            Hook(compat.GRAD_SCALER.member("step"), self._scaled_update, BREAKS_GRAPH),
            # Tensor.backward calls this.
            Hook("torch:autograd.backward", self._backward, BREAKS_GRAPH, routine=backward),
            Hook("torch:autograd.grad", self._grad),
        )

    @property
    def _may_update_by_hand(self) -> bool:
        return not (self._events.may_train or self._events.has_marker)

    def _backward(self, call: Call) -> Iterator[None]:
        self._passes += 1
        self._is_nested = self._passes > 1
        if self._is_nested:
            yield
            self._passes -= 1
            return
        events, tensors, is_by_hand = self._events, call.argument(0, "tensors"), self._may_update_by_hand
        if is_by_hand:
            self._by_hands_feature.attempt(self._by_hand.before_backward, tensors)
        if not self._graphs.is_capturing:
            events.backward_began.tell(tensors)
        self._loaders.before_backward(self._forward.take_samples())
        self._forward.before_backward(counts_samples=not self._loaders.batches)
        events.enter("backward")
        # Gradient hooks may step optimizers, and a tracer that starts or stops within the pass crashes the process.
        events.postpone_updates()
        self._waits.before_backward(tensors)
        yield
        self._passes -= 1
        self._waits.after_backward()
        updates = events.take_postponed()
        events.leave("backward")
        self._was_plain_pass = not (self._is_nested or updates or is_by_hand or self._waits.has_ranks)
        if is_by_hand:
            self._by_hands_feature.attempt(self._by_hand.after_backward)
        events.catch_up(updates)

    def _grad(self, call: Call) -> None:
        if self._may_update_by_hand and "compiled" not in self._facts:
            self._by_hands_feature.attempt(self._by_hand.before_grad, call.argument(1, "inputs"))

    def _adopt(self, call: Call) -> Iterator[None]:
        yield
        if call.raised:
            return
        optimizer = call.args[0]
        self._events.add_optimizer(optimizer)
        self._plain_optimizer = 0
        if not self._classes:
            self._forward.begin_at_first_call()
        if type(optimizer) not in self._classes:
            self._classes.add(type(optimizer))
            routine = Routine("optimizer", self._is_usual_update)
            self._feature.install(Hook((type(optimizer), "step"), self._plain_update, BREAKS_GRAPH, routine=routine))

    def _is_usual_update(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        return len(args) == 1 and id(args[0]) == self._plain_optimizer and not (kwargs or self._updates)

    def _plain_update(self, call: Call) -> Iterator[None]:
        return self._update(call, call.args[0], 1)

    def _scaled_update(self, call: Call) -> Iterator[None]:
        return self._update(call, call.argument(1, "optimizer"), 2)

    def _update(self, call: Call, optimizer: Any, place_of_closure: int) -> Iterator[None]:
        events = self._events
        self._updates += 1
        self._is_nested, self._plain_optimizer, count = self._updates > 1, 0, events.count
        if self._updates == 1 and events.is_training_thread():
            self._forward.end_validation()
            if callable(closure := call.argument(place_of_closure, "closure")):
                call.set_argument(place_of_closure, "closure", self._outside_phase(closure))
            else:
                events.enter("optimizer")
        yield
        self._updates -= 1
        if not call.raised:
            events.cycle.note_use(optimizer)
        if self._updates:
            return
        events.leave("optimizer")
        if call.raised:
            return
        for group in getattr(optimizer, "param_groups", ()):
            if weights := group["params"]:
                events.device = weights[0].device
                # Known by its weights: some programs make a new optimizer for each epoch or step.
                events.update(cycle.OPTIMIZER, (id(weights[0]), id(weights[-1])))
                if events.count > count and events.cycle.has_one_source and not self._is_nested:
                    self._plain_optimizer = id(optimizer)
                return

    def _outside_phase(self, closure: Callable[..., Any]) -> Callable[..., Any]:
        """A closure holds the forward and backward passes, so the optimizer's own work comes after it."""

        def call(*args: Any, **kwargs: Any) -> Any:
            self._events.leave("optimizer")
            result = closure(*args, **kwargs)
            self._events.enter("optimizer")
            return result

        return call
