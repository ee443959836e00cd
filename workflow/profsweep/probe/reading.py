"""Notes the user's source and config files as the program reads them, so that an edit makes the capture stale."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from typing import Any

from . import places, protocol

_CONFIGS = (".py", ".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".conf", ".gin", ".jsonnet")
# Beyond these, such files are a data set's.
_MOST_CONFIGS = 200


class Reading:
    def __init__(self, folder: str) -> None:
        self._log = os.path.join(folder, protocol.READ_FILE)
        self._seen: set[tuple[str, bool]] = set()
        self.configs_left = _MOST_CONFIGS
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: Any) -> None:
        """Python calls it for many events, and would raise its errors in the program."""
        if event not in ("open", "exec", "os.rename"):
            return
        with suppress(Exception):
            if event == "exec":
                self._note(arguments[0].co_filename, False, True)
            elif event == "open":
                self._note(arguments[0], bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)), False)
            else:
                self._note(arguments[1], True, False)

    def _note(self, name: Any, writes: bool, is_code: bool) -> None:
        name = os.fsdecode(name)
        if not name.endswith(_CONFIGS) or not (writes or is_code or self.configs_left):
            return
        path = os.path.abspath(name)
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
