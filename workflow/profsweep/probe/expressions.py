"""Works out a number in the user's code again, such as `args.epochs + 1`, without running any of that code.

A property may take a lock that the training holds, or count its calls. So its value stays unknown.
"""

from __future__ import annotations

import ast
import inspect
import operator
from collections import namedtuple
from collections.abc import Mapping
from numbers import Real
from types import FrameType, MemberDescriptorType
from typing import Any

from . import process, variables

_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
# The descriptors of a slot, and of a named tuple's field.
_FIELDS = (MemberDescriptorType, type(vars(namedtuple("Row", "field"))["field"]))
# Like a mapping such as Hydra's, the configs of these libraries only look a name up.
_OF_CONFIGS = ("absl", "ml_collections", "wandb")
_MISSING = object()


def numbers(expressions: list[ast.expr], frame: FrameType) -> list[Any]:
    """Empty unless all can be worked out."""
    names = {**frame.f_globals, **variables.of_frame(frame)}
    try:
        return [_number(one, names) for one in expressions]
    except Exception as error:  # a variable may not be set yet, and a config raises errors of its own
        process.raise_if_programs_own(error)
        return []


def _number(node: ast.expr, names: dict[str, Any]) -> Any:
    value = _value(node, names)
    if not issubclass(type(value), Real):  # a tensor would wait for its device
        raise TypeError("no plain number")
    return value


def _value(node: ast.expr, names: dict[str, Any]) -> Any:
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Name):
        return names[node.id]
    if isinstance(node, ast.Attribute):
        return _attribute(_value(node.value, names), node.attr)
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](_number(node.left, names), _number(node.right, names))
    raise TypeError("no arithmetic")


def _attribute(owner: Any, name: str) -> Any:
    found = inspect.getattr_static(owner, name, _MISSING)
    is_config = issubclass(type(owner), Mapping) or type(owner).__module__.partition(".")[0] in _OF_CONFIGS
    if (is_config and found is _MISSING) or type(found) in _FIELDS:
        return getattr(owner, name)
    return found  # a property itself is no number, and has none of the attributes that its value has
