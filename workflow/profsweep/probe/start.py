"""What the probe does as Python starts. It imports no framework: it waits for the program to."""

from __future__ import annotations

import json
import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from . import protocol
from .frameworks import HOOKS
from .imports import after_import, before
from .reading import Reading
from .session import Session


def start() -> None:
    if protocol.ADOPT_VARIABLE in os.environ:
        _become_task(json.loads(os.environ[protocol.ADOPT_VARIABLE]))
        return
    folder = os.environ.get(protocol.FOLDER_VARIABLE)
    if not folder or not os.path.isdir(folder):
        return
    settings = protocol.Settings(**protocol.read_json(os.path.join(folder, "settings.json")))
    session = Session(folder, settings)

    def note_options(parser: Any) -> None:
        actions = getattr(parser, "_option_string_actions", {})
        numeric = {name for name, action in actions.items() if action.type in (int, float) and not action.choices}
        session.facts["numeric_options"] = sorted(numeric.union(session.facts.get("numeric_options", ())))

    if settings.secrets:
        session.attempt(f"restoring {', '.join(settings.secrets)}", _restore_secrets, settings)
    with open(os.path.join(folder, "attached"), "a") as attached:
        attached.write(f"{os.getpid()}\n")

    if session.trial:
        import_module(".trial", __package__).prepare(folder)
    session.facts["remedies"] = {name: {"obstacle": "PyTorch is not used", "asked": True} for name in settings.apply}
    if settings.track_edits:
        reading = Reading(folder)
        session.at_first_step.append(lambda: setattr(reading, "configs_left", 0))
    after_import("argparse", lambda argparse: before(argparse.ArgumentParser, "parse_known_args", note_options))

    sys.profsweep_step = session.marked_step  # type: ignore[attr-defined]
    sys.meta_path.append(_OwnPackage())
    for module, hook in HOOKS.items():
        after_import(module, _installer(session, hook))
    if settings.marker:
        import_module(".named_marker", __package__).install(session, settings.marker)


def _installer(session: Session, hook: str) -> Any:
    def install(module: ModuleType) -> None:
        file, function = hook.split(":")
        getattr(import_module(f".frameworks.{file}", __package__), function)(session, module)
        session.register()

    return lambda module: session.attempt(f"attaching to {module.__name__}", install, module)


def _become_task(adopt: dict[str, Any]) -> None:
    """If this process is one of the launcher's ranks, start it again below a task of its own."""
    if not protocol.launcher_variables(adopt["launcher"], os.environ):
        return
    with open("/proc/self/cmdline", "rb") as file:
        arguments = [os.fsdecode(word) for word in file.read().split(b"\0")[1:-1]]
    if sys.argv[0] not in ("-c", "-", ""):  # those are one-liners in a rank's shell script
        os.execv(sys.executable, [sys.executable, *adopt["arguments"], sys.executable, *arguments])


def _restore_secrets(settings: protocol.Settings) -> None:
    """Only in the first Python below the profiler: its children inherit them, unless it takes them away."""
    restored = "PROFSWEEP_SECRETS_RESTORED"
    if os.environ.get(restored) == str(settings.task_pid):
        return
    with open(f"/proc/{settings.task_pid}/environ", "rb") as file:
        for entry in file.read().split(b"\0"):
            name, _, value = os.fsdecode(entry).partition("=")
            if name in settings.secrets:
                os.environ.setdefault(name, value)
    os.environ[restored] = str(settings.task_pid)


class _OwnPackage:
    """Lets `import profsweep` succeed during a capture where it is not installed."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "profsweep":
            return None
        return PathFinder.find_spec(name, [os.path.dirname(os.path.dirname(os.path.dirname(__file__)))])
