"""In a trial: the training's random numbers do not depend on how many its start and its validations have drawn."""

from __future__ import annotations

import sys
import zlib
from typing import Any

from ...hooks import Call, Hook
from ...parts import Probe
from ..seeding import VARIED, seed_all
from .losses import is_noted


class Seeds:
    def __init__(self, probe: Probe, torch: Any) -> None:
        self._events, self._torch = probe.events, torch
        self.is_varied = probe.job.trial.kind == VARIED
        self._own: int | None = None
        self._states: list[tuple[int, int]] = []
        """Counts of steps, each with a digest of the generators."""
        feature, self._until_training = probe.hooks.feature("losses"), probe.hooks.feature("losses")
        probe.events.optimizer_made.listen(self._await_training)
        probe.events.backward_began.listen(feature.guarded(self._begin))
        probe.events.pause_ended.listen(feature.guarded(self._seed))
        probe.events.step_ended.listen(feature.guarded(self._note_state))
        probe.events.accounting.listen(lambda: probe.link.facts.setdefault("training", {}).update(draws=self._states))
        self._is_awaiting = self._has_begun = False

    @property
    def own(self) -> int:
        """The seed that the program had given PyTorch."""
        if self._own is None:
            self._own = self._torch.initial_seed()
        return self._own

    def _await_training(self) -> None:
        if not (self._is_awaiting or self._has_begun):
            self._is_awaiting = True
            self._until_training.install(Hook("torch:nn.Module.__call__", self._call))

    def _call(self, call: Call) -> None:
        if self._torch.is_grad_enabled() and not self._events.is_loading():
            self._begin()

    def _begin(self, *_: Any) -> None:
        if not self._has_begun:
            self._has_begun = True
            self._until_training.remove()
            self._note_state(True)
            self._seed()

    def _seed(self) -> None:
        seed_all(self.own + 1_000_003 * (2 * self._events.count + 1 + self.is_varied))

    def _note_state(self, whole: bool) -> None:
        count = self._events.count
        if whole and is_noted(count):
            torch, device = self._torch, self._events.device
            states = [torch.get_rng_state()]
            if getattr(device, "type", "") == "cuda":
                states.append(torch.cuda.get_rng_state(device))
            digest = zlib.crc32(b"".join(state.numpy().tobytes() for state in states))
            if "random" in sys.modules:
                digest ^= hash(sys.modules["random"].getstate()[1]) & 0xFFFFFFFF
            if "numpy.random" in sys.modules:
                _, keys, place, *_ = sys.modules["numpy.random"].get_state()
                digest = zlib.crc32(keys.tobytes(), digest ^ place)
            self._states.append((count, digest))
