"""Steps of a PyTorch loop that has no optimizer, and updates its weights itself."""

from __future__ import annotations

from typing import Any

from ... import cycle, protocol
from ...parts import Probe
from . import compat

# After this many passes with no sign of an update, the program works on `.data`, which leaves none.
_PATIENCE = 64


class ByHand:
    """An update shows only afterwards, so a step runs from the backward pass after one to that after the next."""

    def __init__(self, probe: Probe, torch: Any) -> None:
        self._events, self._link, self._torch = probe.events, probe.link, torch
        self._weight: Any = None
        self._left: Any = None
        self._unchanged = 0
        self._by_backward = False
        self._leaves: list[Any] = []

    def before_backward(self, tensors: Any) -> None:
        if not self._by_backward:
            self._by_backward, self._leaves = True, self._find_leaves(tensors)
            return
        if self._leaves:  # inputs may have gradients too, but only weights are in both of the first two passes
            again = {id(leaf) for leaf in self._find_leaves(tensors)}
            place = next((place for place, leaf in enumerate(self._leaves) if id(leaf) in again), None)
            self._weight, self._left = (None, ()) if place is None else (self._leaves[place], self._left[place])
            self._leaves = []
        self._compare(self._state(self._weight))

    def after_backward(self) -> None:
        self._left = [self._state(leaf) for leaf in self._leaves] if self._leaves else self._state(self._weight)

    def before_grad(self, inputs: Any) -> None:
        """torch.autograd.grad, after which a functional program makes new weights."""
        weight = inputs[0] if isinstance(inputs, (list, tuple)) and inputs else inputs
        if not self._by_backward and isinstance(weight, self._torch.Tensor):
            earlier, self._weight = self._weight, weight
            if earlier is not None:
                self._compare(self._state(weight))
            self._left = self._state(weight)

    def _compare(self, state: Any) -> None:
        if state == self._left and self._unchanged < _PATIENCE:
            self._unchanged += 1
            return
        if state == self._left:
            self._link.warn(protocol.notice("backward_is_a_step"))
        else:
            self._unchanged = 0
        self._events.update(cycle.BY_HAND, "by hand")

    def _state(self, weight: Any) -> Any:
        """Changes when the weight is changed in place or replaced, and when its gradient is cleared."""
        if weight is None:
            return object()  # all are replaced after every pass
        gradient = weight.grad if weight.is_leaf else None
        version = compat.TENSOR_VERSION.of
        return id(weight), version(weight), weight.data_ptr(), gradient is not None and version(gradient)

    def _find_leaves(self, tensors: Any) -> list[Any]:
        root = tensors[0] if isinstance(tensors, (list, tuple)) and tensors else tensors
        nodes: list[Any] = [getattr(root, "grad_fn", None)]
        seen, leaves = {None}, []
        while nodes:
            node = nodes.pop()
            if node not in seen:
                seen.add(node)
                leaves += [node.variable] if hasattr(node, "variable") else []
                nodes += [following for following, _ in node.next_functions]
        return sorted(leaves, key=lambda leaf: not isinstance(leaf, self._torch.nn.Parameter))
