"""Names a sound file of a format that no reader takes, by the entries of unread.yaml."""

import re
from contextlib import suppress
from pathlib import Path

from profsweep import shipped_yaml
from profsweep.errors import ProfsweepError
from profsweep.trace.source_bytes import first_bytes


def explain(path: Path) -> str:
    """What the file is and what to do instead, or nothing."""
    with suppress(OSError, ProfsweepError):
        seen = {"name": path.name, "content": first_bytes(path, 1 << 20).decode("latin-1")}
        for entry in shipped_yaml.read(Path(__file__).with_suffix(".yaml")) if seen["content"] else ():
            if any(re.search(entry[key], text, re.DOTALL) for key, text in seen.items() if key in entry):
                return f"{path} is {entry['is']}, which profsweep does not read. {entry['instead']}"
    return ""
