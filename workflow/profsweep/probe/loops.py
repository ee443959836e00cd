"""Reads the text of the user's loops that are running at this moment."""

from __future__ import annotations

import ast
import math
import re
from types import FrameType
from typing import Any

from . import expressions, places, variables
from .source import loops_around, name_of, tree

_LIMITS = ("islice", "zip", "range", "takewhile")
_WHILE_BELOW, _ONCE_ABOVE = (ast.Lt, ast.LtE), (ast.Gt, ast.GtE, ast.Eq)
_PAUSE = re.compile(r"eval|valid|(^|_)(val|test)($|_)|^save(?!_?(image|fig|txt))|checkpoint|ckpt", re.IGNORECASE)


def periodic_pauses() -> list[dict[str, Any]]:
    """Each `if` in them that goes by a remainder or the time, and calls what sounds like a validation or a save."""
    found = []
    for frame in places.users_frames():
        file, line = places.of(frame)
        outermost = loops_around(frame.f_code.co_filename, line)[:1]
        for node in (node for loop in outermost for node in ast.walk(loop) if isinstance(node, ast.If)):
            calls = (inner for part in node.body for inner in ast.walk(part) if isinstance(inner, ast.Call))
            if _is_periodic(node.test) and any(_PAUSE.search(name_of(call.func)) for call in calls):
                found.append({"file": file, "first": node.lineno, "last": node.body[-1].end_lineno})
    return found


def limits() -> list[tuple[str, str]]:
    """What may first change the running loops' course at a late step or epoch: the form of each, and its place.

    Those are the `if`s that leave a loop or compare its counter, and what cuts a loop's items short.
    """
    found = []
    for frame in places.users_frames():
        file, line = places.of(frame)
        around = loops_around(frame.f_code.co_filename, line)
        counters = {name_of(node) for loop in around if isinstance(loop, ast.For) for node in ast.walk(loop.target)}
        parts: list[ast.expr] = [loop.iter for loop in around if isinstance(loop, ast.For) and _is_shortened(loop.iter)]
        for node in (node for loop in around[:1] for node in ast.walk(loop) if isinstance(node, ast.If)):
            leaves = any(isinstance(inner, (ast.Break, ast.Continue, ast.Return)) for inner in ast.walk(node))
            compared = (one.left for one in ast.walk(node.test) if isinstance(one, ast.Compare))
            if leaves or any(isinstance(one, ast.Name) and one.id in counters for one in compared):
                parts.append(node.test)
        found += [(re.sub(r"id='\w+'", "", ast.dump(part)), f"{file}:{part.lineno}") for part in parts]
    return found


def _is_shortened(items: ast.expr) -> bool:
    return any(
        isinstance(node, ast.Slice) or name_of(node) in ("islice", "takewhile", "zip") for node in ast.walk(items)
    )


def runs_to_its_end() -> bool:
    """Whether a `for` loop is taking its next item, and nothing in its text could end it before its iterator does."""
    verdicts = [_judge(frame.f_code.co_filename, frame.f_lineno) for frame in places.users_frames()]
    return True in verdicts and False not in verdicts


def progress() -> tuple[int, int] | None:
    """The turns that the outermost loop has made, and those that it will make in all, if its `range` says so."""
    for frame, loop in _running()[:1]:
        if isinstance(loop, ast.For) and not _may_leave_early(loop):
            return _progress_of(loop, frame)
    return None


def counters() -> dict[int, tuple[float, float]]:
    """Each whole number whose rise ends the outermost loop, as in `while step < steps`: its value, and its limit."""
    found: dict[int, tuple[float, float]] = {}
    for frame, loop in _running()[:1]:
        ways_out = set(_ways_out(loop))
        tests: list[tuple[ast.expr, tuple[type, ...]]] = (
            [(loop.test, _WHILE_BELOW)] if isinstance(loop, ast.While) else []
        )
        tests += [
            (node.test, _ONCE_ABOVE) for node in ast.walk(loop) if isinstance(node, ast.If) and ways_out & {*node.body}
        ]
        comparisons = [(one, kinds) for test, kinds in tests for one in _alternatives(test, kinds is _WHILE_BELOW)]
        for place, (one, kinds) in enumerate(comparisons):
            if isinstance(one, ast.Compare) and len(one.ops) == 1 and isinstance(one.ops[0], kinds):
                values = expressions.numbers([one.left, *one.comparators], frame) or [None, None]
                if type(values[0]) is int and type(values[1]) in (int, float) and math.isfinite(values[1]):
                    found[place] = values[0], values[1]
    return found


def _alternatives(test: ast.expr, must_all_hold: bool) -> list[ast.expr]:
    """The parts of a test that can end the loop by themselves."""
    joint = ast.And if must_all_hold else ast.Or
    return test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, joint) else [test]


def nested_progress() -> list[tuple[int, int]]:
    """As `progress`, of the outermost loop, of the two outermost taken as one, and so on. Any may yet be left early."""
    found = [(0, 1)]
    for frame, loop in _running():
        own = _progress_of(loop, frame) if isinstance(loop, ast.For) else None
        if own is None:
            break
        found.append((found[-1][0] * own[1] + own[0], found[-1][1] * own[1]))
    return found[1:]


def _running() -> list[tuple[FrameType, ast.For | ast.While]]:
    """The outermost first."""
    frames = places.users_frames()[::-1]
    return [(frame, loop) for frame in frames for loop in loops_around(frame.f_code.co_filename, frame.f_lineno)]


def _progress_of(loop: ast.For, frame: FrameType) -> tuple[int, int] | None:
    items = loop.iter
    if isinstance(items, ast.Call) and name_of(items.func) == "tqdm" and items.args:
        items = items.args[0]
    if not (isinstance(items, ast.Call) and name_of(items.func) in ("range", "trange")):
        return None
    try:
        turns = range(*expressions.numbers(items.args, frame))
        return turns.index(variables.of_frame(frame)[name_of(loop.target)]), len(turns)
    except (ArithmeticError, KeyError, TypeError, ValueError):  # its variables have changed since it began
        return None


def _may_leave_early(loop: ast.For) -> bool:
    return bool(_ways_out(loop))


def _ways_out(loop: ast.For | ast.While) -> list[ast.AST]:
    within = [node for node in ast.walk(loop) if node is not loop and isinstance(node, (ast.For, ast.While))]
    of_inner_loops = {node for inner in within for statement in inner.body for node in ast.walk(statement)}
    return [
        node
        for node in ast.walk(loop)
        if isinstance(node, ast.Return) or (isinstance(node, ast.Break) and node not in of_inner_loops)
    ]


def _judge(file: str, line: int) -> bool | None:
    """None where no loop takes its next item at that line."""
    for node in ast.walk(tree(file)):
        if isinstance(node, ast.For) and node.lineno <= line <= (node.iter.end_lineno or 0):
            return not (_may_leave_early(node) or _is_limited(node.iter))
        if isinstance(node, (ast.ListComp, ast.GeneratorExp)) and node.lineno <= line <= (node.end_lineno or 0):
            return not any(_is_limited(part.iter) for part in node.generators)
    return None


def _is_limited(items: ast.expr) -> bool:
    return any(name_of(node) in _LIMITS for node in ast.walk(items))


def _is_periodic(condition: ast.expr) -> bool:
    return any(isinstance(node, ast.Mod) or "time" in name_of(node) for node in ast.walk(condition))
