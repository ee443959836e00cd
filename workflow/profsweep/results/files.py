"""Files that appear whole or not at all, and JSON records that carry a format version."""

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from profsweep.errors import ProfsweepError
from profsweep.results.migrations import FORMAT_VERSION, upgrade


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch name beside `path`. What is written there takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        yield scratch
        os.replace(scratch, path)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_record(path: Path, record: Mapping[str, Any]) -> None:
    """Write a JSON record. An unknown figure must be None: NaN is not JSON."""
    write_text(path, json.dumps({"format_version": FORMAT_VERSION, **record}, indent=1, allow_nan=False) + "\n")


def read_record(path: Path) -> dict[str, Any]:
    """In today's format, whichever release wrote it."""
    try:
        record = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ProfsweepError(f"{path} is damaged ({error}). Delete it and run the study again.") from error
    if not isinstance(record, dict) or not isinstance(record.get("format_version"), int):
        raise ProfsweepError(f"{path} was not written by profsweep: it has no format_version.")
    upgrade(record, record.pop("format_version"), path)
    return record
