"""Lightning's phases and epochs. Its steps are its optimizers' updates, as in plain PyTorch."""

from __future__ import annotations

from typing import Any

from ..imports import around, before, loaded, with_room
from ..session import Session

_OWNER = "lightning"


def install(session: Session, lightning: Any) -> None:
    def find(*places: str) -> Any:
        """Version 2 made the loops private, so each has two names."""
        return next(filter(None, (loaded(f"{lightning.__name__}.{place}") for place in places)), None)

    def after_batch(loop: Any) -> None:
        # Validation and the epoch's checkpoint come next. A loader runs out too early to tell: Lightning reads ahead.
        if getattr(loop, "_num_ready_batches_reached", bool)():
            session.end_epoch(_OWNER)

    def fit(trainer: Any) -> None:
        session.epoch_owner, session.may_train = _OWNER, True
        # `limit_train_batches` ends an epoch before its loader does.
        session.progress.feed.epoch_limit = lambda: trainer.num_training_batches

    epoch_loop = find("loops:_TrainingEpochLoop", "loops:TrainingEpochLoop")
    before(lightning.Trainer, "fit", fit)
    around(lightning.Trainer, "fit", with_room)
    before(epoch_loop, "run", lambda loop: session.begin())
    before(epoch_loop, "on_advance_end", after_batch)
    before(find("loops:_FitLoop", "loops:FitLoop"), "on_advance_end", lambda loop: session.end_epoch(_OWNER))

    fetcher = find("loops.fetchers:_DataFetcher", "utilities.fetching:AbstractDataFetcher")
    around(fetcher, "__next__", session.in_phase("data"))
    around(find("strategies:Strategy"), "training_step", session.in_phase("forward"))
    around(find("loops:_EvaluationLoop", "loops:EvaluationLoop"), "run", session.in_validation)
    around(lightning.Trainer, "save_checkpoint", session.in_checkpoint)
