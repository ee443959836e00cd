"""Reads the events of a Chrome trace file a chunk at a time, so that memory does not grow with the file.

A sound chunk goes through the typed decoder in one call. Any other is walked event by event, which finds the end
of the list and confines damage to the event that has it.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from profsweep.errors import ProfsweepError
from profsweep.trace.readers.pytorch.json_repair import salvage
from profsweep.trace.source_bytes import BOM, GZIP, Source

# Small enough for the decoded events to stay in the processor's cache.
CHUNK_BYTES = 1 << 18
MAX_EVENT_BYTES = 64 << 20
_LOOK_AHEAD = 1 << 16

_KEYS = "ph|cat|args|pid|tid|ts|dur"
_START = rf'\{{\s*"(?:{_KEYS})"\s*:|\{{\s*"name"\s*:\s*"[^"]*"\s*,\s*"(?:{_KEYS})"\s*:'
_EVENT_START, _EVENT_START_BYTES = re.compile(_START), re.compile(_START.encode())
_LIST_START = re.compile(rb'\A\s*\[|"traceEvents"\s*:\s*\[')
_LIST_END = re.compile(r'\}\s*(?=\]\s*(?:\}?\s*\Z|,\s*"))')
# A program may give these any arguments, under names to which a kernel's have a fixed type.
_FREE_ARGUMENTS = re.compile(r'"cat"\s*:\s*"(?:cpu_op|user_annotation)"')
_OTHER_TYPE = re.compile(r"(?<!`null`) - at `\$\.args")
_BETWEEN = re.compile(r"[\s,]*")

E = TypeVar("E", bound=msgspec.Struct)


@dataclass
class Remarks:
    """What a stretch of the file held besides sound events."""

    before: bytes = b""
    after: bytes | None = None
    """The text after the list of events; None if the list did not close."""
    repaired: int = 0
    dropped: int = 0
    corrupt: bool = False
    """Whether bytes of the gzip stream were changed. That shows only some way after it has begun to give wrong text."""


class EventStream(Generic[E]):
    """Iterating gives lists of events, from the whole file or from between two offsets that `cuts` gave."""

    def __init__(self, path: Path, event: type[E], start: int = 0, stop: int | None = None) -> None:
        self._path, self._event, self._start, self._stop = path, event, start, stop
        self._many = msgspec.json.Decoder(list[event], strict=False)  # type: ignore[valid-type]
        self._one = msgspec.json.Decoder(event, strict=False)
        self._scanner = json.JSONDecoder(strict=False)
        self.remarks = Remarks()

    def cuts(self, parts: int) -> list[int]:
        """Offsets at which events begin, for reading a plain file in about so many equal parts at once."""
        found = []
        with self._path.open("rb") as file:
            for part in range(1, 1 if file.read(2) == GZIP else parts):
                offset = file.seek(self._path.stat().st_size * part // parts)
                text = file.read(4 * _LOOK_AHEAD)
                # Something in an event's arguments may look like an event, but not like a long run of them.
                if (first := _EVENT_START_BYTES.search(text)) and (
                    cut := _last_start(text) - first.start()
                ) > _LOOK_AHEAD:
                    with suppress(RecursionError):
                        found += [offset + first.start()] if self._decode(text[first.start() :], cut) else []
        return found

    def __iter__(self) -> Iterator[list[E]]:
        with self._path.open("rb") as file:
            file.seek(self._start)
            source = Source(self._path, file, self._stop)
            try:
                yield from self._batches(source)
            except RecursionError:
                raise too_deep(self._path) from None
            self.remarks.corrupt = source.corrupt

    def _open_list(self, source: Source) -> bytes:
        buffer = source.read(CHUNK_BYTES).removeprefix(BOM)
        while not (opening := _LIST_START.search(buffer)):
            if len(buffer) > MAX_EVENT_BYTES or not (more := source.read(max(CHUNK_BYTES, len(buffer)))):
                why = "its gzip stream is damaged" if source.broken else "it has no list of traceEvents"
                raise ProfsweepError(f"{self._path} is not a PyTorch trace: {why}.")
            buffer += more
        self.remarks.before = buffer[: opening.end()]
        return buffer[opening.end() :]

    def _batches(self, source: Source) -> Iterator[list[E]]:
        buffer = b"" if self._start else self._open_list(source)
        closed = at_end = False
        while not (closed or at_end):
            if len(buffer) > MAX_EVENT_BYTES:
                raise ProfsweepError(
                    f"{self._path} is not a PyTorch trace: {MAX_EVENT_BYTES >> 20} MiB of it hold no whole event."
                )
            more = source.read(max(CHUNK_BYTES, len(buffer)))
            buffer += more
            at_end = not more
            if (cut := _last_start(buffer)) and (events := self._decode(buffer, cut)) is not None:
                yield events
                buffer = buffer[cut:]
                if not at_end:
                    continue
            events, buffer, closed = self._walk(buffer, at_end)
            yield events
        if closed:
            self.remarks.after = buffer + source.read(MAX_EVENT_BYTES)

    def _decode(self, buffer: bytes, cut: int) -> list[E] | None:
        try:
            return self._many.decode(b"".join((b"[", memoryview(buffer)[: buffer.rfind(b",", 0, cut)], b"]")))
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None

    def _walk(self, buffer: bytes, at_end: bool) -> tuple[list[E], bytes, bool]:
        """The events of `buffer`, the bytes left over, and whether the list has closed."""
        text = buffer.decode(errors="surrogateescape")
        events: list[E] = []
        at = _skip(text, 0)
        while at < len(text) and text[at] != "]":
            try:
                # A slice, because the error of a failed scan counts the lines of all the text before it.
                following = _EVENT_START.search(text, at + 1)
                end = at + self._scanner.raw_decode(text[at : following.start() if following else None])[1]
            except ValueError:
                if not at_end and (not following or len(text) - at < _LOOK_AHEAD):
                    break
                end = self._end_of_odd_event(text, at, following)
            if (event := self._read_one(text[at:end])) is not None:
                events.append(event)
            at = _skip(text, end)
        return events, text[at:].encode(errors="surrogateescape"), at < len(text) and text[at] == "]"

    def _end_of_odd_event(self, text: str, at: int, following: re.Match[str] | None) -> int:
        """For an event that is damaged, or whose arguments hold something that looks like the next event."""
        try:
            return at + self._scanner.raw_decode(text[at : at + _LOOK_AHEAD])[1]
        except ValueError:
            if following:
                return following.start()
            return closing.end() if (closing := _LIST_END.search(text, at)) else len(text)

    def _read_one(self, text: str) -> E | None:
        try:
            return self._one.decode(text)
        except (msgspec.DecodeError, UnicodeError) as error:
            event = salvage(text.encode(errors="surrogateescape").decode(errors="replace"), self._event)
            if event is not None and _OTHER_TYPE.search(str(error)) and _FREE_ARGUMENTS.search(text):
                return event
        self.remarks.repaired += event is not None
        self.remarks.dropped += event is None
        return event


def too_deep(path: Path) -> ProfsweepError:
    return ProfsweepError(f"{path} is not a PyTorch trace: its JSON is nested many hundreds of levels deep.")


def _skip(text: str, at: int) -> int:
    return _BETWEEN.match(text, at).end()  # type: ignore[union-attr]


def _last_start(buffer: bytes) -> int:
    """Where the last event begins, if a comma is all that parts it from the one before; else 0."""
    for reach in (1 << 10, 1 << 13, 1 << 16, len(buffer)):
        if starts := [found.start() for found in _EVENT_START_BYTES.finditer(buffer, max(0, len(buffer) - reach))]:
            comma = buffer.rfind(b",", 0, starts[-1])
            return starts[-1] if comma > 0 and not buffer[comma + 1 : starts[-1]].strip() else 0
    return 0
