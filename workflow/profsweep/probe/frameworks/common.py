"""Hooks that several frameworks use."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from .. import process
from ..events import Events
from ..hooks import Call, Feature
from ..parts import Probe

BY_TRAINER = "trainer"
"""The source of a pause whose interval a trainer states."""


def steps_feature(probe: Probe) -> Feature:
    """For the hooks that find the steps. A window that loses them would never end, so the run fails instead."""

    def fail(error: Exception) -> None:
        if probe.events.count and not probe.events.has_marker:
            probe.events.failed.tell(error)

    feature = probe.hooks.feature("steps")
    feature.when_lost.append(fail)
    return feature


def in_phase(events: Events, phase: str) -> Callable[[Call], Iterator[None]]:
    def hook(call: Call) -> Iterator[None]:
        if events.enter(phase):
            yield
            events.leave(phase)

    return hook


def in_validation(events: Events, source: str = "") -> Callable[[Call], Iterator[None]]:
    """Where a marker makes the steps, they may be those of an evaluation."""

    def hook(call: Call) -> Iterator[None]:
        if not events.has_marker and events.enter("validation", source):
            yield
            events.leave("validation")

    return hook


def in_checkpoint(events: Events, source: str = "") -> Callable[[Call], Iterator[None]]:
    def hook(call: Call) -> Iterator[None]:
        events.begin_saving(call)
        entered, count = events.enter("checkpoint", source), events.count
        yield
        # A data set may keep a cache. But a signal to save may come during a wait for data too.
        if not call.raised and (events.phase != "data" or process.is_in_signal_handler()):
            events.saved.tell(count)
        if entered:
            events.leave("checkpoint")
        events.end_saving(call)

    return hook


def with_room(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A wrapper for a framework's long training call, below which the stack is deep.

    Since 3.11 Python keeps its frames in blocks of 16 KiB, and maps and unmaps one at each call across a block's edge.
    The probe's frames move that edge, which has cost a model 400 such calls in every step. This function's frame is so
    large that it gets a block of 1 MiB, half of which is left for the calls below it.
    """
    return function(*args, **kwargs)


with_room.__code__ = with_room.__code__.replace(co_stacksize=1 << 16)
