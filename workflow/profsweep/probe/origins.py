"""Where a number in a call comes from: the call itself, a flag, an argument, or a line of a config file."""

from __future__ import annotations

import ast
import json
import linecache
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from . import places, protocol, source
from .parts import Probe


def origin(probe: Probe, spot: places.Spot, ending: str, value: int) -> dict[str, Any] | None:
    """As trace.readers.probe.Origin. None if it stands in the call, or was not found.

    `ending` is how such settings are named, as `workers` for `num_workers` and `dataloader_num_workers`.
    """
    given = _argument(spot, ending) if spot[0] else None
    if isinstance(given, ast.Constant):
        return None
    own_name = _last_name(given) if given else ""
    for name in (re.escape(own_name), rf"\w*{ending}") if own_name else (rf"\w*{ending}",):
        for found in (_among_flags, _among_arguments, _in_files):
            if first := next(found(probe, name, value), None):
                return first
    return None


def _argument(spot: places.Spot, ending: str) -> ast.expr | None:
    calls = [node for node in ast.walk(source.tree(places.full_path(spot[0]))) if isinstance(node, ast.Call)]
    for call in (call for call in calls if source.spans(call, spot[1])):
        named = [keyword.value for keyword in call.keywords if (keyword.arg or "").endswith(ending)]
        if given := named or (call.args if source.name_of(call.func).endswith(ending) else []):
            return given[0]
    return None


def _last_name(node: ast.expr) -> str:
    """`workers` in `args.workers`, and in `config["data"]["workers"]`."""
    if isinstance(node, ast.Subscript):
        keys = [inner.value for inner in ast.walk(node.slice) if isinstance(inner, ast.Constant)]
        return str(keys[0]) if keys else ""
    return source.name_of(node)


def _among_flags(probe: Probe, name: str, value: int) -> Iterator[dict[str, Any]]:
    for key, (flag, parsed) in probe.flags.items():
        if re.fullmatch(name, key) and parsed == value:
            yield {"name": flag}


def _among_arguments(probe: Probe, name: str, value: int) -> Iterator[dict[str, Any]]:
    """Such as Hydra's `data.num_workers=2`, and the flags of other parsers than argparse."""
    pattern = rf"(?:^| )[+]*((?:--)?(?:[\w.]+\.)?{name.replace('_', '[-_]')})[= ]{value}(?= |$)"
    for found in re.finditer(pattern.replace(r"\w*", r"[\w-]*"), " ".join(sys.argv[1:])):
        yield {"name": found[1]}


def _in_files(probe: Probe, name: str, value: int) -> Iterator[dict[str, Any]]:
    """Config files before code, and of those the last that was read, since it may override the others."""
    files: list[str] = []
    with suppress(OSError), open(os.path.join(probe.link.folder, protocol.READ_FILE)) as log:
        files = [path for path, digest, _ in map(json.loads, log) if digest]
    pattern = re.compile(rf"""(?:^|[{{,])\s*["']?(?:\w+\.)*({name})["']?\s*[:=]\s*{value}(?![\w.])""")
    for file in sorted(files, key=lambda file: not file.endswith(".py"))[::-1]:
        for number, line in enumerate(linecache.getlines(file), 1):
            if found := pattern.match(line) if file.endswith(".py") else pattern.search(line.partition("#")[0]):
                yield {"name": found[1], "file": places.shown(file), "line": number}
