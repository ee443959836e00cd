"""Hand-written TensorFlow loops, eager or in a tf.function. Their optimizers are those of Keras."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...hooks import Call, Hook
from ...parts import Probe
from ..common import in_phase, steps_feature
from . import compat
from .functions import functions, is_tracing


def attach(probe: Probe, tensorflow: Any) -> None:
    events, hooks = probe.events, probe.hooks
    in_backward = in_phase(events, "backward")

    def enter_tape(call: Call) -> None:
        if not is_tracing():
            if not events.epoch_owner:
                events.begin()
            events.enter("forward")

    def gradient(call: Call) -> Iterator[None]:
        if not is_tracing():
            yield from in_backward(call)

    def fetch(call: Call) -> Iterator[None]:
        if is_tracing():
            return
        first_step = vars(call.args[0]).setdefault("_profsweep_first_step", events.count)
        entered = events.enter("data")
        yield
        if entered:
            events.leave("data")
        if call.raised is StopIteration and events.count > first_step:
            events.end_epoch("")

    def check_context() -> None:
        if (context := compat.CONTEXT.get()) is not None:
            compat.CONTEXT_IS_READY.of(context)

    events.first_boundary.listen(hooks.feature("framework_in_use").guarded(check_context))
    steps_feature(probe).install(Hook((type(tensorflow.function(lambda: None)), "__call__"), functions.around_call))
    hooks.feature("forward").install(
        Hook("tensorflow:GradientTape.__enter__", enter_tape),
        Hook("tensorflow:GradientTape.__exit__", lambda call: events.leave("forward")),
        Hook("tensorflow:GradientTape.gradient", gradient),
    )
    hooks.feature("tensorflow_data").install(Hook(compat.ITERATOR.member("__next__"), fetch))
