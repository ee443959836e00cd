"""Knowledge that ages, as data: what kernels, operators and ranges are, and what each GPU can hold."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from profsweep import shipped_yaml


@cache
def load(name: str) -> Any:
    return shipped_yaml.read(Path(__file__).with_name(f"{name}.yaml"))


@cache
def patterns(name: str, section: str) -> dict[str, re.Pattern[str]]:
    """A section that maps each label to a list of regular expressions, in order of precedence."""
    return {label: any_of(options) for label, options in load(name)[section].items()}


def any_of(options: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{option})" for option in options), re.IGNORECASE)


def first_match(name: str, section: str, text: str) -> str:
    return next((label for label, pattern in patterns(name, section).items() if pattern.search(text)), "")
