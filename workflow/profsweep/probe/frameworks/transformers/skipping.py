"""Reads the Trainer's limit and intervals, sets off its evaluation and checkpoint, and ends its epoch."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ...hooks import Call, Hook
from ...parts import Probe
from ...protocol import Ahead
from ..common import BY_TRAINER


class Skipping:
    def __init__(self, probe: Probe, handler: str) -> None:
        """`handler` names the class that calls the Trainer's callbacks."""
        self._events, self._feature = probe.events, probe.hooks.feature("trainers_plan")
        self._after_steps = [Hook(f"{handler}.on_step_end", self._after_step)]
        """To be installed once they are needed."""
        self._phases: list[str] = []
        """The pauses that the Trainer makes."""
        self._due: list[str] = []
        self._trains = self._ends_epoch = False
        self._feature.install(Hook(f"{handler}.on_train_begin", self._describe))
        probe.events.skipping.listen(self._feature.guarded(self._skip))

    def _describe(self, call: Call) -> None:
        handler, args, state = call.args[0], call.argument(1, "args"), call.argument(2, "state")
        epoch = 0
        with suppress(TypeError):  # a stream need not have a length
            epoch = math.ceil(len(handler.train_dataloader) / args.gradient_accumulation_steps)

        def interval(strategy: Any, name: str) -> dict[str, float]:
            """Empty for never. In old versions, the state does not have the number of steps."""
            steps = getattr(state, name, None) or getattr(args, name)
            return {"steps": {"steps": steps}, "epoch": {"epochs": 1}}.get(strategy.value, {})

        evaluates = interval(getattr(args, "eval_strategy", None) or args.evaluation_strategy, "eval_steps")
        saves_best = args.save_strategy.value == "best"
        saves = evaluates if saves_best else interval(args.save_strategy, "save_steps")
        intervals: list[dict[str, Any]] = [
            {"phase": phase, "source": BY_TRAINER, **when, "least": least, "also_at_end": True}
            for phase, when, least in (("validation", evaluates, 1), ("checkpoint", saves, int(not saves_best)))
            if when
        ]
        self._trains, self._phases = True, [one["phase"] for one in intervals]
        self._events.trainer_described.tell(
            {
                "steps": state.max_steps - state.global_step,
                "epoch_steps": epoch,
                "earlier_steps": state.global_step,
                "may_stop_early": any("EarlyStopping" in type(one).__name__ for one in handler.callbacks),
                "intervals": intervals,
            }
        )

    def _skip(self, ahead: Ahead) -> None:
        if not self._trains:
            return
        hooks, self._after_steps = self._after_steps, []
        self._feature.install(*hooks)
        self._events.skipped.tell(False)
        self._due, self._ends_epoch = self._phases if ahead.sets_off else [], bool(ahead.ends_epoch)

    def _after_step(self, call: Call) -> Iterator[None]:
        yield
        if call.raised:
            return
        control, due, self._due = call.result, self._due, []
        control.should_evaluate = control.should_evaluate or "validation" in due
        control.should_save = control.should_save or "checkpoint" in due
        # The Trainer would go on asking the loader for every step that the epoch should have had.
        if self._ends_epoch and not self._events.is_within_epoch():
            self._ends_epoch, control.should_epoch_stop = False, True
