"""In the proof of a tuning: the patched program resumes from the state of the original's models and optimizers."""

from __future__ import annotations

from typing import Any

from ... import protocol
from ...parts import Probe
from .program import Program
from .weights import Weights


class Resuming:
    def __init__(self, probe: Probe, program: Program, weights: Weights) -> None:
        self._record, self._program, self._weights = probe.link.record, program, weights
        probe.events.passing_state.listen(self._pass_state)

    def _pass_state(self, action: int, file: str) -> None:
        """The original loads its own state too, which shows whether that can be done at all."""
        serialization = self._program.torch.serialization  # torch.save would count as a checkpoint
        parts: list[Any] = [*sorted(self._program.models, key=_size_and_kind), *self._weights.optimizers]
        try:
            if action == protocol.SAVE_STATE:
                serialization.save([part.state_dict() for part in parts], file)
            states = serialization.load(file, map_location="cpu", weights_only=False)
            for part, state in zip(parts, states):
                part.load_state_dict(state)
            self._record["state_error"] = ""
        except Exception as error:
            self._record["state_error"] = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def _size_and_kind(model: Any) -> tuple[int, list[str]]:
    """An order that is the same in both programs."""
    weights = dict(model.named_parameters())
    return sum(weight.numel() for weight in weights.values()), list(weights)
