"""How long a rank is held up by collectives. The rank that waits least is the one the others wait for."""

from __future__ import annotations

import re
from typing import Any

from ..imports import around
from ..session import Session

# gloo blocks the host in Work.wait. NCCL blocks the stream, there or in the call itself; the device's clock sees both.
# The methods' names change between versions, as _allgather_base became all_gather_single.
_COLLECTIVE = re.compile(r"_?(all_?(reduce|gather|to_?all)|reduce|barrier|broadcast|gather|scatter)")


class Waits:
    def __init__(self, session: Session, torch: Any) -> None:
        self._session, self._torch = session, torch
        self.distributed = self.capturing = self._waiting = False
        self._hook: Any = None
        self._computed: int | None = None

    def install(self) -> None:
        distributed = self._torch.distributed
        if not (distributed.is_available() and distributed.is_initialized() and distributed.get_world_size() > 1):
            return
        self.distributed = True
        for name in filter(_COLLECTIVE.match, dir(distributed.ProcessGroup)):
            around(distributed.ProcessGroup, name, self._timed)
        around(getattr(distributed, "Work", None), "wait", self._timed)
        # DistributedDataParallel sends its buffers before each forward pass.
        around(distributed, "_broadcast_coalesced", self._timed)

    def _timed(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        timeline = self._session.timeline
        if timeline is None or self._waiting or self.capturing:
            return original(*args, **kwargs)
        # FSDP gives its collectives streams of their own.
        self._waiting, start = True, timeline.clock.stamp_here()
        try:
            return original(*args, **kwargs)
        finally:
            self._waiting = False
            timeline.waits.append((start, timeline.clock.stamp_here()))

    def before_backward(self, tensors: Any) -> None:
        """DDP waits for its gradients in C++, in a callback at the end of the pass. Ours is queued ahead of it."""
        timeline = self._session.timeline
        root = tensors[0] if isinstance(tensors, (list, tuple)) and tensors else tensors
        if timeline is None or self.capturing or getattr(root, "grad_fn", None) is None:
            return

        def note_end_of_compute() -> None:
            if not self._waiting:
                self._waiting, self._computed = True, timeline.clock.stamp()

        engine = self._torch.autograd.Variable._execution_engine
        self._hook = root.register_hook(lambda gradient: engine.queue_callback(note_end_of_compute))

    def after_backward(self) -> None:
        timeline, computed = self._session.timeline, self._computed
        if self._hook is not None:
            self._hook.remove()
        self._hook, self._computed, self._waiting = None, None, False
        if computed is not None and timeline is not None:
            timeline.waits.append((computed, timeline.clock.stamp()))
