"""CUDA graphs. An update that a graph has captured happens at each replay, and the probe adds nothing to the graph."""

from __future__ import annotations

import weakref
from collections.abc import Hashable
from typing import Any

from ..imports import around
from ..session import Session
from .torch_waits import Waits


def install(session: Session, torch: Any, waits: Waits) -> None:
    captured: weakref.WeakKeyDictionary[Any, dict[int, Hashable]] = weakref.WeakKeyDictionary()
    outer: list[dict[int, Hashable] | None] = []

    def begin(original: Any, graph: Any, /, *args: Any, **kwargs: Any) -> None:
        original(graph, *args, **kwargs)
        outer.append(session.postponed)
        session.postponed = captured[graph] = {}
        waits.capturing = True

    def end(original: Any, graph: Any, /) -> None:
        try:
            original(graph)
        finally:
            if outer:
                session.postponed, waits.capturing = outer.pop(), bool(outer)
                session.catch_up({})

    def replay(original: Any, graph: Any, /) -> None:
        original(graph)
        session.facts["replays_graphs"] = True
        session.catch_up(captured.get(graph, {}))

    for name, wrapper in (("capture_begin", begin), ("capture_end", end), ("replay", replay)):
        around(getattr(torch.cuda, "CUDAGraph", None), name, wrapper)
