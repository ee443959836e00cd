"""The one answer to "is this capture still current?".

It is while the user asks for the same and has not edited the program. Nothing of ours has a say: neither the text of
our templates, nor a default that the user has never set.
"""

import os
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from profsweep import digests
from profsweep.probe.protocol import file_digest
from profsweep.results.migrations import v2_captures
from profsweep.results.record import Fingerprint, RunRecord
from profsweep.results.request import Request


def of(request: Request) -> Fingerprint:
    inputs = digests.of(request.templates, request.typed, request.point) if request.templates else ""
    return Fingerprint(request.settings, request.chosen, request.watched, inputs, digests.of(request.template_changes))


class Judge:
    """Holds stored captures against the study in one folder. Many runs share their files, and each is read once."""

    def __init__(self, study: Path) -> None:
        self._study, self._digest = study, cache(digest_of)

    def is_current(self, record: RunRecord, folder: Path, request: Request) -> bool:
        """`folder` is where `record` was read from."""
        return asks_the_same(record, folder, request) and not self.edited(record, request)

    def edited(self, record: RunRecord, request: Request) -> list[str]:
        """The program's files that have changed since the capture."""
        if not request.job.get("track_edits", True):
            return []
        now = {name: self._digest(self._study / name) for name in record.files}
        # A file outside the study that cannot be seen from here, as in a container, counts as unchanged.
        seen = [name for name, digest in now.items() if digest or not name.startswith((os.sep, os.pardir))]
        return [name for name in seen if now[name] != record.files[name]]


def asks_the_same(record: RunRecord, folder: Path, request: Request) -> bool:
    """Whether `request` is for the job that `record` ran, whatever has become of the program's files."""
    then, now = adopted(record, folder, request), of(request)
    if then is None or then.watched != now.watched:
        return False
    # The first holds when our own templates change, and the second when an edit of the user's changes no job.
    if then.template_inputs != now.template_inputs and then.template_changes != now.template_changes:
        return False
    return all(then.settings.get(key) == now.settings.get(key) for key in {*then.chosen, *now.chosen})


def adopted(record: RunRecord, folder: Path, request: Request) -> Fingerprint | None:
    """The record's fingerprint. A capture of an older format gets one only if it is of `request`."""
    if not (record.fingerprint and record.fingerprint.inherited):
        return record.fingerprint
    settings = v2_captures.settings_in_force(record, record.fingerprint.inherited, folder, request)
    return replace(of(request), settings=settings) if settings else None


def digest_of(path: Path) -> str:
    """Empty if it is no file that can be read."""
    with suppress(OSError):
        return file_digest(path) if path.is_file() else ""
    return ""
