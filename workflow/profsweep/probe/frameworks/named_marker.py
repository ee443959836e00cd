"""`steps.marker: module:function`: each call of that function is a step."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from types import FrameType, MethodType
from typing import Any

from .. import cycle, protocol
from ..imports import after_import
from ..parts import Probe


def attach(probe: Probe) -> None:
    marker = probe.job.steps.marker
    module, _, name = marker.partition(":")
    module = module[: -len(".py")].replace("/", ".") if module.endswith(".py") else module
    if (module, name) == ("profsweep", "step"):
        return
    steps = _Steps(probe)

    def mark(imported: Any) -> None:
        if not _wrap(vars(imported), name, steps):
            probe.link.warn(protocol.notice("no_such_marker", marker=marker, module=module, name=name))

    if module != "__main__":
        after_import(module, steps.feature.guarded(mark))
    _ScriptWatcher(module, name, steps).start()


def outside_marker(compile_function: Any, marked: Marked, /, *args: Any, **kwargs: Any) -> Any:
    """Inside a compiled function, the marker would run only once."""
    return Marked(compile_function(marked.__wrapped__, *args, **kwargs), marked.steps)


class _Steps:
    def __init__(self, probe: Probe) -> None:
        self._events, self.feature = probe.events, probe.hooks.feature("marker")
        self.called = self._inside = False

    def call(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if self._inside:
            return function(*args, **kwargs)
        self.called = self._inside = True
        try:
            self._events.begin(by_marker=True)
            result = function(*args, **kwargs)
        finally:
            self._inside = False
        self._events.update(cycle.MARKER, "marker")
        return result


class Marked:
    """Stands for a function, a method or a compiled function, with all its attributes."""

    __wrapped__: Any

    def __init__(self, function: Any, steps: _Steps) -> None:
        functools.update_wrapper(self, function, updated=())
        self.steps = steps

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.steps.call(self.__wrapped__, args, kwargs)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        bind = getattr(type(self.__wrapped__), "__get__", None)
        bound = bind(self.__wrapped__, instance, owner) if bind else self.__wrapped__
        if isinstance(bound, MethodType) and bound.__func__ is self.__wrapped__:
            return MethodType(self, bound.__self__)
        return self if bound is self.__wrapped__ else Marked(bound, self.steps)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __reduce__(self) -> str:
        return str(self.__qualname__)


def _wrap(namespace: dict[str, Any], name: str, steps: _Steps) -> bool:
    first, *rest = name.split(".")
    owner, target = None, namespace.get(first)
    for part in rest:
        owner, target = target, getattr(target, part, None)
    if not callable(target):
        return False
    if isinstance(owner, type):  # as it is stored, so that a static or class method stays one
        target = next((vars(kind)[rest[-1]] for kind in owner.__mro__ if rest[-1] in vars(kind)), target)
    if not isinstance(target, Marked):
        if rest:
            setattr(owner, rest[-1], Marked(target, steps))
        else:
            namespace[first] = Marked(target, steps)
    return True


class _ScriptWatcher:
    """A script is run and not imported, so its function is looked for after each of its top-level lines."""

    def __init__(self, module: str, name: str, steps: _Steps) -> None:
        self._module, self._name, self._steps = module, name, steps

    def start(self) -> None:
        if sys.gettrace() is None:
            sys.settrace(self._on_call)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        if self._steps.called:
            sys.settrace(None)
        elif frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") in ("__main__", "__mp_main__"):
            if self._is_named(frame.f_globals):
                return self._on_line
            if frame.f_code.co_filename != "<string>":  # multiprocessing runs the script after its own one-liner
                sys.settrace(None)
        return None

    def _is_named(self, script: dict[str, Any]) -> bool:
        path = os.path.splitext(os.path.abspath(script.get("__file__") or ""))[0]
        return self._module == "__main__" or path.endswith(os.sep + self._module.replace(".", os.sep))

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        if self._steps.called:
            return None
        # Also once it is found: a later line may rebind the name, as `step = tf.function(step)` does.
        self._steps.feature.attempt(_wrap, frame.f_globals, self._name, self._steps)
        return self._on_line
