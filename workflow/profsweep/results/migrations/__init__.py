"""Brings what an earlier release stored up to today's format. No other code knows an old format.

A record is upgraded in memory whenever it is read, so reading never writes. It reaches the disk in today's format only
when it is next saved, whole or not at all, and a folder may hold records of several formats.

`v<N>.py` has the steps from format N-1 to N. Its `STEPS` maps a pattern of file names to a function that changes such a
record in place. A file that no pattern matches is the same in both formats.
"""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from profsweep.errors import ProfsweepError
from profsweep.results.migrations import v2

_STEPS_TO = {2: v2.STEPS}
FORMAT_VERSION = max(_STEPS_TO)


def upgrade(record: dict[str, Any], version: int, path: Path, kind: str = "") -> None:
    """Change `record`, which was read from `path` and has format `version`, into today's format.

    `kind` stands in for the name of a file that may have any.
    """
    if version > FORMAT_VERSION:
        raise ProfsweepError(
            f"{path} has results format {version}, and this profsweep reads up to {FORMAT_VERSION}. "
            "Upgrade profsweep to open it."
        )
    later = (steps for target, steps in _STEPS_TO.items() if target > version)
    try:
        for steps in later:
            for pattern, step in steps.items():
                if fnmatchcase(kind or path.name, pattern):
                    step(record, path)
    except (LookupError, TypeError, AttributeError) as error:
        raise ProfsweepError(f"{path} is damaged ({error!r}). Delete it and run the study again.") from error
