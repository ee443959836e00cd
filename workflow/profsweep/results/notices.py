"""Warnings and notes. Code and tests know each by its id; notices.yaml has its words."""

import os
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any, Self

from profsweep import shipped_yaml, wording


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

    @property
    def remedy(self) -> str:
        """The last part of the text, which says what to do. Empty if the entry has none."""
        return _Wording().vformat(entries().get(self.id, {}).get("remedy", ""), (), self.figures)

    @property
    def problem(self) -> str:
        """The text before the remedy."""
        return self.removesuffix(self.remedy).rstrip()


def notice(id: str, /, **figures: Any) -> Notice:
    """`figures` fill the braces in the entry's text and remedy."""
    entry, figures = entries()[id], _plain(figures)
    parts = (_Wording().vformat(entry[part], (), figures) for part in ("text", "remedy") if part in entry)
    return Notice(" ".join(parts), id, figures)


def placed(one: Notice, where: str, **figures: Any) -> Notice:
    """The same notice with its place in front, such as a line of a file. That becomes the figure `where`."""
    return Notice(f"{where}: {one}", one.id, one.figures | _plain({"where": where, **figures}))


def to_json(notices: Iterable[Notice]) -> list[dict[str, Any]]:
    """With the text, so that a later release can show a notice whose entry it has dropped."""
    return [{"id": one.id, "figures": one.figures, "text": str(one)} for one in notices]


def from_json(stored: Iterable[Mapping[str, Any]]) -> list[Notice]:
    """The code inside a job has no YAML reader, so its notices come without their text."""
    return [
        Notice(one["text"], one["id"], one["figures"]) if "text" in one else notice(one["id"], **one["figures"])
        for one in stored
    ]


@cache
def entries() -> dict[str, dict[str, str]]:
    return dict(shipped_yaml.read(Path(__file__).with_suffix(".yaml")))


class _Wording(Formatter):
    """Python's formats, and those that the top of notices.yaml lists."""

    def format_field(self, value: Any, format_spec: str) -> str:
        match format_spec.split():
            case ["count", *noun]:
                return wording.count(value, " ".join(noun))
            case ["milliseconds"]:
                return wording.milliseconds(value)
            case ["duration"]:
                return wording.duration(value)
            case ["megabytes"]:
                return wording.megabytes(value)
            case ["clause"]:
                return str(value).rstrip(".")
            case ["numbered", noun]:
                return f"{noun if len(value) == 1 else noun + 's'} {', '.join(map(str, value))}"
            case ["joined"]:
                return ", ".join(map(str, value))
            case ["listed"]:
                return wording.listed(value)
            case ["listed", most]:
                return wording.listed(value, most=int(most))
            case ["listed", most, separator]:
                return wording.listed(value, f"{separator} ", int(most))
        return format(value, format_spec)


def _plain(value: Any) -> Any:
    """Figures are stored as JSON, which has no place for NumPy's numbers, paths or errors."""
    if isinstance(value, dict):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str | os.PathLike | Exception):
        return str(value)
    if hasattr(value, "item"):
        return value.item()
    if value is None or isinstance(value, int | float):
        return value
    raise TypeError(f"A notice's figure must be text, a number or a list of them, not {value!r}.")
