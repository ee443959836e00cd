"""The variables of the user's code, and the statement that fills each."""

from __future__ import annotations

import ast
import gc
import sys
from collections import Counter
from collections.abc import Iterator
from types import FrameType, GeneratorType
from typing import Any, NamedTuple

from . import places, source

_IS_FUNCTION = 1  # inspect.CO_OPTIMIZED, without the cost of importing that
_MOST_OF_A_CLASS = 16
_ADDING = ("append", "appendleft", "extend", "insert", "add", "update", "setdefault", "put")


class Variable(NamedTuple):
    file: str
    function: str
    """Empty for a global or an attribute, which any function of the file may change."""
    name: str
    owner: int = 0
    """The id of the object whose attribute it is."""

    def filled_at(self) -> places.Spot | None:
        """The first statement that adds to it, or else the first that sets it."""
        found = []
        for node in ast.walk(source.tree(self.file)):
            if isinstance(node, ast.stmt) and (adds := _adds_to(node, self.name)) is not None:
                function = source.function_at(self.file, node.lineno)
                if self.function in ("", function):
                    found.append((not adds, node.lineno, function))
        return places.spot(self.file, *min(found)[1:]) if found else None


def of_frame(frame: FrameType) -> dict[str, Any]:
    """A copy. Before Python 3.13, reading a function's variables leaves a snapshot that would keep them alive."""
    code = frame.f_code
    if not code.co_flags & _IS_FUNCTION or sys.version_info >= (3, 13):
        return dict(frame.f_locals)
    if "locals" in code.co_names or frame.f_trace:  # then the snapshot is in use
        return {}
    snapshot = frame.f_locals
    names = (*code.co_varnames, *code.co_cellvars, *code.co_freevars)
    return {name: snapshot.pop(name) for name in names if name in snapshot}


def of_user(code: places.OwnCode) -> Iterator[tuple[Variable, Any]]:
    """Those of running functions and generators, the globals, and the attributes of objects of the user's classes."""
    files = {}
    for name, module in list(sys.modules.items()):
        own = attributes(module)
        if isinstance(file := own.get("__file__"), str) and code.name(file):
            files[name] = file
            yield from ((Variable(file, "", key), value) for key, value in own.items() if not key.startswith("__"))
    objects = gc.get_objects()
    suspended = [one.gi_frame for one in objects if type(one) is GeneratorType and not one.gi_running]
    for frame in (*places.frames(), *filter(None, suspended)):
        file, function = frame.f_code.co_filename, frame.f_code.co_name
        if code.name(file) and function != "<module>":
            yield from ((Variable(file, function, key), value) for key, value in of_frame(frame).items())

    modules = {kind: type.__getattribute__(kind, "__dict__").get("__module__") for kind in set(map(type, objects))}
    classes = {kind: files[name] for kind, name in modules.items() if isinstance(name, str) and name in files}
    seen: Counter[type] = Counter()
    for one in [one for one in objects if type(one) in classes]:
        seen[type(one)] += 1
        if seen[type(one)] <= _MOST_OF_A_CLASS:
            file = classes[type(one)]
            yield from ((Variable(file, "", key, id(one)), value) for key, value in attributes(one).items())


def attributes(thing: Any) -> dict[str, Any]:
    """Without waking a lazy object."""
    try:
        return dict(object.__getattribute__(thing, "__dict__"))
    except (AttributeError, TypeError):
        return {}


def _adds_to(statement: ast.stmt, name: str) -> bool | None:
    """False if it only sets that variable, and None if it leaves it alone."""
    if isinstance(statement, ast.Expr) and isinstance(call := statement.value, ast.Call):
        adds = isinstance(call.func, ast.Attribute) and call.func.attr in _ADDING and _root(call.func.value) == name
        return adds or None
    if isinstance(statement, ast.AugAssign):
        return _root(statement.target) == name or None
    if not isinstance(statement, (ast.Assign, ast.AnnAssign)) or statement.value is None:
        return None
    whole = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    targets = [part for target in whole for part in getattr(target, "elts", [target]) if _root(part) == name]
    if not targets:
        return None
    is_used = any(ast.dump(targets[0]).replace("Store", "Load") == ast.dump(node) for node in ast.walk(statement.value))
    return is_used or isinstance(targets[0], ast.Subscript)


def _root(node: ast.expr) -> str:
    """`history` in `self.history["loss"]` and in `history.setdefault("loss", [])`."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return _root(node.func.value)
    return _root(node.value) if isinstance(node, ast.Subscript) else source.name_of(node)
