"""Extension points are found by listing their folder, so that adding one takes no entry anywhere else."""

import pkgutil
from functools import cache
from importlib import import_module
from typing import Any


@cache
def modules(package: str) -> list[Any]:
    """In order of name."""
    return [import_module(f"{package}.{found.name}") for found in pkgutil.iter_modules(import_module(package).__path__)]
