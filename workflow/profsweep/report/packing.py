"""Data and the charting library as blocks of text that a page can hold."""

import base64
import gzip
import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
from isal import igzip

from profsweep.errors import ProfsweepError


def packed(data: Any) -> str:
    """JSON, gzipped, in base64: small, and with no character that could end the element that holds it."""
    try:
        return _as_text(gzip.compress(msgspec.json.encode(data, enc_hook=_plain), 4, mtime=0))
    except UnicodeEncodeError:
        return packed(_readable(data))


def unpacked(block: str) -> Any:
    return json.loads(gzip.decompress(base64.b64decode(block)))


@cache
def packed_plotly() -> str:
    """The plotly package is found but not imported, which would take longer than writing the report."""
    spec = find_spec("plotly")
    script = Path(spec.origin).parent / "package_data" / "plotly.min.js" if spec and spec.origin else None
    if script is None or not script.is_file():
        raise ProfsweepError("The report needs plotly's JavaScript, which is not installed. Run: pip install plotly")
    return _as_text(igzip.compress(script.read_bytes(), mtime=0))


def _as_text(data: bytes) -> str:
    return base64.b64encode(data).decode("ascii")


def _plain(value: Any) -> Any:
    """A notice as its text, NumPy's scalars as Python's, and pandas' missing value as None."""
    if isinstance(value, str):
        return str(value)
    return value.item() if hasattr(value, "item") else None


def _readable(data: Any) -> Any:
    """A file name that is not UTF-8 reaches Python with lone surrogates, which JSON cannot hold."""
    if isinstance(data, str):
        return data.encode("utf-8", "backslashreplace").decode("utf-8")
    if isinstance(data, dict):
        return {_readable(key): _readable(value) for key, value in data.items()}
    return [_readable(item) for item in data] if isinstance(data, list | tuple) else data
