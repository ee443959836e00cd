"""The threads with which PyTorch computes on the host, against the cores that they have."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

from ... import cores, places
from ...hooks import Call, Hook
from ...origins import origin
from ...parts import Probe
from ...suspects import THREADS, Suspect


class Threads:
    def __init__(self, probe: Probe, torch: Any) -> None:
        self._probe, self._torch = probe, torch
        self.set = torch.set_num_threads
        """Without our hook."""
        self.spot = places.NO_SPOT
        """Where the program last set them."""
        self.feature = probe.hooks.feature("suspects")
        self.feature.install(Hook("torch:set_num_threads", self._note_spot))
        probe.events.suspecting.listen(self.feature.guarded(self._add_suspect))

    def _note_spot(self, call: Call) -> None:
        self.spot = places.callers_spot()

    def _add_suspect(self, suspects: list[Suspect]) -> None:
        threads, usable, ranks = self._torch.get_num_threads(), cores.usable(), _ranks_on_these_cores()
        fitting = max(usable // ranks, 1)
        if threads <= fitting or not self._probe.events.has_torch_optimizer:
            return

        found = origin(self._probe, self.spot, "threads", threads) if self.spot[0] else None
        # A compiled function would be compiled again for other threads.
        can_switch = not self._probe.link.facts.get("compiled")
        for fewer in dict.fromkeys((fitting, 1)):  # a small model, or one beside busy workers, is faster with one
            figures = {"threads": threads, "fewer": fewer, "ranks": ranks, "origin": found}
            switch = partial(self._switch, threads, fewer) if can_switch else None
            suspects.append(Suspect(THREADS, "torch_threads", self.spot, switch, figures, side=f"{fewer} threads"))

    def _switch(self, own: int, fewer: int, is_on: bool) -> None:
        self.set(own if is_on else fewer)


def _ranks_on_these_cores() -> int:
    """torchrun binds none of its ranks. srun and mpirun usually bind each to cores of its own."""
    local = os.environ.get("LOCAL_WORLD_SIZE", "") if "TORCHELASTIC_RUN_ID" in os.environ else ""
    return max(int(local), 1) if local.isdigit() else 1
