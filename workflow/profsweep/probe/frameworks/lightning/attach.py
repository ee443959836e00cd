"""Lightning's phases and epochs. Its steps are its optimizers' updates, as in plain PyTorch."""

from __future__ import annotations

from typing import Any

from ...hooks import Call, Hook
from ...parts import Probe
from ..common import BY_TRAINER, in_checkpoint, in_phase, in_validation, with_room
from . import compat

_OWNER = "lightning"


def attach(probe: Probe, lightning: Any) -> None:
    events, feature, package = probe.events, probe.hooks.feature, lightning.__name__

    def fit(call: Call) -> None:
        trainer = call.args[0]
        events.expect_training(_OWNER)
        # `limit_train_batches` ends an epoch before its loader does.
        events.epoch_batches = lambda: trainer.num_training_batches
        call.wrap(with_room)

    def after_batch(call: Call) -> None:
        # Validation and the epoch's checkpoint come next. A loader runs out too early to tell: Lightning reads ahead.
        if compat.IS_LAST_BATCH.of(call.args[0])():
            events.end_epoch(_OWNER)

    feature("framework").install(Hook(f"{package}:Trainer.fit", fit))
    epoch_loop = compat.EPOCH_LOOP.within(package)
    feature("epochs").install(
        Hook(epoch_loop.member("run"), lambda call: events.begin()),
        Hook(epoch_loop.member("on_advance_end"), after_batch),
        Hook(compat.FIT_LOOP.within(package).member("on_advance_end"), lambda call: events.end_epoch(_OWNER)),
    )
    feature("data_wait").install(Hook(compat.FETCHER.within(package).member("__next__"), in_phase(events, "data")))
    feature("forward").install(Hook(f"{package}.strategies:Strategy.training_step", in_phase(events, "forward")))
    validation = in_validation(events, BY_TRAINER)
    feature("validation").install(Hook(compat.EVALUATION_LOOP.within(package).member("run"), validation))
    feature("checkpoint_time").install(Hook(f"{package}:Trainer.save_checkpoint", in_checkpoint(events)))
    if probe.job.capture.skip_ahead or probe.job.is_watched:  # which only reads the trainer's limits
        from .skipping import Skipping

        Skipping(probe, lightning)
