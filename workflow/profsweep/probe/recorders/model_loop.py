"""Where no step shows: finds the loop in which the program runs a model, and what could mark its steps."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Iterator
from types import FrameType, FunctionType
from typing import Any

from .. import places, process, protocol
from ..frameworks.torch import compat
from ..parts import Probe
from ..source import loops_around, text_of


def note(probe: Probe) -> None:
    """Runs in a signal handler."""
    if probe.link.state == protocol.IDLE and not probe.events.may_train and not process.is_importing():
        probe.link.record["loop"] = _model_loop()
        probe.link.register()


def _model_loop() -> dict[str, Any]:
    """The `place` of the innermost such loop that the main thread is in, and the `markers` in it. Empty if none."""
    frame: FrameType | None = sys._getframe()
    below: list[FrameType] = []
    while frame is not None:
        path = os.path.abspath(frame.f_code.co_filename)
        text = text_of(path) if path.endswith(".py") and places.is_users(path) else ""
        if "profsweep_step" in text or "profsweep.step" in text:
            return {}  # it marks its own steps, and has not got there yet
        # From the inside out: a layer's own loops and a decoder's are part of one step.
        in_model = any(map(_is_models, below))
        for loop in loops_around(path, frame.f_lineno)[::-1] if text and not _is_models(frame) else ():
            running = {inner.f_code for inner in below} if in_model else set()
            markers = [marker for marker in _markers(loop, frame, running) if marker is not None]
            if markers:
                place = f"{os.path.basename(path)}:{loop.lineno}"
                return {"place": place, "markers": list(dict.fromkeys(filter(None, markers)))}
        below.append(frame)
        frame = frame.f_back
    return {}


def _markers(loop: ast.stmt, frame: FrameType, running: set[Any]) -> Iterator[str | None]:
    """For each call in the loop: its marker, "" if it runs a model and has no name to give, or None."""
    calls = [node.func for node in ast.walk(loop) if isinstance(node, ast.Call)]
    for call in calls:
        name = call.value if isinstance(call, ast.Attribute) else call
        if not isinstance(name, ast.Name):
            continue
        thing = frame.f_locals.get(name.id, frame.f_globals.get(name.id))
        if _is_module(thing):
            method = call.attr if isinstance(call, ast.Attribute) else "forward"
            if method not in ("eval", "train", "to", "parameters", "zero_grad"):
                yield _named(type(thing).__module__, f"{type(thing).__qualname__}.{method}")
        elif call is name and _runs_model(thing, running):
            yield _named(frame.f_globals["__name__"], name.id) if frame.f_globals.get(name.id) is thing else ""


def _runs_model(thing: Any, running: set[Any], depth: int = 2) -> bool:
    if type(thing).__name__ in ("PjitFunction", "PmapFunction") or _is_module(thing):
        return True
    while isinstance(thing, FunctionType) and hasattr(thing, "__wrapped__"):
        thing = thing.__wrapped__
    if not isinstance(thing, FunctionType) or not places.is_users(os.path.abspath(thing.__code__.co_filename)):
        return False
    used = (thing.__globals__.get(name) for name in thing.__code__.co_names if depth)
    return thing.__code__ in running or any(_runs_model(other, running, depth - 1) for other in used)


def _is_module(thing: Any) -> bool:
    """A transform is a module too, but has no weights."""
    base = getattr(sys.modules.get("torch.nn"), "Module", None)
    return base is not None and issubclass(type(thing), base) and next(thing.parameters(), None) is not None


def _is_models(frame: FrameType) -> bool:
    if not _is_module(frame.f_locals.get("self")):
        return False
    return frame.f_code.co_name == "forward" or frame.f_code is compat.MODULE_CALL.get().__code__


def _named(module: str, name: str) -> str:
    if module == "__main__":
        module = os.path.splitext(os.path.basename(sys.modules[module].__file__ or ""))[0]
    return "" if "<locals>" in name else f"{module}:{name}"
