"""Reads a Lightning Trainer's limits and intervals, sets off its validation and checkpoints, and ends its epoch."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from typing import Any

from ...hooks import Call, Hook
from ...parts import Probe
from ...protocol import Ahead
from ..common import BY_TRAINER, in_checkpoint
from . import compat


class Skipping:
    def __init__(self, probe: Probe, lightning: Any) -> None:
        self._events, self._lightning = probe.events, lightning
        self._feature = probe.hooks.feature("trainers_plan")
        self._trainer: Any = None
        self._first = (0, 0, 0)
        """The count of steps, and the trainer's own steps and epochs, as the training began."""
        self._is_hooked = self._is_due = self._ends_epoch = False
        self._loop = compat.EPOCH_LOOP.within(lightning.__name__)
        self._feature.install(Hook(self._loop.member("run"), self._begin_epoch))
        probe.events.skipping.listen(self._feature.guarded(self._skip))
        probe.events.describing.listen(self._feature.guarded(self._describe))

    def _begin_epoch(self, call: Call) -> None:
        trainer = call.args[0].trainer
        if trainer is self._trainer:
            return
        self._trainer, self._first = trainer, (self._events.count, trainer.global_step, trainer.current_epoch)
        self._events.validation_batches = lambda: list(trainer.num_val_batches)
        compat.SHOULD_VALIDATE.of(call.args[0])  # a name that has moved shows now, and not once it is needed
        self._feature.install(*(Hook((kind, compat.SAVE.name), self._save) for kind in set(map(type, self._savers()))))

    def _savers(self) -> list[Any]:
        """The callbacks that write checkpoints."""
        kind = self._lightning.callbacks.ModelCheckpoint
        return [one for one in self._trainer.callbacks if isinstance(one, kind) and (one.save_top_k or one.save_last)]

    def _save(self, call: Call) -> Iterator[None]:
        self._events.leave("validation")  # it saves as the last thing in one
        places = [place for place, saver in enumerate(self._savers()) if saver is call.args[0]]
        return in_checkpoint(self._events, f"{BY_TRAINER} {places[0]}" if places else "")(call)

    def _skip(self, ahead: Ahead) -> None:
        if self._trainer is None:
            return
        if not self._is_hooked:
            self._is_hooked = True
            self._feature.install(
                Hook(self._loop.member("on_advance_end"), self._after_batch),
                Hook(self._loop.member(compat.SHOULD_VALIDATE.name), self._should_validate),
            )
        self._events.skipped.tell(False)
        self._is_due, self._ends_epoch = bool(ahead.sets_off), bool(ahead.ends_epoch)

    def _after_batch(self, call: Call) -> Iterator[None]:
        # Lightning goes by the loader's length, and would leave out the epoch's end if that just ran out.
        if self._ends_epoch and not self._events.is_within_epoch():
            self._ends_epoch, call.args[0].batch_progress.is_last_batch = False, True
        yield
        is_due, self._is_due = self._is_due, False
        for saver in self._savers() if is_due and not call.raised else ():
            compat.SAVE.of(saver)(self._trainer, os.path.join(saver.dirpath, f"profsweep{saver.FILE_EXTENSION}"))

    def _should_validate(self, call: Call) -> Iterator[None]:
        yield
        call.result = call.result or (self._is_due and self._trainer.enable_validation)

    def _describe(self) -> None:
        trainer, (count, own_steps, epochs) = self._trainer, self._first
        if trainer is None or self._events.count <= count:
            return
        # Lightning counts the update of each optimizer as a step.
        updates = max(round((trainer.global_step + 1 - own_steps) / (self._events.count - count)), 1)
        batches = trainer.num_training_batches
        epoch = math.ceil(batches / trainer.accumulate_grad_batches) if batches < math.inf else 0
        callbacks = self._lightning.callbacks
        timers = [one for one in trainer.callbacks if isinstance(one, callbacks.Timer) and one.time_remaining()]
        validation = self._validations()
        intervals = [{"phase": "validation", "source": BY_TRAINER, **validation}] if trainer.enable_validation else []
        for place, saver in enumerate(self._savers()):
            when = self._saves(saver, updates, validation)
            intervals.append({"phase": "checkpoint", "source": f"{BY_TRAINER} {place}", **when, **_files(saver)})
        self._events.trainer_described.tell(
            {
                "steps": max((trainer.max_steps or 0) - own_steps, 0) / updates,
                "epochs": max((trainer.max_epochs or 0) - epochs, 0),
                "epoch_steps": epoch,
                "earlier_steps": own_steps / updates,
                "most_s": min((one.time_remaining() + one.time_elapsed() for one in timers), default=0),
                "may_stop_early": any(isinstance(one, callbacks.EarlyStopping) for one in trainer.callbacks),
                "intervals": intervals,
            }
        )

    def _validations(self) -> dict[str, float]:
        trainer = self._trainer
        if seconds := getattr(trainer, compat.VALIDATION_SECONDS, None):
            return {"seconds": seconds}
        batches, epochs = trainer.val_check_batch, trainer.check_val_every_n_epoch
        if batches == math.inf:
            return {"epochs": epochs or 1}
        if not epochs or trainer.num_training_batches == math.inf:
            return {"steps": batches / trainer.accumulate_grad_batches}
        return {"epochs": epochs / max(trainer.num_training_batches // batches, 1)}

    def _saves(self, saver: Any, updates: int, validation: dict[str, float]) -> dict[str, float]:
        if steps := compat.SAVE_STEPS.of(saver):
            return {"steps": steps / math.gcd(steps, updates)}
        if time := compat.SAVE_TIME.of(saver):
            return {"seconds": time.total_seconds()}
        if compat.SAVES_AT_EPOCHS_END.of(saver)(self._trainer):
            return {"epochs": saver.every_n_epochs}
        # It saves after those validations that fall in one of its own epochs.
        one_in = saver.every_n_epochs // math.gcd(saver.every_n_epochs, self._trainer.check_val_every_n_epoch or 1)
        return {unit: interval * one_in for unit, interval in validation.items()}


def _files(saver: Any) -> dict[str, int]:
    """How many it writes each time. One that follows a metric writes only when that has improved."""
    last, best = int(saver.save_last is True), int(saver.save_top_k != 0)
    is_choosy = saver.monitor is not None and saver.save_top_k > 0
    return {"least": 0 if is_choosy else last + best, "most": last + best}
