"""Notes the user's source and config files as the program reads them, so that an edit makes the capture stale."""

from __future__ import annotations

import builtins
import io
import json
import os
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from typing import Any

from . import places, protocol
from .imports import Stand, before

_CONFIGS = (".py", ".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".conf", ".gin", ".jsonnet")
# Beyond these, such files are a data set's.
_MOST_CONFIGS = 200


class Reading:
    def __init__(self, folder: str) -> None:
        self._log = os.path.join(folder, protocol.READ_FILE)
        self._seen: set[tuple[str, bool]] = set()
        self.configs_left = _MOST_CONFIGS
        # An audit hook would hear all of this, but also every id(), of which Transformers makes a thousand a step.
        builtins.open = io.open = Stand(io.open, self._open)
        io.open_code = Stand(io.open_code, self._open)
        os.rename, os.replace = Stand(os.rename, self._rename), Stand(os.replace, self._rename)
        before(SourceFileLoader, "get_code", lambda loader: self._note(loader.path, is_code=True))
        self._note(sys.argv[0], is_code=True)

    def _open(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        mode = str(args[1] if len(args) > 1 else kwargs.get("mode", "r"))
        self._note(args[0] if args else kwargs.get("file"), writes=bool(mode.strip("rbt")))
        return original(*args, **kwargs)

    def _rename(self, original: Any, /, src: Any, dst: Any, **kwargs: Any) -> None:
        self._note(dst, writes=True)
        original(src, dst, **kwargs)

    def _note(self, name: Any, writes: bool = False, is_code: bool = False) -> None:
        if writes or is_code or self.configs_left:
            with suppress(Exception):  # a descriptor, or no such file
                if os.fsdecode(name).endswith(_CONFIGS):
                    self._write(os.path.abspath(os.fsdecode(name)), writes, is_code)

    def _write(self, path: str, writes: bool, is_code: bool) -> None:
        if (path, writes) in self._seen or not places.is_users(path):
            return
        if any(path.startswith(folder + os.sep) for folder in getattr(sys.modules.get("profsweep"), "__path__", ())):
            return  # the markers, from a checkout
        self._seen.add((path, writes))
        self.configs_left -= not (writes or is_code)
        # What the program writes is its output, even if it reads that back.
        entry = [path, None, 0] if writes else [path, protocol.file_digest(path), os.path.getmtime(path)]
        with open(self._log, "a") as log:
            log.write(json.dumps(entry) + "\n")
