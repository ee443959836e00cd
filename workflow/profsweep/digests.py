"""Short digests, by which a stored result is known to be current."""

import hashlib
import json
from functools import cache
from typing import Any

from profsweep import paths


def of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


@cache
def of_code(*packages: str) -> str:
    """A version number would miss what changes between two installs from git."""
    files = [path for name in packages for path in (paths.PACKAGE / name).rglob("*") if path.suffix in (".py", ".yaml")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()[:16]


def of_analysis(options: dict[str, Any], samples_per_step: float | None, total: dict[str, float]) -> str:
    """A release that analyses differently gives another, and so redoes the tables of stored runs."""
    return of(options, samples_per_step, total, of_code("trace", "analysis", "postprocess", "results"))
