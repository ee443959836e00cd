"""Which of a program's updates end a step, when it has several optimizers or several ways to tell."""

from __future__ import annotations

import weakref
from collections.abc import Hashable

# Sources of updates. Once a higher one has spoken, lower ones are ignored.
BY_HAND, OPTIMIZER, FRAMEWORK, MARKER = 0, 1, 2, 3

IGNORE, STEP, RESTART = "ignore", "step", "restart"

# A WGAN's critic makes five updates a step. Far more than that means that the closing optimizer has retired.
_PATIENCE = 12


class Cycle:
    """A step is one round of all optimizers, so it ends with the one that was the last to appear."""

    def __init__(self, level: int = BY_HAND) -> None:
        self._level = level
        self._closer: Hashable = None
        self._updates: dict[Hashable, int] = {}
        self._unused: dict[int, weakref.ref[object]] = {}
        """Optimizers that were made and have not stepped, by id."""

    def expect(self, optimizer: object) -> None:
        self._unused[id(optimizer)] = weakref.ref(optimizer)

    def note_use(self, optimizer: object) -> None:
        self._unused.pop(id(optimizer), None)

    def is_known(self, steps: int) -> bool:
        """Whether every optimizer has had its turn, or time enough for it."""
        return (
            self._level > OPTIMIZER
            or steps > _PATIENCE
            or all(optimizer() is None for optimizer in self._unused.values())
        )

    @property
    def has_one_source(self) -> bool:
        """Then every update ends a step."""
        return len(self._updates) == 1

    def update(self, level: int, key: Hashable) -> str:
        """RESTART means that a step begins here, but that the time since the last boundary was not a whole one."""
        if level < self._level:
            return IGNORE
        if self._closer is None:
            self._level, self._closer = level, key
        if key == self._closer:
            if len(self._updates) != 1:
                self._updates = dict.fromkeys((*self._updates, key), 0)
            return STEP
        if level == self._level and key in self._updates:
            self._updates[key] += 1
            if self._updates[key] <= _PATIENCE:
                return IGNORE
        self._level, self._closer = level, key
        self._updates = dict.fromkeys((*self._updates, key), 0)
        return RESTART
