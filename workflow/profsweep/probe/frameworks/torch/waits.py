"""How long a rank is held up by collectives. The rank that waits least is the one the others wait for."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from threading import get_ident
from typing import Any

from ...hooks import Call, Hook
from ...parts import Probe
from . import compat
from .graphs import Graphs

# gloo blocks the host in Work.wait. NCCL blocks the stream, there or in the call itself; the device's clock sees both.
# The methods' names change between versions, as _allgather_base became all_gather_single.
_COLLECTIVE = re.compile(r"_?(all_?(reduce|gather|to_?all)|reduce|barrier|broadcast|gather|scatter)")


class Waits:
    """Only the collectives of the step count: those of the thread that trains, and of those that run its backward
    passes. The step does not wait for any other, such as one that saves a checkpoint.
    """

    def __init__(self, probe: Probe, torch: Any, graphs: Graphs) -> None:
        self._events, self._torch, self._feature = probe.events, torch, probe.hooks.feature("waits")
        self._graphs = graphs
        self._engine: Any = None
        """PyTorch's for backward passes, once there are several ranks."""
        self._is_waiting = self._is_computed = False
        self._pass_id: Callable[[], int] = lambda: -1
        """That of the backward pass which the calling thread works for, or -1."""
        self._backward_thread = 0
        """All that PyTorch 1 lets us know of that."""
        self._root_hook: Any = None
        probe.events.first_boundary.listen(self._feature.guarded(self._install))

    @property
    def has_ranks(self) -> bool:
        return self._engine is not None

    def _install(self) -> None:
        distributed = self._torch.distributed
        if not (distributed.is_available() and distributed.is_initialized() and distributed.get_world_size() > 1):
            return
        group = distributed.ProcessGroup
        self._feature.install(
            *(Hook((group, name), self._timed) for name in dir(group) if _COLLECTIVE.match(name)),
            Hook(compat.WORK.member("wait"), self._timed),
            # DistributedDataParallel sends its buffers before each forward pass.
            Hook(compat.BROADCAST_BUFFERS, self._timed),
        )
        self._engine = compat.ENGINE.get()
        if compat.BACKWARD_PASS_ID.is_expected:
            self._pass_id = compat.BACKWARD_PASS_ID.get()

    def _timed(self, call: Call) -> Iterator[None]:
        is_steps = self._events.is_training_thread() or self._pass_id() != -1 or get_ident() == self._backward_thread
        if is_steps and not (self._is_waiting or self._graphs.is_capturing):
            self._is_waiting = True
            self._events.wait_began.tell(True)  # FSDP gives its collectives streams of their own
            yield
            self._is_waiting = False
            self._events.wait_ended.tell(True)

    def before_backward(self, tensors: Any) -> None:
        if self._engine and not self._graphs.is_capturing and self._events.is_training_thread():
            self._feature.attempt(self._watch_pass, tensors)

    def _watch_pass(self, tensors: Any) -> None:
        root = tensors[0] if isinstance(tensors, (list, tuple)) and tensors else tensors
        if getattr(root, "grad_fn", None) is not None:
            self._root_hook = root.register_hook(self._feature.guarded(self._begin_pass))

    def _begin_pass(self, gradient: Any) -> None:
        """DDP waits for its gradients in C++, in a callback at the end of the pass. Ours is queued ahead of it."""
        self._backward_thread = get_ident()
        self._engine.queue_callback(self._end_compute)

    def _end_compute(self) -> None:
        if not self._is_waiting:
            self._is_waiting = self._is_computed = True
            self._events.wait_began.tell(False)

    def after_backward(self) -> None:
        if self._root_hook is None:
            return
        self._root_hook.remove()
        self._root_hook, self._backward_thread = None, 0
        if self._is_computed:
            self._is_waiting = self._is_computed = False
            self._events.wait_ended.tell(False)
