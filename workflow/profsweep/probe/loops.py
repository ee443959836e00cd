"""Reads the user's loops that are taking an item from an iterator at this moment."""

from __future__ import annotations

import ast
import linecache
from functools import lru_cache

from . import places

_LIMITS = ("islice", "zip", "range", "takewhile")


def runs_to_its_end() -> bool:
    """Whether there is such a `for` loop, and nothing in its text could end it before the iterator does."""
    verdicts = [_judge(frame.f_code.co_filename, frame.f_lineno) for frame in places.users_frames()]
    return True in verdicts and False not in verdicts


@lru_cache(maxsize=None)
def _judge(file: str, line: int) -> bool | None:
    """None where no loop takes its next item at that line."""
    for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):
        if isinstance(node, ast.For) and node.lineno <= line <= (node.iter.end_lineno or 0):
            leaves_early = any(isinstance(inner, (ast.Break, ast.Return)) for inner in ast.walk(node))
            return not (leaves_early or _is_limited(node.iter))
        if isinstance(node, (ast.ListComp, ast.GeneratorExp)) and node.lineno <= line <= (node.end_lineno or 0):
            return not any(_is_limited(part.iter) for part in node.generators)
    return None


def _is_limited(items: ast.expr) -> bool:
    return any(getattr(node, "id", getattr(node, "attr", "")) in _LIMITS for node in ast.walk(items))
