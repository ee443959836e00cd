"""Values that print exactly as they were typed, yet calculate and test as numbers and switches."""

import re
from typing import Any, Self

_INTEGER = re.compile(r"[+-]?[0-9]{1,300}")
_DECIMAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Scalar(str):
    """One value or key of a YAML file, with where it came from."""

    origin: str
    null: bool
    """It was an unquoted `null`, `~` or nothing, which unsets a setting but is only text in a sweep."""
    typed: str
    """Its lines in the file."""

    def __new__(cls, text: str, origin: str = "", null: bool = False, typed: str = "") -> Self:
        scalar = super().__new__(cls, text)
        scalar.origin, scalar.null, scalar.typed = origin, null, typed
        return scalar

    def origin_of(self, part: str) -> str:
        """The line that holds `part`, in a value of several lines."""
        file, _, line = self.origin.rpartition(":")
        found = re.search(rf"(?<![\w-]){re.escape(part)}(?![\w-])", self.typed)
        at = found.start() if found else max(0, self.typed.find(part))
        return f"{file}:{int(line) + self.typed.count(chr(10), 0, at)}" if line.isdigit() else self.origin


class _AsTyped:
    text: str

    def __str__(self) -> str:
        return self.text

    __repr__ = __str__

    def __eq__(self, other: object) -> bool:
        return self.text == other if isinstance(other, str) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return super().__hash__()


class _Integer(_AsTyped, int):
    pass


class _Decimal(_AsTyped, float):
    pass


class _Word(str):
    """`no`, `false` and `null` print as typed, and are false in a condition."""

    def __bool__(self) -> bool:
        return SWITCHES.get(self.lower(), False)

    def __eq__(self, other: object) -> bool:
        return bool(self) is other if isinstance(other, bool) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


def as_number(text: str) -> int | float | None:
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else None


def for_template(value: Any) -> Any:
    """A sweep value as a template sees it."""
    if isinstance(value, dict):
        return {str(key): for_template(item) for key, item in value.items()}
    if isinstance(value, list):
        return [for_template(item) for item in value]
    text = str(value)
    if (number := as_number(text)) is not None:
        typed = _Integer(number) if isinstance(number, int) else _Decimal(number)
        typed.text = text
        return typed
    return _Word(text) if text.lower() in SWITCHES or getattr(value, "null", False) else text


def as_text(value: Any) -> str:
    """How a value prints. Lists and mappings take the compact form that Hydra and YAML both read."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{as_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(as_text(item) for item in value) + "]"
    if type(value) is bool:
        return str(value).lower()
    if type(value) is float:
        # The result of a calculation: 8 / 2 must suit an integer option, and 3 * 1e-4 must not show binary noise.
        return f"{value:.15g}"
    return str(value)


def as_scalars(value: Any, origin: str) -> Any:
    """Python data in the form that a YAML file is read into."""
    if isinstance(value, dict):
        return {Scalar(str(key), origin): as_scalars(item, origin) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [as_scalars(item, origin) for item in value]
    if isinstance(value, Scalar):
        return value
    if value is None:
        return Scalar("null", origin, null=True)
    return Scalar(str(value).lower() if isinstance(value, bool) else str(value), origin)
