"""In a trial of `tune`: the loss of each step, and whether the weights move.

Nothing here waits for a device before the window has closed.
"""

from __future__ import annotations

import math
import sys
import weakref
from typing import Any

from ...hooks import Hook
from ...parts import Probe
from ..seeding import VARIED
from . import compat

_MOST_STEPS, _WEIGHT_NUMBERS = 1000, 64


class Losses:
    def __init__(self, probe: Probe, torch: Any) -> None:
        self._events, self._facts, self._torch = probe.events, probe.link.facts, torch
        self._is_varied = probe.job.trial.kind == VARIED
        self._losses: dict[int, list[Any]] = {}
        self._optimizers: list[Any] = []
        self._scalers: weakref.WeakSet[Any] = weakref.WeakSet()
        self._tensors: list[Any] = []
        self._weights: list[list[Any]] = []
        """Samples of each tensor before the first update, and after it."""
        feature = probe.hooks.feature("losses")
        feature.install(
            Hook("torch:optim.Optimizer.__init__", lambda call: self._optimizers.append(weakref.ref(call.args[0]))),
            Hook(compat.GRAD_SCALER.member("__init__"), lambda call: self._scalers.add(call.args[0])),
        )
        probe.events.backward_began.listen(feature.guarded(self._note))
        probe.events.window_closed.listen(feature.guarded(self._describe))

    def _note(self, roots: Any) -> None:
        step = self._events.count
        if len(self._weights) < min(step + 1, 2):
            self._weights.append(self._sample_weights())
            if self._is_varied and len(self._weights) == 1:
                self._shift_streams()
        if step >= _MOST_STEPS:
            return
        for root in roots if isinstance(roots, (list, tuple)) else [roots]:
            if isinstance(root, self._torch.Tensor) and root.numel() == 1:
                self._losses.setdefault(step, []).append(root.detach() / self._scale())

    def _scale(self) -> Any:
        """The tensor itself, since asking the scaler would wait for the device."""
        scales = (compat.LOSS_SCALE.of(scaler) for scaler in self._scalers if scaler.is_enabled())
        return next((scale for scale in scales if scale is not None), 1)

    def _shift_streams(self) -> None:
        for device in {"cpu", *(weight.device for weight in self._weights[0])}:
            self._torch.rand(1009, device=device)
        for name in {"random", "numpy.random"} & sys.modules.keys():
            for _ in range(1009):
                sys.modules[name].random()

    def _sample_weights(self) -> list[Any]:
        if not self._weights:  # a program that has ended has no optimizer left
            groups = [group for known in self._optimizers for group in getattr(known(), "param_groups", ())]
            self._tensors = [weight for group in groups for weight in group["params"]]
        with self._torch.no_grad():
            shards = [weight.to_local() if hasattr(weight, "to_local") else weight for weight in self._tensors]
        return [thinned(shard, _WEIGHT_NUMBERS) for shard in shards]

    def _describe(self, is_finished: bool) -> None:
        if not is_finished:
            return
        losses = [sum(map(float, parts)) for parts in self._losses.values()]
        facts: dict[str, Any] = {"losses": [loss if math.isfinite(loss) else None for loss in losses]}
        if len(self._weights) == 2 and self._weights[0]:
            pairs = enumerate(zip(self._weights[1], self._sample_weights()))
            facts["moved"] = [place for place, (then, now) in pairs if not then.cpu().equal(now.cpu())]
            start = sum(float(sample.abs().sum()) for sample in self._weights[0])
            facts["start"] = start if math.isfinite(start) else None
        self._facts.setdefault("training", {}).update(facts)


def thinned(tensor: Any, most: int) -> Any:
    """A copy of about so many of its numbers."""
    layout = sys.modules["torch"].contiguous_format
    return tensor.detach().reshape(-1)[:: tensor.numel() // most | 1].clone(memory_format=layout)
