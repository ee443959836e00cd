"""tuned.patch."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

_LINE = re.compile(rb"[^\n]*\n|[^\n]+")


def folder_for(study: Path, files: Iterable[Path]) -> Path:
    """Where the patch is applied: the study's folder, unless a file lies outside it."""
    return Path(os.path.commonpath([study, *files]))


def unified(files: Mapping[Path, bytes], folder: Path) -> bytes:
    """Without git's own header, whose paths git would take from the root of the repository and not from `folder`."""
    patch = []
    for path, content in sorted(files.items()):
        name = os.fsencode(path.relative_to(folder))
        name += b"\t" if b" " in name else b""
        old, new = _LINE.findall(path.read_bytes()), _LINE.findall(content)
        for line in difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name, b"b/" + name):
            patch.append(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n")
    return b"".join(patch)
