"""Changes that the probe makes to a PyTorch program when it is asked to. A new one is a new module here:

    def apply(program, feature, value) -> Callable[[], Note]

It is called as PyTorch is imported, and installs its hooks in `feature`. With the value None it changes nothing, and
only looks. What it returns is called once the window has closed, and says what was or would be done, and by
which edits: see probe/edits.py.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from importlib import import_module

from ..program import Note, Program


def attach(program: Program) -> None:
    """In a trial, those that were not asked for say whether they would apply."""
    probe, asked = program.probe, program.probe.job.apply
    names = [found.name for found in pkgutil.iter_modules(__path__) if probe.job.trial.kind or found.name in asked]
    tellers = {name: _apply(program, name) for name in names}

    def describe() -> None:
        notes = {name: {**tell()._asdict(), "asked": name in asked} for name, tell in tellers.items()}
        probe.link.facts["remedies"] = notes
        probe.link.facts.setdefault("program", {}).update(program.describe())

    probe.events.accounting.listen(probe.hooks.feature("remedies").guarded(describe))


def _apply(program: Program, name: str) -> Callable[[], Note]:
    """A remedy that has lost its hooks, or those that all need, says so in its note."""
    feature = program.probe.hooks.feature("remedy")
    errors: list[Exception] = []
    feature.when_lost.append(errors.append)
    program.feature.when_lost.append(errors.append)
    module = import_module(f"{__name__}.{name}")
    tell = feature.attempt(module.apply, program, feature, program.probe.job.apply.get(name))

    def told() -> Note:
        note: Note = feature.attempt(tell)
        return Note(f"it met {type(errors[0]).__name__}: {errors[0]}") if errors else note

    return told
