"""One Python file of the user's, with the changes that are planned for it. Lines are always those of the original."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import libcst as cst
import libcst.matchers as m
from libcst.metadata import MetadataWrapper, ParentNodeProvider, PositionProvider

from profsweep.tune.patch.calls import name_of

Statements = list[cst.BaseStatement]


class UnwritableError(Exception):
    """The message says why no edit can be written, as a clause."""


class SourceFile:
    def __init__(self, content: bytes) -> None:
        try:
            wrapper = MetadataWrapper(cst.parse_module(content))
        except (cst.ParserSyntaxError, ValueError) as error:
            raise UnwritableError("its file could not be parsed") from error
        self.module, self._content = wrapper.module, content
        self._places, self._parents = wrapper.resolve(PositionProvider), wrapper.resolve(ParentNodeProvider)
        self._changes: dict[cst.CSTNode, list[Callable[[Any], Any]]] = defaultdict(list)
        self._in_blocks: dict[cst.CSTNode, list[tuple[int, int, Callable[[Statements], Statements]]]] = defaultdict(
            list
        )
        self._imports: set[str] = set()
        self._quote = "'" if content.count(b"'") > content.count(b'"') - 3 * content.count(b'"""') else '"'

    # Finding

    def line_of(self, node: cst.CSTNode) -> int:
        return self._places[node].start.line

    def calls(self, line: int | None = None) -> list[cst.Call]:
        """Those that the line is part of, the outermost first."""
        found = (node for node in m.findall(self.module, m.Call()) if isinstance(node, cst.Call))
        return [node for node in found if line is None or self._spans(node, line)]

    def callee(self, call: cst.Call) -> str:
        """Its name where it is defined, so `DistributedDataParallel` for `DDP`."""
        name = name_of(call.func)
        aliases = m.findall(self.module, m.ImportAlias(asname=m.AsName(m.Name(name))))
        return next((name_of(one.name) for one in aliases if isinstance(one, cst.ImportAlias)), name)

    def statement(self, line: int) -> tuple[Sequence[cst.BaseStatement], int]:
        """The innermost that the line is part of: its block's statements, and its place among them."""
        spanning = [node for node in self._statements() if self._spans(node, line)]
        if not spanning:
            raise UnwritableError(f"line {line} has no statement")
        block: Any = self._parents[spanning[-1]]
        return block.body, next(place for place, one in enumerate(block.body) if one is spanning[-1])

    def code(self, node: cst.CSTNode) -> str:
        return self.module.code_for_node(node)

    def _statements(self) -> Iterator[cst.CSTNode]:
        for node in m.findall(self.module, m.MatchIfTrue(lambda node: isinstance(node, cst.BaseStatement))):
            if isinstance(self._parents[node], cst.Module | cst.IndentedBlock):
                yield node

    def _spans(self, node: cst.CSTNode, line: int) -> bool:
        return self._places[node].start.line <= line <= self._places[node].end.line

    # Changing

    def styled(self, code: str) -> str:
        """Our own code, with the file's quotes. The modules that it names are imported."""
        self._imports.update(re.findall(r"\b(torch|gc)\.", code))
        return code.replace('"', self._quote)

    def change(self, node: cst.CSTNode, how: Callable[[Any], Any]) -> None:
        self._changes[node].append(how)

    def replace(self, first: cst.BaseStatement, count: int, how: Callable[[Statements], Statements]) -> None:
        """So many statements of one block. With none, what `how` gives is put above the first."""
        block: Any = self._parents[first]
        place = next(place for place, one in enumerate(block.body) if one is first)
        self._in_blocks[block].append((place, count, how))

    def written(self) -> bytes:
        if not (self._changes or self._in_blocks):
            return self._content
        module = self.module.visit(_Changer(self._changes, self._in_blocks))
        for name in sorted(self._imports):
            module = _with_import(module, name)
        return module.bytes


class _Changer(cst.CSTTransformer):
    def __init__(self, changes: dict[cst.CSTNode, Any], in_blocks: dict[cst.CSTNode, Any]) -> None:
        self._changes, self._in_blocks = changes, in_blocks

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        for how in self._changes.get(original_node, ()):
            updated_node = how(updated_node)
        # From the end, so that the earlier places hold. Insertions at one place keep their order.
        in_order = sorted(self._in_blocks.get(original_node, ()), key=lambda one: one[:2])
        for place, count, how in reversed(in_order):
            body = list(updated_node.body)
            body[place : place + count] = how(body[place : place + count])
            updated_node = updated_node.with_changes(body=body)
        return updated_node


def _with_import(module: cst.Module, name: str) -> cst.Module:
    """Among the first imports, in their alphabetical order."""
    lines = [
        module.code_for_node(one.body[0]) if isinstance(one, cst.SimpleStatementLine) else "" for one in module.body
    ]
    if any(re.match(rf"import\b.*(?<![\w.]){name}(\.[\w.]+)?\s*(,|;|$)", line) for line in lines):
        return module
    imports = [place for place, line in enumerate(lines) if re.match(r"(import|from) (?!__future__)", line)]
    if not imports:
        after = [place for place, line in enumerate(lines[:2]) if re.match(r"""from __future__|[rR]?["']""", line)]
        imports, lines = [max(after, default=-1) + 1], [""] * (len(lines) + 1)
    leading = [place for number, place in enumerate(imports) if place == imports[0] + number]
    place = next((at for at in leading if not lines[at].startswith("import") or lines[at][7:] > name), leading[-1] + 1)
    body, new = list(module.body), cst.parse_statement(f"import {name}")
    if place == imports[0]:  # the empty line after the docstring stays there
        new = new.with_changes(leading_lines=body[place].leading_lines)
        body[place] = body[place].with_changes(leading_lines=[])
    return module.with_changes(body=[*body[:place], new, *body[place:]])
