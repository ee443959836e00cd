"""Short digests, by which a stored result is known to be current."""

import hashlib
import json
from functools import cache

from profsweep import paths


def of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


@cache
def of_code(*packages: str) -> str:
    """A version number would miss what changes between two installs from git."""
    files = [path for name in packages for path in (paths.PACKAGE / name).rglob("*") if path.suffix in (".py", ".yaml")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()[:16]
