"""Phases and epochs of Transformers' Trainer and of Accelerate. Their steps are their optimizers' updates."""

from __future__ import annotations

from typing import Any

from ..imports import around, before, loaded, with_room
from ..session import Session


def install_trainer(session: Session, module: Any) -> None:
    trainer, callbacks = module.Trainer, loaded("transformers.trainer_callback:CallbackHandler")
    before(callbacks, "on_train_begin", lambda handler: setattr(session, "epoch_owner", "transformers"))
    before(callbacks, "on_epoch_begin", lambda handler: session.begin())
    before(callbacks, "on_epoch_end", lambda handler: session.end_epoch("transformers"))
    # An evaluation may come before the training, and before its optimizer.
    before(
        trainer,
        "evaluate",
        lambda own: setattr(session, "may_train", session.may_train or own.train_dataset is not None),
    )
    around(trainer, "train", with_room)
    around(trainer, "get_batch_samples", session.in_phase("data"))
    around(trainer, "compute_loss", session.in_phase("forward"))
    around(trainer, "evaluate", session.in_validation)
    for method in ("_save_checkpoint", "save_model"):
        around(trainer, method, session.in_checkpoint)


def install_accelerate(session: Session, module: Any) -> None:
    """Its loaders read one batch ahead, so the one below runs out before the epoch's last step."""
    first_steps: dict[int, int] = {}

    def begin(loader: Any) -> None:
        session.epoch_owner = session.epoch_owner or "accelerate"
        first_steps[id(loader)] = session.count
        if session.epoch_owner == "accelerate" and module.torch.is_grad_enabled():
            session.begin()

    def end(loader: Any) -> None:
        if session.count > first_steps.get(id(loader), session.count):
            session.end_epoch("accelerate")

    state = getattr(module, "DataLoaderStateMixin", None)
    before(state, "begin", begin)
    before(state, "end", end)
