"""Phases and epochs of Transformers' Trainer and of Accelerate. Their steps are their optimizers' updates."""

from __future__ import annotations

from typing import Any

from ...hooks import Call, Hook
from ...parts import Probe
from ..common import BY_TRAINER, in_checkpoint, in_phase, in_validation, with_room
from . import compat

_TRAINER, _CALLBACKS = "transformers.trainer:Trainer", "transformers.trainer_callback:CallbackHandler"


def attach_trainer(probe: Probe, module: Any) -> None:
    events, feature = probe.events, probe.hooks.feature

    def expect_training(call: Call) -> None:
        # An evaluation may come before the training, and before its optimizer.
        if call.args[0].train_dataset is not None:
            events.may_train = True

    feature("framework").install(
        Hook(f"{_TRAINER}.train", lambda call: call.wrap(with_room)),
        Hook(f"{_TRAINER}.evaluate", expect_training),
        Hook(f"{_CALLBACKS}.on_train_begin", lambda call: events.expect_training("transformers")),
    )
    feature("epochs").install(
        Hook(f"{_CALLBACKS}.on_epoch_begin", lambda call: events.begin()),
        Hook(f"{_CALLBACKS}.on_epoch_end", lambda call: events.end_epoch("transformers")),
    )
    feature("data_wait").install(Hook(compat.GET_BATCHES, in_phase(events, "data")))
    feature("forward").install(Hook(f"{_TRAINER}.compute_loss", in_phase(events, "forward")))
    feature("validation").install(Hook(f"{_TRAINER}.evaluate", in_validation(events, BY_TRAINER)))
    feature("checkpoint_time").install(
        Hook(compat.SAVE_CHECKPOINT, in_checkpoint(events, BY_TRAINER)),
        Hook(f"{_TRAINER}.save_model", in_checkpoint(events)),
    )
    if probe.job.capture.skip_ahead or probe.job.is_watched:  # which only reads the trainer's limits
        from .skipping import Skipping

        Skipping(probe, _CALLBACKS)


def attach_accelerate(probe: Probe, module: Any) -> None:
    """Its loaders read one batch ahead, so the one below runs out before the epoch's last step."""
    events = probe.events
    first_steps: dict[int, int] = {}

    def begin(call: Call) -> None:
        events.epoch_owner = events.epoch_owner or "accelerate"
        first_steps[id(call.args[0])] = events.count
        if events.epoch_owner == "accelerate" and module.torch.is_grad_enabled():
            events.begin()

    def end(call: Call) -> None:
        if events.count > first_steps.get(id(call.args[0]), events.count):
            events.end_epoch("accelerate")

    state = compat.LOADER_STATE
    probe.hooks.feature("epochs").install(Hook(state.member("begin"), begin), Hook(state.member("end"), end))
