"""Makes a DataLoader run out early, for an epoch or a validation.

Its sampler gives no more indices, so the workers finish what they have and the loader ends as it always does.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

from ... import loops
from ...events import ValidationPass
from ...parts import Probe
from ...protocol import Ahead
from . import compat
from .loader import Loaders, Pass

# Of an epoch's samples, so many are kept for the next to replay.
_MOST_SAMPLES = 100_000


class Skipping:
    def __init__(self, probe: Probe, torch: Any, loaders: Loaders) -> None:
        self._events, self._torch, self._loaders = probe.events, torch, loaders
        self._feature = probe.hooks.feature("skip_ahead")
        self._drawn: dict[int, tuple[int, list[Any]]] = {}
        """For each data set, the first batches of its first pass: the place of the first, and their indices."""
        self._to_replay: Pass | None = None
        self._validation_limit = self._validation_passes = self._last_batches = 0
        loaders.at_pass = self._feature.guarded(self._begin_pass)
        probe.events.skipping.listen(self._feature.guarded(self._skip))
        probe.events.limiting_validation.listen(self._limit_validation)
        probe.events.pause_began.listen(self._count_passes_afresh)

    def _begin_pass(self, own: Pass) -> None:
        iterator = own.iterator()
        if self._events.phase == "validation":
            self._follow_validation(own)
        elif self._to_replay and own.dataset == self._to_replay.dataset:
            earlier, self._to_replay = self._to_replay, None
            self._replay(own, earlier)
        elif not self._loaders.epoch and not self._is_stream(iterator):
            drawn: list[Any] = []
            self._drawn[own.dataset] = _ordered(own), drawn
            compat.SAMPLERS_ITERATOR.change(iterator, _keeping(compat.SAMPLERS_ITERATOR.of(iterator), drawn))

    def _is_stream(self, iterator: Any) -> bool:
        return isinstance(compat.DATASET.of(iterator), self._torch.utils.data.IterableDataset)

    def _replay(self, own: Pass, earlier: Pass) -> None:
        """Each batch keeps its place, and so its worker. A stream has no indices, and may well begin as it did."""
        iterator = own.iterator()
        if self._is_stream(iterator):
            own.replayed = range(earlier.fetched)
            return
        first, drawn = self._drawn.pop(own.dataset, (0, []))
        # Two programs that are compared replay from the same batch, however many their workers have been asked for.
        waits = min(max(self._last_batches - first, 0), len(drawn))
        own.replayed, usual = range(first + waits, first + len(drawn)), compat.SAMPLERS_ITERATOR.of(iterator)
        batches = chain(islice(usual, waits), drawn[waits:], islice(usual, len(drawn) - waits, None))
        compat.SAMPLERS_ITERATOR.change(iterator, batches)

    def _skip(self, ahead: Ahead) -> None:
        own = self._loaders.epoch
        if not (ahead.ends_epoch and own) or own.is_over or own.iterator() is None:
            return
        self._events.skipped.tell(True)
        _run_out(own, ahead.last_batches)
        if ahead.replays:
            self._to_replay, self._last_batches = own, ahead.last_batches

    def _limit_validation(self, batches: int) -> None:
        self._validation_limit = batches

    def _count_passes_afresh(self, phase: str) -> None:
        self._validation_passes = 0

    def _follow_validation(self, own: Pass) -> None:
        limits = self._events.validation_batches()[self._validation_passes :] if self._events.pause_source else []
        self._validation_passes += 1
        length = int(min([own.length, *limits[:1]]))
        own.after_fetch = self._feature.guarded(
            partial(self._after_validations_fetch, own, ValidationPass(length, own.facts["workers"]))
        )

    def _after_validations_fetch(self, own: Pass, told: ValidationPass) -> None:
        if self._events.phase != "validation" or not self._events.is_training_thread():
            return
        if not told.fetched:
            told.runs_to_its_end = bool(self._events.pause_source) or loops.runs_to_its_end()
        told.fetched, told.ordered = own.fetched, _ordered(own)
        is_long = 0 < self._validation_limit <= told.fetched + told.ordered < told.length
        cuts = is_long and told.runs_to_its_end and not told.is_cut
        told.is_cut = told.is_cut or cuts
        self._events.validation_fetched.tell(told)
        if cuts:
            self._events.skipped.tell(False)
            _run_out(own)


def _ordered(own: Pass) -> int:
    """The batches that the workers have been asked for, and that have not been fetched."""
    return len(compat.TASKS.of(own.iterator())) if own.facts["workers"] else 0


def _run_out(own: Pass, last_batches: int = 0) -> None:
    more = max(last_batches - _ordered(own), 0)
    if more and 0 < own.length <= own.fetched + last_batches:
        return  # it is about to end anyway
    compat.SAMPLERS_ITERATOR.change(own.iterator(), islice(compat.SAMPLERS_ITERATOR.of(own.iterator()), more))
    own.is_cut, own.length = True, own.fetched + _ordered(own) + more
    own.is_over = own.fetched == own.length


def _keeping(batches: Iterator[Any], kept: list[Any]) -> Iterator[Any]:
    room = _MOST_SAMPLES
    for indices in batches:
        kept.append(indices[:] if isinstance(indices, list) else indices)
        yield indices
        room -= len(indices) if isinstance(indices, (list, tuple)) else math.prod(getattr(indices, "shape", ()))
        if room <= 0:
            break
    yield from batches
