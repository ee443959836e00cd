"""Running code right after the program imports a module, and wrapping what the module defines."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def after_import(name: str, callback: Callable[[ModuleType], None]) -> None:
    if name in sys.modules:
        callback(sys.modules[name])
        return
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    _finder.waiting.setdefault(name, []).append(callback)


def loaded(place: str) -> Any:
    """`module:name`, or None. The module is not imported for this."""
    module, _, name = place.partition(":")
    return getattr(sys.modules.get(module), name, None)


def around(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Make `owner.name(...)` call `wrapper(original, ...)`. A name that this version lacks is left alone."""
    original = getattr(owner, name, None)
    if original is None:
        return

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, wrapped)


def before(owner: Any, name: str, callback: Callable[[Any], object]) -> None:
    """Call `callback(self)` ahead of a method."""

    def call(original: Any, self: Any, /, *args: Any, **kwargs: Any) -> Any:
        callback(self)
        return original(self, *args, **kwargs)

    around(owner, name, call)


def with_room(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A wrapper for a framework's long training call, below which the stack is deep.

    Since 3.11 Python keeps its frames in blocks of 16 KiB, and maps and unmaps one at each call across a block's edge.
    The probe's frames move that edge, which has cost a model 400 such calls in every step. This function's frame is so
    large that it gets a block of 1 MiB, half of which is left for the calls below it.
    """
    return original(*args, **kwargs)


with_room.__code__ = with_room.__code__.replace(co_stacksize=1 << 16)


class Stand:
    """Stands for a built-in function. A plain function would become a method where a class holds it."""

    def __init__(self, original: Any, wrapper: Callable[..., Any]) -> None:
        self.__wrapped__, self._wrapper = original, wrapper
        for abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            if original in abilities:
                abilities.add(self)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._wrapper(self.__wrapped__, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (_Module(self.__wrapped__.__module__.lstrip("_")), self.__wrapped__.__name__)


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return __import__, (self._name,)


class _Finder:
    def __init__(self) -> None:
        self.waiting: dict[str, list[Callable[[ModuleType], None]]] = {}
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        # Another import hook may ask every finder in turn, this one included.
        if name not in self.waiting or name in self._searching:
            return None
        self._searching.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._searching.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader, name)  # type: ignore[assignment]
        return spec


class _Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, loader: Any, name: str) -> None:
        self._loader, self._name = loader, name

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for callback in _finder.waiting.pop(self._name, ()):
            callback(sys.modules.get(self._name, module))


_finder = _Finder()
