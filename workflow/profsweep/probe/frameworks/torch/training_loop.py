"""The statement of the user's code that trains the models, and what the models are called there."""

from __future__ import annotations

import ast
import sys
from types import FrameType, ModuleType
from typing import Any

from ... import places, source, variables


def find(models: list[Any]) -> tuple[places.Place, list[str]]:
    """The outermost running loop that has the models and does not make them. Failing that, a call given them."""
    choices = []
    for depth, frame in enumerate(places.users_frames()[::-1]):
        names = [_name(frame, model) for model in models]
        file, line = places.of(frame)
        tree = source.tree(frame.f_code.co_filename)
        within = [node for node in ast.walk(tree) if isinstance(node, ast.stmt) and node.lineno <= line]
        within = [
            node for node in within if frame.f_code.co_firstlineno <= node.lineno and line <= (node.end_lineno or 0)
        ]
        held = {name.partition(".")[0] for name in names if name}
        loops = [node for node in within if isinstance(node, (ast.For, ast.While)) and not held & _assigned(node)]
        line = next((node.lineno for node in (*loops, *within[::-1])), line)
        rank = ("" in names, not loops, any("." in name for name in names), depth)
        choices.append((rank, (file, line), names))
    return min(choices)[1:] if choices else (places.NOWHERE, [""] * len(models))


def _name(frame: FrameType, model: Any) -> str:
    own, found = variables.of_frame(frame), []
    for variable, held in {**frame.f_globals, **own}.items():
        if held is model:
            found.append(variable)
        elif not issubclass(type(held), (type, ModuleType)) and type(held).__dictoffset__:
            inner = dict(object.__getattribute__(held, "__dict__"))
            if issubclass(type(held), sys.modules["torch"].nn.Module):
                inner.update(held.named_children())
            found += [f"{variable}.{name}" for name, part in inner.items() if part is model]
    return min(found, key=lambda text: text.count("."), default="")


def _assigned(loop: ast.stmt) -> set[str]:
    return {node.id for node in ast.walk(loop) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
