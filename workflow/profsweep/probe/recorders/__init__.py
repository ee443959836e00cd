"""What is noted of a run. Each recorder listens to events.py, keeps its own state, and fills its part of the record."""

from __future__ import annotations

from .. import process, suspects
from ..parts import Probe
from . import course, files_read, garbage, holders, identity, lines, memory, options, pauses, progress, stale_libraries


def attach(probe: Probe) -> None:
    identity.attach(probe)
    steps = progress.Progress(probe)
    if probe.job.goes_on:
        course.CourseNotes(probe, steps)
    memory.attach(probe)
    options.attach(probe)
    if probe.job.capture.divert_checkpoints:
        stale_libraries.attach(probe)
    collections = garbage.Collections(probe)
    if probe.job.capture.lines:
        lines.Sampler(probe, collections.log)
        holders.Holders(probe)
    pauses.PauseSpots(probe)
    suspects.attach(probe)
    files_read.FilesRead(probe)
    probe.events.look_for_steps.listen(probe.hooks.feature("search_for_steps").guarded(lambda: _look(probe)))


def attach_to_watch(probe: Probe) -> None:
    """Those that need no window, and whose memory does not grow with the steps."""
    from .length import Length
    from .line_tally import LineTally
    from .tally import Tally

    identity.attach(probe)
    LineTally(probe, Tally(probe, garbage.Collections(probe)))
    Length(probe)
    holders.Holders(probe)
    pauses.PauseSpots(probe)
    suspects.attach(probe)


def _look(probe: Probe) -> None:
    if process.is_taking_import_lock():
        return  # the task asks again
    from . import model_loop  # few runs need it, and it is slow to import

    model_loop.note(probe)
