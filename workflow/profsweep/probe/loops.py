"""Reads the text of the user's loops that are running at this moment."""

from __future__ import annotations

import ast
import linecache
import re
from functools import lru_cache
from typing import Any

from . import places

_LIMITS = ("islice", "zip", "range", "takewhile")
_PAUSE = re.compile(r"eval|valid|(^|_)(val|test)($|_)|^save(?!_?(image|fig|txt))|checkpoint|ckpt", re.IGNORECASE)


def periodic_pauses() -> list[dict[str, Any]]:
    """Each `if` in them that goes by a remainder or the time, and calls what sounds like a validation or a save."""
    found = []
    for frame in places.users_frames():
        file, line = places.of(frame)
        loops = [node for node in ast.walk(_tree(frame.f_code.co_filename)) if isinstance(node, (ast.For, ast.While))]
        outermost = [loop for loop in loops if loop.lineno <= line <= (loop.end_lineno or 0)][:1]
        for node in (node for loop in outermost for node in ast.walk(loop) if isinstance(node, ast.If)):
            calls = (inner for part in node.body for inner in ast.walk(part) if isinstance(inner, ast.Call))
            if _is_periodic(node.test) and any(_PAUSE.search(_name(call.func)) for call in calls):
                found.append({"file": file, "first": node.lineno, "last": node.body[-1].end_lineno})
    return found


def runs_to_its_end() -> bool:
    """Whether a `for` loop is taking its next item, and nothing in its text could end it before its iterator does."""
    verdicts = [_judge(frame.f_code.co_filename, frame.f_lineno) for frame in places.users_frames()]
    return True in verdicts and False not in verdicts


@lru_cache(maxsize=None)
def _tree(file: str) -> ast.AST:
    return ast.parse("".join(linecache.getlines(file)))


def _judge(file: str, line: int) -> bool | None:
    """None where no loop takes its next item at that line."""
    for node in ast.walk(_tree(file)):
        if isinstance(node, ast.For) and node.lineno <= line <= (node.iter.end_lineno or 0):
            leaves_early = any(isinstance(inner, (ast.Break, ast.Return)) for inner in ast.walk(node))
            return not (leaves_early or _is_limited(node.iter))
        if isinstance(node, (ast.ListComp, ast.GeneratorExp)) and node.lineno <= line <= (node.end_lineno or 0):
            return not any(_is_limited(part.iter) for part in node.generators)
    return None


def _is_limited(items: ast.expr) -> bool:
    return any(_name(node) in _LIMITS for node in ast.walk(items))


def _is_periodic(condition: ast.expr) -> bool:
    return any(isinstance(node, ast.Mod) or "time" in _name(node) for node in ast.walk(condition))


def _name(node: ast.AST) -> str:
    """Of a variable or an attribute. Empty for anything else."""
    return str(getattr(node, "id", getattr(node, "attr", "")))
