"""The variables of the user's code, and the statement that fills each."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator
from itertools import chain
from types import FrameType, GeneratorType
from typing import Any, NamedTuple

from . import heap, places, source

_IS_FUNCTION = 1  # inspect.CO_OPTIMIZED, without the cost of importing that
_USING_SNAPSHOT, _READS_SNAPSHOT = {"locals", "vars"}, re.compile(r"\b(locals|vars)\(\s*\)")
_OUR_REFERENCES = 3  # the frame's, a variable's and an argument's
_MOST_OF_A_CLASS = 16
_ADDING = ("append", "appendleft", "extend", "insert", "add", "update", "setdefault", "put")


class Variable(NamedTuple):
    file: str
    function: str
    """Empty for a global or an attribute, which any function of the file may change."""
    name: str
    owner: int = 0
    owners_class: str = ""
    """The id and the class of the object whose attribute it is."""

    @property
    def full_name(self) -> str:
        return f"{self.owners_class}.{self.name}" if self.owners_class else self.name

    def filled_at(self) -> places.Spot | None:
        """The first statement that adds to it, or else the first that sets it. Other classes come last."""
        nodes, found = list(ast.walk(source.tree(self.file))), []
        classes = [node for node in nodes if isinstance(node, ast.ClassDef)] if self.owners_class else []
        for node in nodes:
            if isinstance(node, ast.stmt) and (adds := _adds_to(node, self.name)) is not None:
                function = source.function_at(self.file, node.lineno)
                around = {one.name for one in classes if source.spans(one, node.lineno)}
                if self.function in ("", function):
                    found.append((bool(around) and self.owners_class not in around, not adds, node.lineno, function))
        return places.spot(self.file, *min(found)[2:]) if found else None


def of_frame(frame: FrameType) -> dict[str, Any]:
    """A copy. Before Python 3.13, reading a function's variables leaves a snapshot that would keep them alive."""
    code = frame.f_code
    if not code.co_flags & _IS_FUNCTION or sys.version_info >= (3, 13):
        return dict(frame.f_locals)
    # The program may be using that snapshot, which reading would change.
    uses_snapshot = _USING_SNAPSHOT & set(code.co_names) and _READS_SNAPSHOT.search(source.text_of(code.co_filename))
    if uses_snapshot or frame.f_trace:
        return {}
    snapshot = frame.f_locals
    if sys.getrefcount(snapshot) > _OUR_REFERENCES:
        return dict(snapshot)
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
    for frame in _frames(code):
        file, function = frame.f_code.co_filename, frame.f_code.co_name
        yield from ((Variable(file, function, key), value) for key, value in of_frame(frame).items())
    for file, one in _objects(files):
        owner = id(one), type(one).__name__
        yield from ((Variable(file, "", key, *owner), value) for key, value in attributes(one).items())


def _frames(code: places.OwnCode) -> list[FrameType]:
    """A frame of ours in a variable would be a cycle, and keep the program's objects alive until a collection."""
    suspended = (one.gi_frame for one in heap.objects(lambda kind: kind is GeneratorType) if not one.gi_running)

    def is_own(frame: Any) -> bool:
        return bool(frame and frame.f_code.co_name != "<module>" and code.name(frame.f_code.co_filename))

    return list(filter(is_own, chain(places.frames(), suspended)))


def _objects(files: dict[str, str]) -> list[tuple[str, Any]]:
    """Some of each class that these modules define, with its file."""

    def file_of(kind: type) -> str:
        module = type.__getattribute__(kind, "__dict__").get("__module__")
        return files.get(module, "") if type(module) is str else ""

    found: dict[int, list[Any]] = {}
    for one in heap.objects(lambda kind: bool(file_of(kind))):
        found.setdefault(id(type(one)), []).append(one)
    return [(file_of(type(one)), one) for every in found.values() for one in every[:_MOST_OF_A_CLASS]]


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
