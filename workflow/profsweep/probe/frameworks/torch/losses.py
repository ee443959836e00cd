"""In a trial: the loss of each step."""

from __future__ import annotations

import weakref
from typing import Any

from ...hooks import Hook
from ...parts import Probe
from . import compat
from .kept import finite, kept, numbers

MOST_STEPS = 1000
_EVERY = 8


def is_noted(count: int) -> bool:
    """For what takes too long to note in every step: the first few, and then one in so many."""
    return count <= MOST_STEPS and (count < _EVERY or count % _EVERY == 0)


class Losses:
    def __init__(self, probe: Probe, torch: Any) -> None:
        self._events, self._facts, self._torch = probe.events, probe.link.facts, torch
        self._losses: dict[int, list[Any]] = {}
        self._scalers: weakref.WeakSet[Any] = weakref.WeakSet()
        feature = probe.hooks.feature("losses")
        feature.install(Hook(compat.GRAD_SCALER.member("__init__"), lambda call: self._scalers.add(call.args[0])))
        probe.events.backward_began.listen(feature.guarded(self._note))
        probe.events.accounting.listen(feature.guarded(self._account))

    def _note(self, roots: Any) -> None:
        step = self._events.count
        if step >= MOST_STEPS:
            return
        for root in roots if isinstance(roots, (list, tuple)) else [roots]:
            if isinstance(root, self._torch.Tensor) and root.numel() == 1:
                self._losses.setdefault(step, []).append(kept((root.detach() / self._scale()).reshape(())))

    def _scale(self) -> Any:
        """The tensor itself, since asking the scaler would wait for the device."""
        scales = (compat.LOSS_SCALE.of(scaler) for scaler in self._scalers if scaler.is_enabled())
        return next((scale for scale in scales if scale is not None), 1)

    def _account(self) -> None:
        losses = [finite(sum(map(numbers, parts))) for parts in self._losses.values()]
        self._facts.setdefault("training", {})["losses"] = losses
