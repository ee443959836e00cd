"""Notes the files that the program opens: source and configs, so that an edit makes the capture stale, and data."""

from __future__ import annotations

import io
import json
import os
import sys
from contextlib import suppress
from typing import Any

from .. import places, process, protocol
from ..hooks import TRACED, Call, Hook
from ..parts import Probe
from .data_files import DataFiles

_CONFIGS = (".py", ".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".conf", ".gin", ".jsonnet")
# Beyond these, such files are a data set's.
_MOST_CONFIGS = 200


class FilesRead:
    def __init__(self, probe: Probe) -> None:
        self._log = os.path.join(probe.link.folder, protocol.READ_FILE)
        self._seen: set[tuple[str, bool]] = set()
        self._configs_left = _MOST_CONFIGS
        self._events, self._tracks_edits, self._data = probe.events, probe.job.track_edits, DataFiles(probe)
        # An audit hook would hear all of this, but also every id(), of which Transformers makes a thousand a step.
        probe.hooks.feature("files_read").install(
            Hook((io, "open"), self._open, TRACED, alias="builtins:open"),
            Hook((io, "open_code"), self._open, TRACED),
            Hook("os:rename", self._rename, TRACED),
            Hook("os:replace", self._rename, TRACED),
            Hook("importlib.machinery:SourceFileLoader.get_code", self._load, TRACED),
        )
        probe.events.first_boundary.listen(self._note_no_more_configs)
        self._note(sys.argv[0], is_code=True)

    def _open(self, call: Call) -> None:
        name, writes = call.argument(0, "file"), bool(str(call.argument(1, "mode", "r")).strip("rbt"))
        self._note(name, writes)
        if not writes and (self._events.count or self._events.may_train or process.is_loader_worker()):
            self._data.note(name)

    def _rename(self, call: Call) -> None:
        self._note(call.argument(1, "dst"), writes=True)

    def _load(self, call: Call) -> None:
        self._note(call.args[0].path, is_code=True)

    def _note_no_more_configs(self) -> None:
        self._configs_left = 0

    def _note(self, name: Any, writes: bool = False, is_code: bool = False) -> None:
        if self._tracks_edits and (writes or is_code or self._configs_left):
            with suppress(OSError, TypeError, ValueError):  # a descriptor, or no such file
                if os.fsdecode(name).endswith(_CONFIGS):
                    self._write(os.path.abspath(os.fsdecode(name)), writes, is_code)

    def _write(self, path: str, writes: bool, is_code: bool) -> None:
        if (path, writes) in self._seen or not places.is_users(path):
            return
        if any(path.startswith(folder + os.sep) for folder in getattr(sys.modules.get("profsweep"), "__path__", ())):
            return  # the markers, from a checkout
        self._seen.add((path, writes))
        if not (writes or is_code):
            self._configs_left -= 1
        # What the program writes is its output, even if it reads that back.
        entry = [path, None, 0] if writes else [path, protocol.file_digest(path), os.path.getmtime(path)]
        with open(self._log, "a") as log:
            log.write(json.dumps(entry) + "\n")
