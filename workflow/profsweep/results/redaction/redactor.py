"""Replaces credentials in text and in nested data, and remembers their values to find them where nothing names them."""

import dataclasses
import html
import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from profsweep.results.notices import Notice
from profsweep.results.redaction.finding import find
from profsweep.results.redaction.judging import is_credential, is_distinctive, looks_random, suspicion

MASK = "***"
# Errors and source lines are cut short before they get here. This much of a value's start is enough to know it by.
_HEAD = 12

Data = TypeVar("Data")


class Redactor:
    def __init__(self) -> None:
        self._spellings: dict[str, str] = {}
        """Each way in which a known value may be written, with the value."""
        self._masks: dict[str, str] = {}
        self._aliases: dict[str, str] = {}
        self._clean: set[str] = set()
        """Texts that are known to need no change. The runs of a study share most of theirs."""

    @property
    def values(self) -> set[str]:
        return set(self._spellings.values())

    def learn(self, value: str) -> None:
        if value not in self._spellings and is_distinctive(value):
            self._spellings |= {spelling: value for spelling in _spellings(value) if is_distinctive(spelling)}
            self._clean.clear()

    def learn_from(self, text: str) -> None:
        for found in find(text):
            self.learn(text[found.start : found.end])

    def tell_apart(self, point: str, params: dict[str, str]) -> None:
        """If a sweep's point has a credential, that and the point's name get a number, so that rows stay distinct."""
        for axis, text in params.items():
            is_whole = is_credential(text, suspicion(axis))
            for value in [text] if is_whole else [text[start:end] for start, end, _ in self._spans(text)]:
                self.learn(value)
                self._masks.setdefault(value, f"{MASK}{len(self._masks) + 1}")
                self._aliases.setdefault(point, f"setting-{len(self._aliases) + 1}")

    def finds(self, text: str) -> bool:
        return bool(self._spans(text)) or any(point in text for point in self._aliases)

    def text(self, text: str) -> str:
        for point in sorted(self._aliases, key=len, reverse=True):
            text = text.replace(point, self._aliases[point])
        kept, at = [], 0
        for start, end, value in self._spans(text):
            if start >= at:
                kept += [text[at:start], self._masks.get(value, MASK)]
            at = max(at, end)
        return "".join([*kept, text[at:]])

    def named(self, name: str, text: str) -> str:
        """For a text that stands under a name, such as a parameter's value. Only the name is looked at."""
        return self._masks.get(text, MASK) if is_credential(text, suspicion(name)) else text

    def changes(self, texts: Iterable[str]) -> dict[str, str]:
        """Those that hold a credential, each with what it becomes. Far quicker than asking for each."""
        new = set(texts) - self._clean
        changed = {}
        if self.finds("\n".join(new)):
            for text in new:
                self.learn_from(text)
            changed = {text: redacted for text in new if (redacted := self.text(text)) != text}
        self._clean |= new - changed.keys()
        return changed

    def data(self, data: Data) -> Data:
        """A copy of dicts, lists and dataclasses with their texts redacted. Numbers are never touched."""
        redacted: Data = self._copy(data, self.changes(_texts(data)))
        return redacted

    def _copy(self, data: Any, changes: dict[str, str], name: str = "") -> Any:
        if isinstance(data, Notice):
            return Notice(changes.get(data, data), data.id, self._copy(data.figures, changes))
        if isinstance(data, str):
            named = self.named(name, data)
            return changes.get(named, named)
        if isinstance(data, dict):
            return {changes.get(key, key): self._copy(item, changes, str(key)) for key, item in data.items()}
        if isinstance(data, list | tuple):
            names = ["", *map(_as_name, data)]
            items = [self._copy(item, changes, before) for before, item in zip(names, data, strict=False)]
            return getattr(data, "_make", type(data))(items)
        if dataclasses.is_dataclass(data) and not isinstance(data, type):
            return dataclasses.replace(data, **self._copy(vars(data), changes))
        return data

    def _spans(self, text: str) -> list[tuple[int, int, str]]:
        """Each with the value that it holds."""
        spans = [(found.start, found.end, text[found.start : found.end]) for found in find(text)]
        for spelling, value in self._spellings.items():
            spans += [(start, end, value) for start, end in _places(spelling, text)]
        return sorted(spans, key=lambda span: (span[0], -span[1]))


def _places(value: str, text: str) -> Iterator[tuple[int, int]]:
    start = text.find(value[:_HEAD])
    while start >= 0:
        shared = os.path.commonprefix([value, text[start : start + len(value)]])  # noqa: RUF071
        if shared == value or looks_random(shared):
            yield start, start + len(shared)
        start = text.find(value[:_HEAD], start + len(shared))


def _spellings(written: str) -> set[str]:
    """It may have been learnt in an escaped form, and may turn up in another."""
    values = {written, unquote(written), re.sub(r"\\(.)", r"\1", written)}
    escapes = (
        str,
        html.escape,
        lambda value: quote(value, safe="", errors="replace"),
        lambda value: json.dumps(value)[1:-1],
        lambda value: repr(value)[1:-1],
        lambda value: value.replace("'", "'\"'\"'"),
    )
    return {escape(value) for value in values for escape in escapes}


def _as_name(item: Any) -> str:
    """An option or a variable names what follows it in a list, as in ["--token", "..."]."""
    return item if isinstance(item, str) and re.fullmatch(r"--[\w.-]+|[A-Z]+(_[A-Z]+)+", item) else ""


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
        data = getattr(data, "figures", ())
    if dataclasses.is_dataclass(data):
        data = vars(data)
    if isinstance(data, dict):
        data = [*data, *data.values()]
    if isinstance(data, list | tuple):
        for item in data:
            yield from _texts(item)
