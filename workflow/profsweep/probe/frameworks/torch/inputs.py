"""In a trial: a number for each sample that the model is given in its first calls, with or without a DataLoader."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...parts import Probe
from .forward import Forward
from .kept import finite, kept, numbers

_CALLS, _MOST_SAMPLES, _NUMBERS_A_SAMPLE = 12, 1024, 256


class Inputs:
    def __init__(self, probe: Probe, torch: Any, forward: Forward) -> None:
        self._facts, self._torch = probe.link.facts, torch
        self._calls: list[list[Any]] = []
        """For each call, its tensors; for each of those, its samples."""
        feature = probe.hooks.feature("losses")
        forward.at_training_call.append(feature.guarded(self._note))
        probe.events.accounting.listen(feature.guarded(self._account))

    def _note(self, model: Any, arguments: Any) -> None:
        if len(self._calls) < _CALLS:
            self._calls.append([kept(self._of_samples(tensor)) for tensor in self._tensors(arguments)])

    def _tensors(self, part: Any, depth: int = 4) -> Iterator[Any]:
        if type(part) is self._torch.Tensor:
            is_plain = part.layout == self._torch.strided and not (part.is_complex() or getattr(part, "is_nested", 0))
            if is_plain and part.dim() and part.numel():
                yield part
        elif depth and isinstance(part, (list, tuple, dict)):
            for inner in list(part.values() if isinstance(part, dict) else part)[:8]:
                yield from self._tensors(inner, depth - 1)

    def _of_samples(self, tensor: Any) -> Any:
        """A weighted sum, so that the order within a sample counts too."""
        rows = tensor.detach()[:_MOST_SAMPLES]
        rows = rows.reshape(len(rows), -1)
        rows = rows[:, :: rows.shape[1] // _NUMBERS_A_SAMPLE | 1].double()
        return (rows * self._torch.arange(2, 2 + rows.shape[1], device=rows.device).double().sqrt()).sum(1)

    def _account(self) -> None:
        calls = [[list(map(finite, numbers(tensor))) for tensor in call] for call in self._calls]
        self._facts.setdefault("training", {})["inputs"] = calls
