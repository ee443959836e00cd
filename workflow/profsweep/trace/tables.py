"""A profiler's own CSV file."""

import io
import re
from pathlib import Path
from typing import Any

import pandas as pd

from profsweep.errors import ProfsweepError
from profsweep.trace.source_bytes import all_bytes


def read_table(path: Path, header: bytes = b"", **options: Any) -> pd.DataFrame:
    """From the first line that matches `header`, since a tool's messages may come before it. No cell is missing."""
    content = all_bytes(path)
    start = re.search(b"^" + header, content, re.MULTILINE)
    content = re.sub(rb"(?m)^[,;\t]+\r?\n", b"", content[start.start() if start else 0 :])
    # A spreadsheet saves with the separator of its language.
    separator = (re.findall(rb"[,;\t]", content[:99]) or [b","])[0].decode()
    options |= {"sep": separator, "skipinitialspace": True, "na_filter": False, "index_col": False, "low_memory": False}
    try:
        table: pd.DataFrame = pd.read_csv(io.BytesIO(content), encoding_errors="replace", **options)
    except ValueError as error:
        raise ProfsweepError(f"{path} is cut short or damaged ({str(error).strip()}). Copy it again.") from error
    if len(table) and table.iloc[-1, -1] == "" and not content.endswith(b"\n"):
        raise ProfsweepError(f"{path} is cut short: its last row is not whole. Copy it again.")
    return table.rename(columns=str.strip)
