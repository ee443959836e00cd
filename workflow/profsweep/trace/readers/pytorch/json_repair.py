"""Recovers what it can from JSON that PyTorch wrote without escaping, field by field."""

import json
import re
from functools import cache
from typing import Any, TypeVar

import msgspec

S = TypeVar("S", bound=msgspec.Struct)

_SCANNER = json.JSONDecoder(strict=False)
# A name may hold anything, so it ends only where another field of an event begins, or with the event.
_NAME = re.compile(r'"name"\s*:\s*"(.*?)"\s*(?=,\s*"(?:ph|cat|pid|tid|ts|dur|args)"\s*:|\}\Z)', re.DOTALL)
_MISSING_VALUE = re.compile(r'(":\s*)(?=[,}])')
_BACKSLASH = re.compile(r'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\')


def salvage(text: str, event: type[S]) -> S | None:
    """The readable fields of one event, or None if it is not whole enough to trust its numbers."""
    text = text.rstrip(", \t\r\n\0")
    if not (text.startswith("{") and text.endswith("}") and (name := _NAME.search(text))):
        return None
    try:
        exact = msgspec.json.decode(f'"{name[1]}"')
    except msgspec.DecodeError:
        exact = name[1]
    return pick(text[: name.start()] + text[name.end() :], event, name=exact)


def pick(text: str, kind: type[S], **known: Any) -> S:
    """Build `kind` from the first readable value of each of its keys in `text`, at any depth."""
    text = _MISSING_VALUE.sub(r"\1null", _BACKSLASH.sub(lambda found: found[1] or "\\\\", text))
    for name, key, field_type, decoder in _fields(kind):
        if name in known or not (found := key.search(text)):
            continue
        if decoder is None:
            known[name] = pick(text[found.end() :], field_type)
            continue
        try:
            known[name] = decoder.decode(text[found.end() : _SCANNER.raw_decode(text, found.end())[1]])
        except (ValueError, msgspec.DecodeError):
            continue
    return kind(**known)


@cache
def _fields(kind: type[msgspec.Struct]) -> list[tuple[str, re.Pattern[str], Any, msgspec.json.Decoder[Any] | None]]:
    return [
        (
            field.name,
            re.compile(rf'"{re.escape(field.encode_name)}"\s*:\s*'),
            field.type,
            None if hasattr(field.type, "__struct_fields__") else msgspec.json.Decoder(field.type, strict=False),
        )
        for field in msgspec.structs.fields(kind)
    ]
