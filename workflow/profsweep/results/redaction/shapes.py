"""Keys that are known by their shape. The detectors are redact-secret's, which has no code that uses the network."""

import sys
from collections.abc import Iterator

# This detector goes by names, and takes code such as `password=args.password` for a credential.
_BY_NAME = "contextual_secret"


def find(text: str) -> Iterator[tuple[int, int, str]]:
    """The start and end of each, and its kind in capitals, such as GITHUB_TOKEN."""
    import redact_secret  # most commands never get here

    # A lone surrogate, which the library refuses, becomes one other character.
    readable = text.encode(errors="replace").decode()
    limits = redact_secret.WholeInputLimits(max_input_bytes=sys.maxsize, max_findings=sys.maxsize)
    for found in redact_secret.scan(readable, limits=limits):
        if found.type != _BY_NAME:
            yield found.start, found.end, found.type.upper()
