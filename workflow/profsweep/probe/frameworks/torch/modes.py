"""In a trial: settings that decide what later steps do, and that a short run's losses would hardly show."""

from __future__ import annotations

import math
import weakref
from typing import Any

from ...hooks import Call, Hook
from ...parts import Probe
from . import compat
from .losses import is_noted
from .program import Program

# These change as a scheduler goes.
_OF_ITS_STATE = {"last_epoch", "best", "num_bad_epochs", "cooldown_counter", "T_cur", "verbose"}


class Modes:
    def __init__(self, probe: Probe, program: Program) -> None:
        self._events, self._program = probe.events, program
        self._schedulers: list[Any] = []
        self._noted: dict[int, dict[str, float]] = {}
        """By the count of steps."""
        feature = probe.hooks.feature("losses")
        feature.install(
            Hook(compat.SCHEDULER.member("__init__"), self._add_scheduler),
            Hook("torch:optim.lr_scheduler.ReduceLROnPlateau.__init__", self._add_scheduler),
        )
        probe.events.backward_began.listen(feature.guarded(self._note))
        probe.events.accounting.listen(
            lambda: probe.link.facts.setdefault("training", {}).update(modes=list(self._noted.items()))
        )

    def _add_scheduler(self, call: Call) -> None:
        self._schedulers.append(weakref.ref(call.args[0]))

    def _note(self, roots: Any) -> None:
        count = self._events.count
        if not (self._program.models and is_noted(count)) or count in self._noted:
            return
        layers = [layer for model in self._program.models for layer in model.modules()]
        dropping = [layer for layer in layers if layer.training and "Dropout" in type(layer).__name__]
        frozen = [layer for layer in layers if not layer.training and getattr(layer, "track_running_stats", False)]
        schedulers = [one for one in (known() for known in self._schedulers) if one is not None]
        modes = self._noted[count] = {
            "number of models in eval mode": sum(not model.training for model in self._program.models),
            "number of normalisations in eval mode": len(frozen),
            "highest rate of dropout": max((float(getattr(layer, "p", 0)) for layer in dropping), default=0),
            "number of the schedulers' steps": sum(max(getattr(one, "last_epoch", 0), 0) for one in schedulers),
        }
        for scheduler in schedulers if len(self._noted) == 1 else ():
            settings = {name: value for name, value in vars(scheduler).items() if type(value) in (int, float)}
            if milestones := getattr(scheduler, "milestones", None):
                settings["milestones"] = sum(milestones)
            own = settings.keys() - _OF_ITS_STATE
            modes.update(
                {
                    f"scheduler's `{name}`": settings[name]
                    for name in own
                    if name[0] != "_" and math.isfinite(settings[name])
                }
            )
