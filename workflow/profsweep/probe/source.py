"""The user's source files as trees."""

from __future__ import annotations

import ast
import linecache
from functools import lru_cache


def text_of(file: str) -> str:
    return "".join(linecache.getlines(file))


@lru_cache(maxsize=None)
def tree(file: str) -> ast.AST:
    return ast.parse(text_of(file))


def spans(node: ast.AST, line: int) -> bool:
    return bool(getattr(node, "lineno", line + 1) <= line <= (getattr(node, "end_lineno", 0) or 0))


def loops_around(file: str, line: int) -> list[ast.For | ast.While]:
    """The outermost first."""
    return [node for node in ast.walk(tree(file)) if isinstance(node, (ast.For, ast.While)) and spans(node, line)]


def function_at(file: str, line: int) -> str:
    around = [node.name for node in ast.walk(tree(file)) if isinstance(node, ast.FunctionDef) and spans(node, line)]
    return around[-1] if around else "<module>"


def name_of(node: ast.AST) -> str:
    """Of a variable or an attribute. Empty for anything else."""
    return str(getattr(node, "id", getattr(node, "attr", "")))
