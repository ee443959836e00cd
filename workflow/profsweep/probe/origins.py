"""Where a number in a call comes from: the call itself, a flag, an argument, or a line of a config file."""

from __future__ import annotations

import ast
import json
import linecache
import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Dict, Tuple

from . import places, protocol, source
from .parts import Probe

_Found = Tuple[str, Dict[str, Any]]
"""The words around a setting, and the setting."""


def origin(probe: Probe, spot: places.Spot, ending: str, value: int) -> dict[str, Any] | None:
    """As trace.readers.probe.Origin. None if it stands in the call, or is not clear.

    `ending` is how such settings are named, as `workers` for `num_workers` and `dataloader_num_workers`.
    """
    given = _argument(spot, ending) if spot[0] else None
    if isinstance(given, ast.Constant):
        return None
    *parents, own_name = (_path(given) if given else []) or [""]
    for name in (re.escape(own_name), rf"\w*{ending}") if own_name else (rf"\w*{ending}",):
        for search in (_among_flags, _among_arguments, _in_files):
            if found := list(search(probe, name, value)):
                # Training and validation may each have one of that name and value.
                shared = [len(set(parents) & set(re.findall(r"\w+", around))) for around, _ in found]
                best = [one for (_, one), count in zip(found, shared) if count == max(shared)]
                rivals = [one for one in best if one.get("file") == best[0].get("file") and one != best[0]]
                return None if rivals else best[0]
    return None


def files_read(probe: Probe) -> list[str]:
    """The user's source and config files, in the order in which the program has read them."""
    with suppress(OSError), open(os.path.join(probe.link.folder, protocol.READ_FILE)) as log:
        return [path for path, digest, _ in map(json.loads, log) if digest]
    return []


def _argument(spot: places.Spot, ending: str) -> ast.expr | None:
    calls = [node for node in ast.walk(source.tree(places.full_path(spot[0]))) if isinstance(node, ast.Call)]
    for call in (call for call in calls if source.spans(call, spot[1])):
        named = [keyword.value for keyword in call.keywords if (keyword.arg or "").endswith(ending)]
        if given := named or (call.args if source.name_of(call.func).endswith(ending) else []):
            return given[0]
    return None


def _path(node: ast.expr) -> list[str]:
    """`config`, `data` and `workers` in `config["data"].workers`."""
    if isinstance(node, ast.Subscript):
        keys = [str(inner.value) for inner in ast.walk(node.slice) if isinstance(inner, ast.Constant)]
        return [*_path(node.value), *keys[:1]]
    if isinstance(node, ast.Attribute):
        return [*_path(node.value), node.attr]
    return [node.id] if isinstance(node, ast.Name) else []


def _among_flags(probe: Probe, name: str, value: int) -> Iterator[_Found]:
    for key, (flag, parsed) in probe.flags.items():
        if re.fullmatch(name, key) and parsed == value:
            yield flag, {"name": flag}


def _among_arguments(probe: Probe, name: str, value: int) -> Iterator[_Found]:
    """Such as Hydra's `data.num_workers=2`, and the flags of other parsers than argparse."""
    pattern = rf"(?:^| )[+]*((?:--)?(?:[\w.]+\.)?{name.replace('_', '[-_]')})[= ](?i:{value})(?= |$)"
    for found in re.finditer(pattern.replace(r"\w*", r"[\w-]*"), " ".join(sys.argv[1:])):
        yield found[1], {"name": found[1]}


def _in_files(probe: Probe, name: str, value: int) -> Iterator[_Found]:
    """Config files before code, and of those the last that was read, since it may override the others."""
    pattern = re.compile(rf"""(?:^|[{{,])\s*["']?(?:\w+\.)*({name})["']?\s*[:=]\s*(?i:{value})(?![\w.])""")
    for file in sorted(files_read(probe), key=lambda file: not file.endswith(".py"))[::-1]:
        lines = linecache.getlines(file)
        for number, line in enumerate(lines, 1):
            if found := pattern.match(line) if file.endswith(".py") else pattern.search(line.partition("#")[0]):
                around = f"{places.shown(file)} {_enclosing(lines[:number])}"
                yield around, {"name": found[1], "file": places.shown(file), "path": file, "line": number}


def _enclosing(lines: list[str]) -> str:
    """The last of them, and those that it stands under by indentation or as a [section]."""
    found, depth = [], math.inf
    for line in filter(str.strip, lines[::-1]):
        indentation = len(line) - len(line.lstrip())
        if indentation < depth or line.startswith("["):
            found.append(line)
            depth = indentation
        if line.startswith("["):
            break
    return " ".join(found)
