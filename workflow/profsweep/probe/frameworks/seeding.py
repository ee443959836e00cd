"""Each trial starts with the same random numbers."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from .. import process
from ..imports import after_import
from ..parts import Probe

VARIED = "varied"
"""See job.Trial."""
# Each generator's module, and its functions to seed it and to get and set its state.
_GENERATORS = {
    "random": ("seed", "getstate", "setstate"),
    "numpy.random": ("seed", "get_state", "set_state"),
    "torch": ("manual_seed", "get_rng_state", "set_rng_state"),
}


def attach(probe: Probe) -> None:
    """As Python starts. A program that seeds itself does so later, and has its way."""
    rank, feature = process.launchers_rank_and_world()[0], probe.hooks.feature("losses")

    def seed(function: str, module: Any) -> None:
        getattr(module, function)(rank)

    for name, (function, _, _) in _GENERATORS.items():
        after_import(name, feature.guarded(partial(seed, function)))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """The host's generators, which then go on as if nothing had been drawn."""
    modules = {name: sys.modules[name] for name in _GENERATORS if name in sys.modules}
    states = {name: getattr(module, _GENERATORS[name][1])() for name, module in modules.items()}
    for name, module in modules.items():
        getattr(getattr(module, "default_generator", module), _GENERATORS[name][0])(seed % 2**32)
    try:
        yield
    finally:
        for name, module in modules.items():
            getattr(module, _GENERATORS[name][2])(states[name])


def seed_all(seed: int) -> None:
    """The devices' generators too."""
    for name in _GENERATORS.keys() & sys.modules.keys():
        getattr(sys.modules[name], _GENERATORS[name][0])(seed % 2**32)
