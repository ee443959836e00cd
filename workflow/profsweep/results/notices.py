"""Warnings and notes. Code and tests know each by its id; notices.yaml has its words."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Self

import yaml


class Notice(str):
    """The sentences that a user reads, together with the id and the figures that they were made from."""

    id: str
    figures: dict[str, Any]

    def __new__(cls, text: str, id: str, figures: Mapping[str, Any]) -> Self:
        self = super().__new__(cls, text)
        self.id, self.figures = id, dict(figures)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Notice, (str(self), self.id, self.figures)


def notice(id: str, /, **figures: Any) -> Notice:
    """`figures` fill the braces in the entry's text and remedy. They must be plain data, since they are stored."""
    entry = entries()[id]
    text = " ".join(entry[part].format(**figures) for part in ("text", "remedy") if part in entry)
    return Notice(text, id, figures)


def to_json(notices: Iterable[str]) -> list[dict[str, Any]]:
    """With the text, so that a later release can show a notice whose entry it has dropped."""
    known = (one if isinstance(one, Notice) else notice("plain_text", text=one) for one in notices)
    return [{"id": one.id, "figures": one.figures, "text": str(one)} for one in known]


def from_json(stored: Iterable[Mapping[str, Any]]) -> list[Notice]:
    """The code inside a job has no YAML reader, so its notices come without their text."""
    return [
        Notice(one["text"], one["id"], one["figures"]) if "text" in one else notice(one["id"], **one["figures"])
        for one in stored
    ]


@cache
def entries() -> dict[str, dict[str, str]]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return dict(yaml.load(Path(__file__).with_suffix(".yaml").read_bytes(), loader))
