"""What an object holds, as far as a copy of it in a worker would behave otherwise than the object itself."""

from __future__ import annotations

import dis
import io
import sys
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from . import places
from .variables import attributes

_DEEPEST, _MOST_PARTS, _FEW = 6, 5000, 16
_MOST_ITEMS, _MOST_BYTES = 1 << 20, 1 << 20
_PLAIN = (bool, int, float, str, bytes, type(None))
_CONTAINERS = (list, tuple, set, dict, deque)


class Holdings:
    """Each part is known by its path from the object, such as `transform.rng`."""

    def __init__(self, root: Any, is_followed: Any = (), version_of: Callable[[Any], object] = id) -> None:
        """`is_followed` is a class whose state counts, as does that of the user's own. Other libraries' objects keep
        harmless caches, so of them only generators, files and what the user's code names count.
        `version_of` counts a tensor's changes.
        """
        self._version_of = version_of
        self.states: dict[str, object] = {}
        self.generators: dict[str, object] = {}
        self.files: list[str] = []
        self.classes: dict[str, type] = {}
        """The user's own, by name."""
        self.names: set[str] = set()
        """Those that the user's methods and functions mention."""
        self.globals: set[str] = set()
        """The variables among them."""
        self._code, self._seen, self._is_followed = places.OwnCode(), set(_shared_generators()), is_followed
        pending = deque([("", root, 0, True)])
        while pending and len(self._seen) < _MOST_PARTS:
            path, part, depth, counts = pending.popleft()
            if isinstance(part, _PLAIN) or id(part) not in self._seen:
                self._seen.add(id(part))
                inner = list(self._note(path, part, counts)) if depth < _DEEPEST else []
                pending.extend((name, one, depth + 1, own) for name, one, own in inner)

    def _note(self, path: str, part: Any, counts: bool) -> Iterator[tuple[str, Any, bool]]:
        """Gives the parts within it."""
        kind = type(part)
        if (state := _generators_state(part)) is not None:
            self.generators[path] = state
        elif issubclass(kind, io.IOBase):
            self.files += [path] if not part.closed and part.readable() and part.seekable() else []
        elif issubclass(kind, _PLAIN) or _is_array(part) or hasattr(kind, "cache_info"):
            self.states.update({path: _state_of(part, self._version_of)} if counts else {})
        elif issubclass(kind, _CONTAINERS):
            self.states.update({path: _state_of(part, self._version_of)} if counts else {})
            items = part.values() if isinstance(part, dict) else part
            yield from ((f"{path}[{place}]", one, counts) for place, one in enumerate(islice(items, _FEW)))
        elif kind in (FunctionType, MethodType, BuiltinMethodType):
            if not isinstance(owner := getattr(part, "__self__", None), (type(None), ModuleType)):
                yield path, owner, counts
            yield from self._used_by(getattr(part, "__func__", part))
        elif not issubclass(kind, (type, ModuleType)):
            own = [base for base in kind.__mro__ if self._is_own(base)]
            self.classes.update({base.__name__: base for base in own})
            held = {name: one for base in own[::-1] for name, one in vars(base).items() if name not in _NOT_LOADING}
            counts = bool(own) or issubclass(kind, self._is_followed)
            for name, one in {**held, **attributes(part)}.items():
                yield f"{path}.{name}".lstrip("."), one, counts or name in self.names

    def _used_by(self, function: Any) -> Iterator[tuple[str, Any, bool]]:
        code = getattr(function, "__code__", None)
        if code is None or not self._code.name(code.co_filename):
            return
        every = list(_with_inner(code))
        self.names.update(name for one in every for name in one.co_names)
        loaded = {step.argval for one in every for step in dis.get_instructions(one) if step.opname == "LOAD_GLOBAL"}
        for name in sorted(loaded & function.__globals__.keys()):
            self.globals.add(name)
            yield name, function.__globals__[name], True
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            if name != "__class__":
                yield name, _content(cell), True

    def _is_own(self, kind: type) -> bool:
        file = attributes(sys.modules.get(vars(kind).get("__module__", ""))).get("__file__")
        return isinstance(file, str) and bool(self._code.name(file))


_NOT_LOADING = {"__init__", "__post_init__", "__module__", "__doc__", "__dict__", "__weakref__", "__annotations__"}


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _with_inner(inner)


def _content(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _shared_generators() -> Iterator[int]:
    """PyTorch seeds these anew in each worker."""
    for module, function in (("random", "random"), ("numpy.random", "rand")):
        yield id(getattr(getattr(sys.modules.get(module), function, None), "__self__", None))
    yield id(getattr(sys.modules.get("torch"), "default_generator", None))


def _generators_state(part: Any) -> object:
    for module, name, state in (
        ("random", "SystemRandom", lambda: None),
        ("random", "Random", lambda: part.getstate()),
        ("numpy.random", "Generator", lambda: repr(part.bit_generator.state)),
        ("numpy.random", "RandomState", lambda: (part.get_state()[1].tobytes(), part.get_state()[2])),
        ("torch", "Generator", lambda: part.get_state().numpy().tobytes()),
    ):
        if issubclass(type(part), getattr(sys.modules.get(module), name, ())):
            return state()
    return None


def _is_array(part: Any) -> bool:
    kinds = (("numpy", "ndarray"), ("torch", "Tensor"))
    return any(issubclass(type(part), getattr(sys.modules.get(module), name, ())) for module, name in kinds)


def _state_of(part: Any, version_of: Callable[[Any], object]) -> object:
    """Something that differs once it has changed."""
    if isinstance(part, _PLAIN):
        return part if part is None else repr(part)[:200]
    if isinstance(part, _CONTAINERS):
        return len(part), hash(tuple(map(id, islice(part.values() if isinstance(part, dict) else part, _MOST_ITEMS))))
    if hasattr(type(part), "cache_info"):
        return part.cache_info().currsize
    if hasattr(part, "is_inference"):  # a tensor, which counts its changes
        return id(part), 0 if part.is_inference() else version_of(part)
    is_read = part.nbytes <= _MOST_BYTES and not part.dtype.hasobject
    return id(part), zlib.crc32(part.tobytes()) if is_read else 0
