"""Reads the YAML files that ship with profsweep. `study.settings.yamlfile` reads those of users."""

from pathlib import Path
from typing import Any

import yaml

# Every command reads some of these files, and libyaml is about ten times as fast. PyYAML can be built without it.
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def read(path: Path) -> Any:
    return yaml.load(path.read_bytes(), _LOADER)
