"""Changes that the probe makes to a PyTorch program when it is asked to. A new one is a new module here:

    def apply(program, value) -> Callable[[], Note]

It is called as PyTorch is imported. With the value None it changes nothing, and only looks. What it returns is called
once the window has closed, and says what was or would be done.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from importlib import import_module

from ..program import Note, Program
from ..session import Session


def install(session: Session, program: Program) -> None:
    """In a trial, those that were not asked for say whether they would apply."""
    asked = session.settings.apply
    names = [found.name for found in pkgutil.iter_modules(__path__) if session.trial or found.name in asked]
    tellers = {name: import_module(f"{__name__}.{name}").apply(program, asked.get(name)) for name in names}

    def describe() -> None:
        notes = {name: {**_told(tell)._asdict(), "asked": name in asked} for name, tell in tellers.items()}
        session.facts.update(remedies=notes, program=program.describe())

    session.at_close.append(describe)


def _told(tell: Callable[[], Note]) -> Note:
    try:
        return tell()
    except Exception as error:
        return Note(f"it met {type(error).__name__}: {error}")
