"""A quick estimate of what a value keeps alive, from a few items of each container in it."""

from __future__ import annotations

import gc
import sys
from collections import deque
from collections.abc import Iterable
from itertools import islice
from types import FunctionType, MethodType, ModuleType
from typing import Any

from .variables import attributes

_CONTAINERS: tuple[Any, ...] = (list, tuple, dict, set, frozenset, deque)
_CODE = (type, ModuleType, FunctionType, MethodType)
_SAMPLED, _DEEPEST, _MOST_VISITS = 12, 5, 400


class Weight:
    def __init__(self, value: Any, most_nodes: int) -> None:
        self.objects = self.bytes = 0.0
        """The objects are those that the garbage collector walks."""
        self.is_container = issubclass(type(value), _CONTAINERS)
        self._tensor = getattr(sys.modules.get("torch"), "Tensor", ())
        self._visited: set[int] = set()
        self._graphs: list[Any] = []
        self._add(value, 1, _DEEPEST)
        self.nodes = count_nodes(self._graphs, most_nodes)
        """Of the autograd graphs behind its tensors."""
        self._graphs.clear()

    def _add(self, value: Any, times: float, depth: int) -> None:
        """`times` is how many items this one stands for. Nothing that the value's own class defines is called."""
        kind = type(value)
        if issubclass(kind, _CODE) or id(value) in self._visited:
            return
        self._visited.add(id(value))
        self.objects += times * gc.is_tracked(value)
        self.bytes += times * object.__sizeof__(value)
        if issubclass(kind, self._tensor):
            self.bytes += times * value.numel() * value.element_size()
            self._graphs.append(value.grad_fn)
        elif kind in (str, bytes, bytearray):
            self.bytes += times * len(value)
        elif kind.__name__ in ("ndarray", "ArrayImpl"):  # NumPy's and JAX's
            self.bytes += times * value.nbytes
        elif depth and len(self._visited) < _MOST_VISITS:
            base = next((base for base in _CONTAINERS if issubclass(kind, base)), None)
            if base is None:
                base, value = dict, attributes(value)
            length = base.__len__(value)
            self.bytes += times * 8 * length
            items = dict.values(value) if base is dict else base.__iter__(value)
            sample = list(islice(items, length if length <= 3 * _SAMPLED else _SAMPLED))
            for item in sample:
                self._add(item, times * length / len(sample), depth - 1)


def count_nodes(roots: Iterable[Any], most: int) -> int:
    """Of an autograd graph, up to about `most`."""
    seen = set(filter(None, roots))
    pending = list(seen)
    while pending and len(seen) < most:
        found = {node for node, _ in pending.pop().next_functions if node is not None} - seen
        seen |= found
        pending += found
    return len(seen)
