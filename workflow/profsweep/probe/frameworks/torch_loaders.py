"""PyTorch's DataLoader: the wait for it, its epochs, its queue, and the samples that it gives the steps."""

from __future__ import annotations

import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..imports import around
from ..progress import Feed
from ..session import Session


class _Pass:
    """One iterator of a loader."""

    def __init__(self, loader: Any, iterator: Any, first_step: int, started: float) -> None:
        self.dataset, self.iterator = id(loader.dataset), weakref.ref(iterator)
        self.first_step, self.started = first_step, started
        self.size = loader.batch_size or getattr(loader.batch_sampler, "batch_size", None)
        self.facts = {
            "workers": loader.num_workers,
            "persistent": getattr(loader, "persistent_workers", False),
            "pinned": loader.pin_memory,
        }
        self.length = self.fetched = 0
        with suppress(Exception):  # an IterableDataset need not have one
            self.length = len(loader)
        self.batches = self.samples = 0
        """Fetched, and not yet trained on."""


class _Source:
    """The training on one data set. Some programs make a new loader for each epoch."""

    def __init__(self, current: _Pass) -> None:
        self.current = current
        self.batches = self.samples = self.epoch_batches = 0
        self.last_step = -1


class Loaders(Feed):
    def __init__(self, session: Session, torch: Any, has_optimizer: Callable[[], bool]) -> None:
        self._session, self._torch, self._has_optimizer = session, torch, has_optimizer
        self._in_data = session.in_phase("data")
        self._sources: dict[int, _Source] = {}
        self._unused: dict[int, _Pass] = {}
        self._fresh: list[_Source] = []
        self._main: _Source | None = None
        self._steps = self._samples = 0
        self.datasets: dict[int, None] = {}
        """The id of each that has fed the training."""
        self.fetching = False
        self.model_samples = 0
        """What the model was given, which counts where no loader feeds it."""
        around(torch.utils.data.dataloader.DataLoader, "__iter__", self._start)
        around(torch.utils.data.dataloader._BaseDataLoaderIter, "__next__", self._fetch)

    def _start(self, original: Any, loader: Any) -> Any:
        session = self._session
        if self._has_optimizer() and not session.epoch_owner and self._torch.is_grad_enabled():
            session.begin()
        started = time.monotonic()
        iterator = self._in_data(original, loader)
        if isinstance(iterator, self._torch.utils.data.dataloader._BaseDataLoaderIter):
            session.attempt("looking at a DataLoader", self._begin_pass, loader, iterator, started)
        return iterator

    def _begin_pass(self, loader: Any, iterator: Any, started: float) -> None:
        iterator._profsweep = _Pass(loader, iterator, self._session.count, started)

    def _fetch(self, original: Any, iterator: Any) -> Any:
        own = getattr(iterator, "_profsweep", None)
        if own is None or self.fetching:  # one loader may read another
            return self._in_data(original, iterator)
        self.fetching = True
        try:
            batch = self._in_data(original, iterator)
        except StopIteration:
            # A validation loader runs out too, but no step is made while it is read.
            if self._session.count > own.first_step:
                self._session.end_epoch("")
            raise
        finally:
            self.fetching = False
        if not own.fetched:
            own.facts["start_s"] = time.monotonic() - own.started
        own.fetched += 1
        own.batches += 1
        own.samples += self._size(batch, own.size, own.fetched == own.length)
        self._unused[own.dataset] = own  # in place of a pass that only scored the model on the same data
        return batch

    def use_batches(self) -> None:
        """At a backward pass, and at the end of a step."""
        while self._unused:
            dataset, own = self._unused.popitem()
            source = self._sources.get(dataset) or self._sources.setdefault(dataset, _Source(own))
            if source.current is not own:
                source.epoch_batches, source.current = source.current.fetched, own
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

    def end_step(self) -> None:
        """A loader feeds the training if it gives to two steps running. One for validation gives to one."""
        self._steps += 1
        self.use_batches()
        for source in self._fresh:
            if source.last_step == self._steps - 1:
                if self._main is None or self._main.last_step < self._steps - 1:
                    self._main = source
                self.batches += source.batches * (source is self._main)
                self._samples += source.samples
                self.datasets[source.current.dataset] = None
            source.last_step, source.batches, source.samples = self._steps, 0, 0
        self._fresh.clear()
        if self._steps == 1:
            self.model_samples = 0
        if self._main and self._main.current.facts["workers"]:
            iterator: Any = self._main.current.iterator()
            with suppress(Exception):  # these are PyTorch's own, and may change
                early = sum(len(task) == 2 for task in iterator._task_info.values())
                self.queued = early + iterator._data_queue.qsize()

    def describe(self) -> dict[str, Any]:
        """The first step is left out: it may have read ahead, or looked at a batch."""
        steps, main = max(self._steps - 1, 1), self._main
        facts = {"samples_per_step": (self._samples if main else self.model_samples) / steps}
        if main:
            epoch = main.epoch_batches or self.epoch_limit() or main.current.length
            # A program that makes a new iterator for every batch has no epochs.
            facts.update(
                main.current.facts,
                batches_per_step=self.batches / steps,
                epoch_batches=int(epoch) if 1 < epoch < 2**62 else 0,
            )
        groups = getattr(getattr(self._torch.distributed, "distributed_c10d", None), "_world", None)
        if groups and len({len(ranks) for ranks in groups.pg_group_ranks.values()}) > 1:
            facts["samples_per_step"] = 0  # ranks that share a model may share their samples
        return facts


def leading_size(torch: Any, batch: Any, depth: int = 3) -> int:
    """That of the first tensor in it, or 0."""
    if isinstance(batch, torch.Tensor):
        return int(batch.shape[0]) if batch.dim() > 1 else 0
    if hasattr(batch, "keys") and hasattr(batch, "values"):
        batch = list(batch.values())
    parts = batch[:8] if depth and isinstance(batch, (list, tuple)) else ()
    return next(filter(None, (leading_size(torch, part, depth - 1) for part in parts)), 0)
