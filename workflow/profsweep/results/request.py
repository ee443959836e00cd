"""What a study asks of one run today. A stored capture is held against it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Request:
    settings: dict[str, Any]
    """The value in force of each key that has a say in the capture, under its dotted name."""
    chosen: list[str]
    """Those of the keys that the user or the recipe set. The others have our defaults."""
    typed: dict[str, Any]
    """What the user and the recipe set, nested as in config.yaml and with its templates filled in."""
    point: dict[str, str]
    templates: dict[str, str]
    """The text of each own template that the job uses."""
    template_changes: list[str]
    """What those change in the job, as the lines of a unified diff."""
    watched: str
    """A digest of the watched files."""
    job: dict[str, Any]
    """The settings as the job's templates get them."""
    sbatch_options: list[str]
    launcher: str
    manifest: str
