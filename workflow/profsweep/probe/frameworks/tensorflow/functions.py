"""Python runs only while a tf.function is traced. An update that is seen then happens in each of its calls."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from ...hooks import Call


def is_tracing() -> bool:
    tensorflow = sys.modules.get("tensorflow")
    return tensorflow is not None and not tensorflow.executing_eagerly()


class _Functions:
    def __init__(self) -> None:
        self._updates: weakref.WeakKeyDictionary[Any, dict[int, Callable[[], None]]] = weakref.WeakKeyDictionary()
        self._calling: Any = None

    def defer(self, key: int, update: Callable[[], None]) -> bool:
        """False outside a graph, where the update is happening now."""
        if not is_tracing():
            return False
        if self._calling is not None:
            self._updates.setdefault(self._calling, {})[key] = update
        return True

    def around_call(self, call: Call) -> Iterator[None]:
        if self._calling is not None:
            return
        function = self._calling = call.args[0]
        yield
        self._calling = None
        if not call.raised:
            for update in self._updates.get(function, {}).values():
                update()


functions = _Functions()
