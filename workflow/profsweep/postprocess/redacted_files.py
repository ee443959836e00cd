"""Redacted copies of the files in a results folder, whichever release wrote them."""

import csv
import gzip
import html
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from profsweep.errors import ProfsweepError
from profsweep.report.packing import packed, unpacked
from profsweep.results.files import replacing, write_text
from profsweep.results.redaction.redactor import Redactor
from profsweep.results.tables import redact_rows

_BLOCK_BYTES = 4 << 20
_SCRIPT_OR_TEXT = re.compile(r"(<script\b[^>]*>)(.*?)(</script>)|(?<=>)[^<]+(?=<)", re.DOTALL)


class UnreadableError(ProfsweepError):
    """The file is not what its name says, so it cannot be searched."""


def redact_file(path: Path, copy: Path, redactor: Redactor) -> bool:
    """Whether `path` holds a credential. Only then is `copy` written, which may be `path` itself."""
    redact = {".csv": _table, ".json": _record, ".html": _page, ".h5": _trace}.get(path.suffix, _text)
    try:
        return redact(path, copy, redactor)
    except (ValueError, KeyError, EOFError, zlib.error, csv.Error, gzip.BadGzipFile) as error:
        raise UnreadableError(f"{path} cannot be searched for credentials: {error}") from error


def _text(path: Path, copy: Path, redactor: Redactor) -> bool:
    """A log may be larger than memory, and may name a value only after it has shown it."""
    if not any(redactor.finds(block) for block in _blocks(path)):
        return False
    for block in _blocks(path):
        redactor.learn_from(block)
    with replacing(copy) as scratch, scratch.open("wb") as file:
        for block in _blocks(path):
            file.write(redactor.text(block).encode(errors="surrogateescape"))
    return True


def _blocks(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES):
            yield block.decode(errors="surrogateescape")


def _table(path: Path, copy: Path, redactor: Redactor) -> bool:
    """The cells stay text, so that no figure is written anew."""
    csv.field_size_limit(2**31 - 1)
    with path.open(newline="", encoding="utf-8", errors="replace") as file:
        names, *rows = list(csv.reader(file)) or [[]]
    if (redacted := redact_rows(path.stem, names, rows, redactor)) == rows:
        return False
    with replacing(copy) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([names, *redacted])
    return True


def _record(path: Path, copy: Path, redactor: Redactor) -> bool:
    try:
        record = json.loads(path.read_bytes())
    except ValueError:  # a job that was killed may leave half of one
        return _text(path, copy, redactor)
    if (redacted := redactor.data(record)) == record:
        return False
    write_text(copy, json.dumps(redacted, indent=1) + "\n")
    return True


def _page(path: Path, copy: Path, redactor: Redactor) -> bool:
    """Its text and its blocks of data. The code is left alone."""

    def redacted(part: re.Match[str]) -> str:
        opening, block, closing = part.groups()
        if not opening:
            text = html.unescape(part[0])
            return html.escape(redactor.text(text)) if redactor.finds(text) else part[0]
        if not re.search(r'id="(study|run-\d+)"', opening):
            return part[0]
        data = unpacked(block)
        return part[0] if (clean := _block(data, redactor)) == data else f"{opening}{packed(clean)}{closing}"

    page = path.read_text(encoding="utf-8")
    if (clean_page := _SCRIPT_OR_TEXT.sub(redacted, page)) == page:
        return False
    write_text(copy, clean_page)
    return True


def _block(data: dict[str, Any], redactor: Redactor) -> dict[str, Any]:
    """A run's tables are nearly all figures, which need not be looked at one by one."""
    if "tables" not in data:
        return redactor.data(data)
    tables = {
        name: table | {"data": redact_rows(name, table["columns"], table["data"], redactor)}
        for name, table in data["tables"].items()
    }
    return redactor.data(data | {"tables": {}}) | {"tables": tables}


def _trace(path: Path, copy: Path, redactor: Redactor) -> bool:
    """All its text is in the dataset `about`. HDF5 keeps the bytes of what is deleted, so the file is made anew."""
    if not h5py.is_hdf5(path):
        raise ValueError("it is not HDF5")
    with h5py.File(path, "r", locking=False) as stored:
        about = json.loads(stored["about"][:].tobytes())
        if (redacted := redactor.data(about)) == about:
            return False
        with replacing(copy) as scratch, h5py.File(scratch, "w", locking=False) as file:
            file.attrs.update(stored.attrs)
            file["about"] = np.frombuffer(json.dumps(redacted).encode(), np.uint8)
            for group in stored.keys() - {"about"}:
                stored.copy(group, file)
    return True
