"""On any backend: `fit` by its callbacks, and a hand-written loop by its optimizer."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from ... import cycle, protocol
from ...hooks import Call, Hook
from ...parts import Probe
from ..common import in_checkpoint, in_validation, steps_feature
from ..tensorflow.functions import functions
from . import compat

_OWNER = "keras"


def attach(probe: Probe, keras: Any) -> None:
    own, events, hooks = _Keras(probe), probe.events, probe.hooks
    model, callbacks, optimizer = keras.Model, keras.callbacks.CallbackList, keras.optimizers.Optimizer
    steps_feature(probe).install(
        Hook((model, "fit"), own.fit),
        Hook((callbacks, "on_train_batch_begin"), lambda call: events.begin()),
        # Ahead of the program's own callbacks, which may save a checkpoint.
        Hook((callbacks, "on_train_batch_end"), own.end_batch),
        Hook((callbacks, "on_epoch_end"), lambda call: events.end_epoch(_OWNER)),
        Hook((optimizer, "apply" if hasattr(optimizer, "apply") else "apply_gradients"), own.apply),
    )
    # With TensorFlow, batches are fetched inside the graph, where only `xprof` sees the wait.
    if keras.backend.backend() == "jax":
        hooks.feature("data_wait").install(Hook(compat.JAX_BATCHES, own.batches))
    hooks.feature("validation").install(Hook((model, "evaluate"), own.evaluate))
    if probe.job.is_watched:
        hooks.feature("trainers_plan").install(Hook((callbacks, "on_epoch_begin"), own.describe_plan))
    saving = in_checkpoint(events)
    hooks.feature("checkpoint_time").install(Hook((model, "save"), saving), Hook((model, "save_weights"), saving))


class _Keras:
    def __init__(self, probe: Probe) -> None:
        self._events, self._link = probe.events, probe.link
        self._fitting = self._applying = False
        self._calls: dict[int, int] = {}

    def fit(self, call: Call) -> Iterator[None]:
        self._events.expect_training(_OWNER)
        self._fitting = True
        yield
        self._fitting = False

    def describe_plan(self, call: Call) -> None:
        callbacks, epoch = call.args[0], call.argument(1, "epoch")
        plan = getattr(callbacks, "params", None) or {}
        if not self._events.count and plan.get("steps") and plan.get("epochs"):
            model = callbacks.model
            in_a_call = getattr(model, "steps_per_execution", 1) or 1
            steps = math.ceil(plan["steps"] / in_a_call) / _calls_in_a_step(model.optimizer)
            fields = {"steps": (plan["epochs"] - epoch) * steps, "epoch_steps": steps, "earlier_steps": epoch * steps}
            self._events.trainer_described.tell(fields)

    def batches(self, call: Call) -> Iterator[None]:
        yield
        if not call.raised:
            call.result = self._timed(iter(call.result))

    def _timed(self, batches: Iterator[Any]) -> Iterator[Any]:
        while True:
            entered = self._events.enter("data")
            try:
                batch = next(batches, None)
            finally:
                if entered:
                    self._events.leave("data")
            if batch is None:
                return
            yield batch

    def end_batch(self, call: Call) -> None:
        model = getattr(call.args[0], "model", None)
        batches = getattr(model, "steps_per_execution", 1)
        if isinstance(batches, int) and batches > 1:
            self._link.warn(protocol.notice("several_batches_in_a_call", batches=batches))
        self._update(cycle.FRAMEWORK, _OWNER, getattr(model, "optimizer", None))

    def evaluate(self, call: Call) -> Iterator[None]:
        if call.kwargs.get(compat.FROM_FIT):
            self._events.end_epoch(_OWNER)
        yield from in_validation(self._events)(call)

    def apply(self, call: Call) -> Iterator[None]:
        optimizer = call.args[0]

        def update() -> None:
            self._update(cycle.OPTIMIZER, id(optimizer), optimizer)

        if self._fitting or self._applying or functions.defer(id(optimizer), update):
            return
        self._applying = True
        self._events.enter("optimizer")
        yield
        self._events.leave("optimizer")
        self._applying = False
        if not call.raised:
            update()

    def _update(self, level: int, key: object, optimizer: Any) -> None:
        calls = self._calls[id(optimizer)] = self._calls.get(id(optimizer), 0) + 1
        if calls % _calls_in_a_step(optimizer) == 0:
            self._events.update(level, key)


def _calls_in_a_step(optimizer: Any) -> int:
    inner = getattr(optimizer, "inner_optimizer", optimizer)
    return getattr(inner, "gradient_accumulation_steps", None) or 1
