"""PyTorch's DataLoader: the wait for it, its epochs, its queue, and the samples that it gives the steps."""

from __future__ import annotations

import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from threading import get_ident
from typing import Any

from ... import variables
from ...events import Counts
from ...hooks import Call, Hook, Routine
from ...parts import Probe
from . import compat

# A program that reads ahead trains on an epoch's last batch within so many steps of fetching it.
_STEPS_AFTER_FETCH = 8
# Asking for a thread's processor time is a system call, so only one fetch in so many does.
_TIMED_FETCH = 7
# The loaders and samplers of these packages work their lengths out by arithmetic.
_PLAIN_LENGTHS = ("torch.", "accelerate.")


class Pass:
    """One iterator of a loader."""

    def __init__(self, loader: Any, iterator: Any, first_step: int, started: float, may_ask_length: bool) -> None:
        self.dataset, self.iterator = id(loader.dataset), weakref.ref(iterator)
        self.first_step, self.started = first_step, started
        self.size = loader.batch_size or getattr(loader.batch_sampler, "batch_size", None)
        self.facts = {
            "workers": loader.num_workers,
            "most_queued": loader.num_workers * (getattr(loader, "prefetch_factor", None) or 2),
            "persistent": getattr(loader, "persistent_workers", False),
            "pinned": loader.pin_memory,
        }
        self.length = self.fetched = 0
        if may_ask_length:
            with suppress(Exception):  # an IterableDataset need not have one
                self.length = len(loader)
        self.whole_length = self.length
        """Even if it is cut."""
        self.batches = self.samples = 0
        """Fetched, and not yet trained on."""
        self.last_fetch = first_step
        """The count of steps then."""
        self.is_over = False
        self.is_cut = False
        """It runs out early, so its batches do not say how long an epoch is."""
        self.replayed = range(0)
        """Its batches that have the samples of the epoch before."""
        self.after_fetch: Callable[[], None] | None = None


class _Source:
    """The training on one data set. Some programs make a new loader for each epoch."""

    def __init__(self, current: Pass) -> None:
        self.current = current
        self.batches = self.samples = self.epoch_batches = 0
        self.last_step = -1


class Loaders:
    def __init__(self, probe: Probe, torch: Any) -> None:
        self._events, self._record, self._torch = probe.events, probe.link.record, torch
        self._is_watched = probe.job.is_watched
        self._sources: dict[int, _Source] = {}
        self._unused: dict[int, Pass] = {}
        self._fresh: list[_Source] = []
        self._main: _Source | None = None
        self._announced: Pass | None = None
        self._steps = self._samples = 0
        self._unheard = 0
        """The steps that a watched job has made by its shortcut. They are not among `_steps`."""
        self._uncounted = (1, 0)
        """The steps and batches that say nothing of a usual step. The first may have read ahead."""
        self._waited_s = 0.0
        self._model_samples = 0
        """What the model was given, which counts where no loader feeds it."""
        self._fetching: set[int] = set()
        """The threads that are inside a loader."""
        self.batches = 0
        """That the main loader has given to the steps."""
        self.datasets: dict[int, None] = {}
        """The id of each that has fed the training."""
        self.validations_waits_s: dict[int, float] = {}
        """For the loader of each data set."""
        self.own_work_s: dict[int, tuple[float, float]] = {}
        """For each data set without workers: the time of some fetches, and the part of it on a core."""
        self.before_pass: Callable[[bool], None] = lambda feeds_training: None
        self.at_pass: Callable[[Pass], None] = lambda own: None
        """These two are called as a loader is asked for its iterator, and once that is there."""
        self._feature = probe.hooks.feature("data_wait")
        self._queue, self._groups = probe.hooks.feature("loader_queue"), probe.hooks.feature("samples")
        self._feature.install(
            Hook("torch:utils.data.DataLoader.__iter__", self._start),
            Hook(compat.ITERATOR.member("__next__"), self._fetch, routine=Routine("data", self._count_if_usual)),
        )
        probe.events.counting.listen(self._feature.guarded(self._end_step))
        probe.events.describing.listen(self._feature.guarded(self._describe))
        probe.events.cycle_changed.listen(self._count_afresh)
        probe.events.is_loading = lambda: self.is_fetching
        probe.events.is_within_epoch = self._is_within_epoch

    @property
    def epoch(self) -> Pass | None:
        """The main loader's pass that the steps are using."""
        return self._main.current if self._main else None

    def _is_within_epoch(self) -> bool:
        """A program may also go on without its loader, as with itertools.cycle."""
        own = self.epoch
        return own is None or not own.is_over or self._events.count > own.last_fetch + _STEPS_AFTER_FETCH

    @property
    def is_fetching(self) -> bool:
        return get_ident() in self._fetching

    def _start(self, call: Call) -> Iterator[None]:
        events = self._events
        if events.may_train and not events.epoch_owner and self._torch.is_grad_enabled():
            events.begin()
        is_own = events.is_training_thread() and not self.is_fetching
        if is_own:
            self.before_pass(id(call.args[0].dataset) in self.datasets)
        started, entered = time.monotonic(), events.enter("data")
        yield
        if entered:
            events.leave("data")
        if is_own:
            self._note_wait(id(call.args[0].dataset), started)
        if isinstance(call.result, compat.ITERATOR.get()):
            may_ask = not self._is_watched or _has_plain_length(self._torch, call.args[0])
            own = call.result._profsweep = Pass(call.args[0], call.result, events.count, started, may_ask)
            if not self.is_fetching:
                self.at_pass(own)

    def _fetch(self, call: Call) -> Iterator[None]:
        events, thread = self._events, get_ident()
        # One loader may read another.
        own = None if thread in self._fetching else getattr(call.args[0], "_profsweep", None)
        if own:
            self._fetching.add(thread)
        entered, asked = events.enter("data"), time.monotonic()
        is_timed = own and not own.fetched % _TIMED_FETCH and not own.facts["workers"]
        computed = time.thread_time() if is_timed else 0
        yield
        if entered:
            events.leave("data")
        if not own:
            return
        self._fetching.discard(thread)
        if computed:
            fetching_s, computing_s = self.own_work_s.get(own.dataset, (0, 0))
            on_core_s = time.thread_time() - computed
            self.own_work_s[own.dataset] = fetching_s + time.monotonic() - asked, computing_s + on_core_s
        if not entered:
            self._note_wait(own.dataset, asked)
        if not call.raised:
            self._note_batch(own, call.result)
            if own.after_fetch:
                own.after_fetch()
            else:
                self._waited_s += time.monotonic() - asked
        elif call.raised is StopIteration:
            own.is_over = True
            if events.count > own.first_step:
                events.end_epoch("")  # a validation loader runs out too, but no step is made while it is read

    def _count_if_usual(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """That is a batch of the training's, and not the last of its epoch."""
        main = self._main
        if main is None or (own := main.current).iterator() is not args[0]:
            return False
        if own.is_over or own.fetched + 1 == own.length:
            return False
        if not main.batches:
            self._fresh.append(main)
        main.batches += 1
        own.fetched += 1
        return True

    def _note_wait(self, dataset: int, since: float) -> None:
        if self._events.phase == "validation" and self._events.is_training_thread():
            self.validations_waits_s[dataset] = self.validations_waits_s.get(dataset, 0) + time.monotonic() - since

    def _note_batch(self, own: Pass, batch: Any) -> None:
        if not own.fetched:
            own.facts["start_s"] = time.monotonic() - own.started
        own.fetched, own.last_fetch = own.fetched + 1, self._events.count
        own.batches += 1
        own.is_over = own.fetched == own.length
        own.samples += self._size(batch, own.size, own.is_over)
        self._unused[own.dataset] = own  # in place of a pass that only scored the model on the same data
        if self._is_watched and own.dataset in self.datasets and self._events.phase != "validation":
            self._use_batches()  # the backward pass may take the shortcut

    def before_backward(self, model_samples: int) -> None:
        self._model_samples += model_samples
        self._use_batches()

    def _use_batches(self) -> None:
        while self._unused:
            dataset, own = self._unused.popitem()
            source = self._sources.get(dataset) or self._sources.setdefault(dataset, _Source(own))
            if source.current is not own:
                if not source.current.is_cut:
                    source.epoch_batches = source.current.fetched
                source.current = own
            if not source.batches:
                self._fresh.append(source)
            source.batches, source.samples = source.batches + own.batches, source.samples + own.samples
            own.batches = own.samples = 0

    def _size(self, batch: Any, stated: int | None, is_last: bool) -> int:
        """Only an epoch's last batch is smaller than the loader says. A batch may have its sequence first."""
        if stated and not is_last:
            return stated
        size = leading_size(self._torch, batch)
        return min(size or stated, stated) if stated else size

    def _count_afresh(self) -> None:
        """Until a second optimizer has had its turn, the steps are not those that the program will go on making."""
        self._uncounted = (self._steps + 1, self.batches)

    def _end_step(self, counts: Counts) -> None:
        """A loader feeds the training if it gives to two steps running. One for validation gives to one."""
        self._steps += 1
        self._unheard = self._events.count - self._steps if self._is_watched else 0
        self._use_batches()
        for source in self._fresh:
            if source.last_step == self._steps - 1:
                if self._main is None or self._main.last_step < self._steps - 1:
                    self._main = source
                if source is self._main:
                    self.batches += source.batches
                self._samples += source.samples
                self.datasets[source.current.dataset] = None
            source.last_step, source.batches, source.samples = self._steps, 0, 0
        self._fresh.clear()
        if self._steps == self._uncounted[0]:
            self._samples, self._model_samples, self._uncounted = 0, 0, (self._steps, self.batches)
        counts.batches, counts.waited_s = self.batches, self._waited_s
        if self._main:
            own = self._main.current
            if own is not self._announced:
                self._announce(own)
            if own.facts["workers"]:
                self._queue.attempt(_count_queued, own.iterator(), counts)

    def _announce(self, own: Pass) -> None:
        earlier, self._announced = self._announced, own
        if earlier and (earlier.fetched > 1 or earlier.is_cut):
            self._events.epoch_began.tell(own.first_step, [earlier.whole_length, own.whole_length], own.replayed)

    def _describe(self) -> None:
        steps, main = max(self._steps + self._unheard - self._uncounted[0], 1), self._main
        facts = {"samples_per_step": (self._samples if main else self._model_samples) / steps}
        if main:
            epoch = main.epoch_batches or self._events.epoch_batches() or main.current.length
            # A program that makes a new iterator for every batch has no epochs.
            facts.update(
                main.current.facts,
                batches_per_step=(self.batches - self._uncounted[1]) / steps,
                epoch_batches=int(epoch) if 1 < epoch < 2**62 else 0,
            )
        if self._groups.attempt(self._ranks_have_own_samples) is not True:
            facts["samples_per_step"] = 0
        self._record["feed"] = facts

    def _ranks_have_own_samples(self) -> bool:
        """With groups of several sizes, ranks share a model, and may share their samples too."""
        if not (self._torch.distributed.is_available() and self._torch.distributed.is_initialized()):
            return True
        return len({len(ranks) for ranks in compat.GROUPS.get().values()}) <= 1


def _has_plain_length(torch: Any, loader: Any) -> bool:
    """Asking for any other may change the training: a sampler may shuffle its batches in order to count them."""
    return not isinstance(loader.dataset, torch.utils.data.IterableDataset) and _only_counts(loader)


def _only_counts(thing: Any) -> bool:
    """Whether the length of a loader or a sampler, and of all that it wraps, is a list's or a known library's."""
    length, own = getattr(type(thing), "__len__", None), variables.attributes(thing)
    is_known = type(thing) in (list, tuple, range) or getattr(length, "__module__", "").startswith(_PLAIN_LENGTHS)
    wrapped = (own[name] for name in ("sampler", "batch_sampler") if own.get(name) is not None)
    return is_known and all(map(_only_counts, wrapped))


def _count_queued(iterator: Any, counts: Counts) -> None:
    if iterator is None:  # its epoch is over
        return
    early = sum(len(task) == 2 for task in list(compat.TASKS.of(iterator).values()))
    counts.queued = early + compat.DATA_QUEUE.of(iterator).qsize()


def leading_size(torch: Any, batch: Any, depth: int = 3) -> int:
    """That of the first tensor in it, or 0."""
    if isinstance(batch, torch.Tensor):
        return int(batch.shape[0]) if batch.dim() > 1 else 0
    if hasattr(batch, "keys") and hasattr(batch, "values"):
        batch = list(batch.values())
    parts = batch[:8] if depth and isinstance(batch, (list, tuple)) else ()
    return next(filter(None, (leading_size(torch, part, depth - 1) for part in parts)), 0)
