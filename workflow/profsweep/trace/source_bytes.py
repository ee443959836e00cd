"""The bytes of a trace, plain or gzip."""

import gzip
import zlib
from functools import partial
from io import BufferedReader
from pathlib import Path

from profsweep.errors import ProfsweepError

MAX_DECOMPRESSED_BYTES = 256 << 30
# Real traces shrink 10 to 40 times. The ratio is not held against a file until it has given this much.
MAX_RATIO, RATIO_FROM_BYTES = 200, 64 << 20
GZIP, BOM = b"\x1f\x8b", b"\xef\xbb\xbf"


def first_bytes(path: Path, count: int) -> bytes:
    """The start of a file, decompressed if need be."""
    with path.open("rb") as file:
        return Source(path, file).read(count).removeprefix(BOM)


def all_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        chunk = max(path.stat().st_size, 1 << 20)
        return b"".join(iter(partial(Source(path, file).read, chunk), b"")).removeprefix(BOM)


def check_growth(path: Path, packed_bytes: int, unpacked_bytes: int) -> None:
    """Refuse a compressed file before it fills the memory."""
    if unpacked_bytes > min(MAX_DECOMPRESSED_BYTES, max(RATIO_FROM_BYTES, MAX_RATIO * packed_bytes)):
        raise ProfsweepError(
            f"{path} decompresses to over {MAX_RATIO} times its size or {MAX_DECOMPRESSED_BYTES >> 30} GiB, "
            "which no real trace does. If it is one, decompress it first."
        )


class Source:
    """The bytes of a plain or gzip file. A damaged gzip stream ends where the damage is."""

    def __init__(self, path: Path, file: BufferedReader, stop: int | None = None) -> None:
        self._path, self._file, self._stop = path, file, stop
        self._zipped = gzip.GzipFile(fileobj=file) if not file.tell() and file.peek(2).startswith(GZIP) else None
        self._given = 0
        self.broken = self.corrupt = False

    def read(self, count: int) -> bytes:
        if self._zipped is None:
            return self._file.read(count if self._stop is None else min(count, self._stop - self._file.tell()))
        parts = []
        try:
            while count > 0 and not self.broken and (part := self._zipped.read1(count)):
                parts.append(part)
                count -= len(part)
                self._given += len(part)
        except EOFError:
            self.broken = True
        except (zlib.error, gzip.BadGzipFile) as error:
            # Bytes after the stream's end are met only once its checksum has passed.
            self.broken, self.corrupt = True, "Not a gzipped file" not in str(error)
        check_growth(self._path, self._file.tell(), self._given)
        return b"".join(parts)
