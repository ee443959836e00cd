"""What the loaders' time goes to, in their workers too: which lines, and whether they compute or wait for storage."""

from __future__ import annotations

import _thread
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ... import places, process, protocol
from ...hooks import Call, Hook
from ...origins import origin
from ...parts import Probe
from . import compat
from .loader import Loaders
from .loader_places import LoaderPlaces, Made

_PERIOD_S = 0.02
# A sampling thread gets the interpreter after this long. Python's own 5 ms would move a sample to the next read.
_SWITCH_S = 0.0002


class _Source:
    """The loaders of one data set."""

    def __init__(self, dataset: int) -> None:
        self.dataset = dataset
        self.made: Made | None = None
        self.workers = 0
        self.kind = ""
        self.pids: set[int] = set()


class LoaderWork:
    def __init__(self, probe: Probe, loaders: Loaders, loader_places: LoaderPlaces) -> None:
        self._probe, self._loaders, self._places = probe, loaders, loader_places
        self._sources: dict[int, _Source] = {}
        self._described: dict[tuple[Made, int], dict[str, Any]] = {}
        self._worker: _Worker | None = None
        self._describe_at_s = 0.0
        probe.link.record["validations_waits_s"] = loaders.validations_waits_s
        feature = probe.hooks.feature("loader_work")
        feature.install(Hook("torch:utils.data.DataLoader.__iter__", self._start))
        # Only workers need these hooks, and a process that makes steps is none.
        self._in_workers = probe.hooks.feature("loader_work")
        self._hook_fetchers()
        probe.events.first_boundary.listen(self._leave_fetchers_to_workers)
        probe.events.summing_up.listen(feature.guarded(self._describe_training))
        probe.events.pause_ended.listen(feature.guarded(self._describe_validation))

    def _hook_fetchers(self) -> None:
        fetchers = (compat.MAP_FETCHER, compat.STREAM_FETCHER)
        self._in_workers.install(*(Hook(fetcher.member("fetch"), self._fetch) for fetcher in fetchers))

    def _leave_fetchers_to_workers(self) -> None:
        self._in_workers.remove()
        os.register_at_fork(after_in_child=self._hook_fetchers)

    def _start(self, call: Call) -> Iterator[None]:
        loader = call.args[0]
        source = self._sources.setdefault(id(loader.dataset), _Source(id(loader.dataset)))
        source.made, source.workers = self._places.of(loader), loader.num_workers
        source.kind = _kind(loader)
        if source.workers and not self._probe.job.is_watched:  # there the node's recorder hears from them
            before = set(multiprocessing.active_children())
            yield
            source.pids |= {child.pid or 0 for child in set(multiprocessing.active_children()) - before}

    def _fetch(self, call: Call) -> Iterator[None]:
        if process.is_loader_worker():
            self._worker = self._worker or _Worker(self._probe)
            yield from self._worker.fetch()

    def _describe_training(self) -> None:
        if source := next(filter(None, map(self._sources.get, self._loaders.datasets)), None):
            self._probe.link.record["loader"] = {**self._describe(source), **self._work_of(source)}

    def _describe_validation(self) -> None:
        waits = self._loaders.validations_waits_s
        if not waits or sum(waits.values()) < self._describe_at_s:
            return
        self._describe_at_s = 1.5 * sum(waits.values())  # a short validation may come a thousand times
        if source := self._sources.get(max(waits, key=waits.__getitem__)):
            self._probe.link.record["validation_loader"] = {**self._describe(source), **self._work_of(source)}

    def _work_of(self, source: _Source) -> dict[str, Any]:
        fetching_s, computing_s = self._loaders.own_work_s.get(source.dataset, (0, 0))
        lines: Counter[places.Spot] = Counter()
        for pid in source.pids:
            with suppress(OSError):  # it has not made a batch
                own = protocol.read_json(os.path.join(self._probe.link.folder, "workers", str(pid)))
                fetching_s, computing_s = fetching_s + own["fetching_s"], computing_s + own["computing_s"]
                lines.update({tuple(spot): seconds for spot, seconds in own["lines"]})
        return {"kind": source.kind, "fetching_s": fetching_s, "computing_s": computing_s, "lines": list(lines.items())}

    def _describe(self, source: _Source) -> dict[str, Any]:
        """As trace.readers.probe.LoaderFacts."""
        made, workers = source.made or Made(places.NO_SPOT, False), source.workers
        if (made, workers) not in self._described:
            spot = self._probe.events.trainers_spots["trainer"] if made.by_trainer else made.spot
            found = origin(self._probe, spot, "workers", workers)
            about = {"spot": spot, "by_trainer": made.by_trainer, "workers": workers, "origin": found}
            self._described[made, workers] = about
        return self._described[made, workers]


def _kind(loader: Any) -> str:
    data = sys.modules["torch.utils.data"]
    if isinstance(loader.dataset, data.IterableDataset):
        return "stream"
    return "rows" if type(loader.dataset) is data.TensorDataset and (loader.batch_size or 0) > 1 else ""


class _Worker:
    """In a worker's own process. A thread takes the samples: a signal could disturb a C library as it reads."""

    def __init__(self, probe: Probe) -> None:
        self._link = probe.link
        self._code, self._thread = places.OwnCode(), threading.get_ident()
        self._lines: dict[places.Spot, float] = {}
        self._fetching_s = self._computing_s = self._save_at_s = 0.0
        self._is_fetching = False
        if probe.job.capture.lines:
            sys.setswitchinterval(_SWITCH_S)
            _thread.start_new_thread(self._sample, ())  # a data set may join all that `threading` knows of

    def fetch(self) -> Iterator[None]:
        if self._is_fetching:  # one loader reads another
            return
        self._is_fetching, began, computed = True, time.monotonic(), time.process_time()
        yield
        self._is_fetching = False
        self._fetching_s += time.monotonic() - began
        self._computing_s += time.process_time() - computed
        # A worker gets no word before it is ended.
        if self._fetching_s >= self._save_at_s:
            self._save_at_s = self._fetching_s + min(self._fetching_s / 2, 1) + _PERIOD_S
            work = {"fetching_s": self._fetching_s, "computing_s": self._computing_s}
            self._link.tell_of_work({**work, "lines": list(self._lines.items())})

    def _sample(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # they are all for the program's threads
        ticks, last = 0, time.monotonic()
        while True:
            ticks += 1
            time.sleep(_PERIOD_S * (0.5 + ticks * 0.618 % 1))  # not in step with any batch
            before, last = last, time.monotonic()
            if self._is_fetching:
                spot = places.spot_within_loader(places.stack_of(places.frames_of(self._thread)), self._code)
                self._lines[spot] = self._lines.get(spot, 0) + last - before
