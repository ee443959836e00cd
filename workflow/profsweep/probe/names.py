"""Names in other libraries, which any new version may move. A framework's compat.py lists its private ones."""

from __future__ import annotations

import re
import sys
from typing import Any


class MissingNameError(Exception):
    def __init__(self, name: str) -> None:
        super().__init__(f"this version has no {name}")


class Name:
    """A function, class or value, as `module:attribute.attribute`. No module is imported to find it.

    Where versions differ, each place is given, the newest first. `since` is the first version that has any of them.
    One that `is_optional` may be missing in any version.
    """

    def __init__(self, *places: str, since: str = "", is_optional: bool = False) -> None:
        self.places, self._since, self._is_optional = places, since, is_optional

    def member(self, attribute: str) -> Name:
        return Name(
            *(f"{place}.{attribute}" for place in self.places), since=self._since, is_optional=self._is_optional
        )

    def within(self, package: str) -> Name:
        """For a library that has two names. Its places begin with `{}`."""
        return Name(*(place.format(package) for place in self.places), since=self._since, is_optional=self._is_optional)

    @property
    def is_expected(self) -> bool:
        """False where it is no fault that this version lacks it."""
        if self._is_optional:
            return self._find() is not None
        library = sys.modules.get(re.split("[.:]", self.places[0])[0])
        return not self._since or _numbers(getattr(library, "__version__", self._since)) >= _numbers(self._since)

    def locate(self) -> tuple[Any, str]:
        """The object that holds it, and its name there."""
        if (found := self._find()) is None:
            raise MissingNameError(self.places[0].replace(":", "."))
        return found

    def _find(self) -> tuple[Any, str] | None:
        for place in self.places:
            module, _, path = place.partition(":")
            *owners, attribute = path.split(".")
            owner = sys.modules.get(module)
            for name in owners:
                owner = getattr(owner, name, None)
            if owner is not None and hasattr(owner, attribute):
                return owner, attribute
        return None

    def get(self) -> Any:
        return getattr(*self.locate())


class Field:
    """An attribute of a library's objects."""

    def __init__(self, name: str) -> None:
        self.name = name

    def of(self, holder: Any) -> Any:
        try:
            return getattr(holder, self.name)
        except AttributeError:
            raise MissingNameError(f"{type(holder).__name__}.{self.name}") from None

    def change(self, holder: Any, value: Any) -> None:
        self.of(holder)
        setattr(holder, self.name, value)


def _numbers(version: object) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", str(version))[:2]]
