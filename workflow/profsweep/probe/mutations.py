"""Whether the user's source changes what a data set holds from outside, as `data.set_epoch(epoch)` does.

That may first happen in a late epoch, so no short run can be relied on to show it.
"""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator

from . import places, source
from .holdings import Holdings
from .variables import attributes

_CHANGING = {"append", "extend", "insert", "add", "update", "pop", "remove", "clear", "sort", "reverse"}
_OF_TRAINING = re.compile("epoch|backward|train|step|loader", re.IGNORECASE)


def users_files() -> list[str]:
    code = places.OwnCode()
    files = (attributes(module).get("__file__") for module in list(sys.modules.values()))
    return list(dict.fromkeys(file for file in files if isinstance(file, str) and code.name(file)))


def changed_from_outside(held: Holdings) -> str:
    """The first name that is, with its place. Empty if none is."""
    names = {name for path in held.states for name in re.findall(r"\w+", path)}
    names = (names | held.names) - held.globals
    trees = {file: source.tree(file) for file in users_files()}
    nodes = [node for tree in trees.values() for node in ast.walk(tree)]
    # Trainers call set_epoch themselves.
    called = {"set_epoch", *(one.attr for one in nodes if isinstance(one, ast.Attribute) and not _is_selfs(one))}
    recurring = _called_again_and_again(nodes)
    for file, tree in trees.items():
        for target, around in _changes(tree, ()):
            name = source.name_of(target)
            functions = [node for node in around if isinstance(node, ast.FunctionDef)]
            recurs = any(map(_recurs, around)) or any(function.name in recurring for function in functions)
            if isinstance(target, ast.Name):
                is_global = not functions or any(name in getattr(node, "names", ()) for node in functions[-1].body)
                is_change = name in held.globals and is_global and (bool(functions) or recurs)
            elif _is_selfs(target):
                is_own = any(isinstance(node, ast.ClassDef) and node.name in held.classes for node in around)
                method = functions[0].name if functions else "__"
                is_change = is_own and name in names and method in called and not method.startswith("__")
            else:
                is_change = name in names and recurs
            if is_change:
                return f"`{name}` ({places.shown(file)}:{target.lineno})"
    return ""


def _changes(node: ast.AST, around: tuple[ast.AST, ...]) -> Iterator[tuple[ast.expr, tuple[ast.AST, ...]]]:
    """Each variable or attribute that is set or changed in place, with the nodes that it stands in."""
    target = node if isinstance(getattr(node, "ctx", None), ast.Store) else None
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        if node.func.attr in _CHANGING:
            target = node.func.value
        elif node.func.attr == "shuffle" and node.args:
            target = node.args[0]
    if isinstance(node, ast.Call) and source.name_of(node.func) == "setattr" and len(node.args) > 1:
        name = str(getattr(node.args[1], "value", ""))
        target = ast.copy_location(ast.Attribute(node.args[0], name, ast.Store()), node)
    while isinstance(target, ast.Subscript):
        target = target.value
    if isinstance(target, (ast.Name, ast.Attribute)):
        yield target, around
    if not isinstance(node, ast.comprehension):  # its variables are its own
        for child in ast.iter_child_nodes(node):
            yield from _changes(child, (*around, node))


def _is_selfs(node: ast.expr) -> bool:
    return isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "self"


def _recurs(node: ast.AST) -> bool:
    """A loop that trains or counts epochs, or a function that has to do with epochs or is a trainer's callback."""
    if isinstance(node, ast.FunctionDef):
        words = " ".join([node.name, *(one.arg for one in node.args.args)])
        return "epoch" in words.lower() or node.name.startswith("on_")
    is_loop = isinstance(node, (ast.For, ast.While))
    return is_loop and bool(_OF_TRAINING.search(" ".join(map(source.name_of, ast.walk(node)))))


def _called_again_and_again(nodes: list[ast.AST]) -> set[str]:
    """The names of the functions that are called from such places, or from each other."""
    found: set[str] = set()
    pending = list(filter(_recurs, nodes))
    while pending:
        calls = (inner for node in pending for inner in ast.walk(node) if isinstance(inner, ast.Call))
        new = {source.name_of(call.func) for call in calls} - found - {"__init__"}
        found |= new
        pending = [node for node in nodes if isinstance(node, ast.FunctionDef) and node.name in new]
    return found
