"""In a trial: some numbers of each tensor that is trained, at the start and after some steps, and the optimizers'
settings."""

from __future__ import annotations

import time
import weakref
from typing import Any

from ...hooks import Hook
from ...parts import Probe
from .kept import finite, kept, numbers, thinned
from .losses import MOST_STEPS

_AFTER_STEPS = (1, 2, 3, 4, 8, 16, 32)
_NUMBERS = 32
_CLEARED_BY = 2
# The rate is noted for each step. The others say how an update is computed, and not what it is.
_NO_SETTINGS = {"lr", "initial_lr", "fused", "foreach", "capturable", "differentiable"}


class Weights:
    def __init__(self, probe: Probe, torch: Any) -> None:
        self._events, self._facts, self._torch = probe.events, probe.link.facts, torch
        self._optimizers: list[Any] = []
        self._tensors: list[Any] = []
        self._about: list[dict[str, Any]] = []
        self._samples: dict[int, list[Any]] = {}
        """Of each tensor, by the count of steps."""
        self._leftovers: list[Any] | None = None
        """What the gradients hold as a step's first backward pass begins."""
        self._rates: list[list[float]] = []
        feature = probe.hooks.feature("losses")
        feature.install(
            Hook("torch:optim.Optimizer.__init__", lambda call: self._optimizers.append(weakref.ref(call.args[0])))
        )
        probe.events.backward_began.listen(feature.guarded(self._begin))
        probe.events.step_ended.listen(feature.guarded(self._end_step))
        probe.events.accounting.listen(feature.guarded(self._account))

    @property
    def optimizers(self) -> list[Any]:
        return [optimizer for optimizer in (known() for known in self._optimizers) if optimizer is not None]

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.optimizers for group in getattr(optimizer, "param_groups", ())]

    def _begin(self, roots: Any) -> None:
        if self._samples:
            return self._note_leftovers()
        for group in self._groups():
            settings = {name: value for name, value in group.items() if name not in _NO_SETTINGS and _is_plain(value)}
            self._tensors += group["params"]
            self._about += [{"size": weight.numel(), "settings": settings} for weight in group["params"]]
        self._samples[0] = self._sample()
        return None

    def _note_leftovers(self) -> None:
        count = self._events.count
        if count == _CLEARED_BY and self._leftovers is None:
            gradients = (weight.grad for weight in self._tensors if type(weight.grad) is self._torch.Tensor)
            self._leftovers = [kept(thinned(one, _NUMBERS).abs().sum()) for one in gradients if not one.is_sparse]

    def _end_step(self, whole: bool) -> None:
        count = self._events.count
        if not (whole and self._samples) or count > MOST_STEPS:
            return
        self._rates.append(sorted({float(group["lr"]) for group in self._groups() if _is_plain(group.get("lr"))}))
        if count in _AFTER_STEPS:
            began = time.monotonic()
            self._samples[count] = self._sample()
            self._events.probe_took.tell(time.monotonic() - began)

    def _sample(self) -> list[Any]:
        with self._torch.no_grad():
            shards = [weight.to_local() if hasattr(weight, "to_local") else weight for weight in self._tensors]
        parts = (thinned(shard, _NUMBERS) for shard in shards)
        return [kept(part.abs() if part.is_complex() else part) for part in parts]

    def _account(self) -> None:
        tensors = []
        for place, about in enumerate(self._about):
            start, *later = (numbers(samples[place]) for samples in self._samples.values())
            moves = [[finite(now - then, 5) for now, then in zip(own, start)] for own in later]
            tensors.append({**about, "start": list(map(finite, start)), "moves": moves})
        account = {"tensors": tensors, "moved_after": list(self._samples)[1:], "rates": self._rates}
        uncleared = sum(numbers(one) != 0 for one in self._leftovers or ())
        self._facts.setdefault("training", {}).update(account, uncleared=uncleared)


def _is_plain(value: Any) -> bool:
    parts = value if isinstance(value, (tuple, list)) else [value]
    return bool(parts) and all(isinstance(part, (int, float)) for part in parts)
