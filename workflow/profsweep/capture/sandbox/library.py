"""The preloaded library: where it is, and the variables that put it into a process."""

from __future__ import annotations

import ctypes
import os
import re
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from profsweep.capture.control import CaptureError
from profsweep.capture.sandbox.rules import Rule
from profsweep.probe.protocol import SANDBOX_LIBRARY
from profsweep.probe.protocol import SANDBOX_VARIABLE as SETTINGS

_CONTAINER_RUNTIMES = ("APPTAINER", "SINGULARITY")


def cannot_start(cause: object) -> CaptureError:
    return CaptureError(
        f"The program was not started, since the sandbox that protects your files could not be: {cause}. "
        "If the program has nothing to lose, set `capture.divert_checkpoints: false`."
    )


def find() -> str:
    """Its path, once it is known to load here."""
    machine = os.uname().machine
    path = Path(__file__).resolve().with_name(f"{SANDBOX_LIBRARY}-{machine}.so")
    if not path.exists():
        built = machine in ("x86_64", "aarch64")
        raise cannot_start(f"{path} is missing; install profsweep again" if built else f"it does not run on {machine}")
    try:
        ctypes.CDLL(str(path))
        return without_separators(path)
    except OSError as error:
        raise cannot_start(f"{error}. It needs glibc, and a results folder from which programs may be run") from error


def without_separators(path: Path) -> str:
    """LD_PRELOAD cannot hold a space or a colon. Such a path is reached through a link, which every node can see."""
    if not re.search(r"[\s:]", str(path)):
        return str(path)
    link = Path.home() / ".cache" / "profsweep" / f"{zlib.crc32(os.fsencode(path)):08x}-{path.name}"
    if re.search(r"[\s:]", str(link)):
        raise cannot_start("the paths of the results folder and of your home both have a space or a colon")
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(path)
    return str(link)


def settings(library: str, layer: Path, rules: Iterable[Rule]) -> str:
    lines = [library, str(layer), *(rule.kind + rule.path for rule in rules)]
    if odd := [line for line in lines if "\n" in line]:
        raise cannot_start(f"the path {odd[0]!r} has a line break")
    return "\n".join(lines)


def path_in(variables: Mapping[str, str]) -> str:
    return variables[SETTINGS].partition("\n")[0]


def rules_in(variables: Mapping[str, str]) -> list[Rule]:
    return [Rule(line[0], line[1:]) for line in variables.get(SETTINGS, "").split("\n")[2:]]


def with_library(variables: Mapping[str, str], library: str, layer: Path, rules: Iterable[Rule]) -> dict[str, str]:
    complete = without_library(variables)
    complete["LD_PRELOAD"] = ":".join(filter(None, [complete.get("LD_PRELOAD"), library]))
    complete[SETTINGS] = settings(library, layer, rules)
    return complete


def for_containers(variables: Mapping[str, str]) -> dict[str, str]:
    """Where the user's own command starts a container, these take the sandbox inside, whatever its options."""
    complete = dict(variables)
    library, layer = variables[SETTINGS].split("\n")[:2]
    for runtime in _CONTAINER_RUNTIMES:
        complete[f"{runtime}ENV_LD_PRELOAD"] = library
        complete[f"{runtime}ENV_{SETTINGS}"] = complete[SETTINGS]
        binds = [complete.get(f"{runtime}_BIND"), library, os.path.dirname(layer)]
        complete[f"{runtime}_BIND"] = ",".join(filter(None, binds))
    return complete


def without_library(variables: Mapping[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in variables.items() if not name.endswith(SETTINGS)}
    if SETTINGS not in variables:
        return kept
    library, layer = variables[SETTINGS].split("\n")[:2]
    lists = {"LD_PRELOAD": ":"}
    for runtime in _CONTAINER_RUNTIMES:
        lists.update({f"{runtime}ENV_LD_PRELOAD": ":", f"{runtime}_BIND": ","})
    for name, separator in lists.items():
        entries = kept.pop(name, "").split(separator)
        if others := [entry for entry in entries if entry not in ("", library, os.path.dirname(layer))]:
            kept[name] = separator.join(others)
    return kept
