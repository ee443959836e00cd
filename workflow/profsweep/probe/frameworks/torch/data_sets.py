"""In a trial: what each data set holds that its loader's workers would copy, lose or miss."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ... import mutations, process
from ...holdings import Holdings
from ...hooks import Call, Hook
from ...parts import Probe
from . import compat
from .loader import Loaders

# What a data set holds is looked at before its first batch, and again after so many.
_BATCHES = 6
_MOST_SETS = 16


class _DataSet:
    def __init__(self, loader: Any, torch: Any) -> None:
        self._followed = torch.utils.data.Dataset, _Parts
        self._is_stream = isinstance(loader.dataset, torch.utils.data.IterableDataset)
        making = getattr(type(loader.dataset), "__iter__" if self._is_stream else "__getitem__", None)
        self._read_names = Holdings(making).names
        self._batches = _BATCHES
        with suppress(Exception):  # it need not have a length
            self._batches = min(len(loader), _BATCHES)
        self.use(loader)
        self._before = self._latest = self._look(loader)
        self._while_read: Holdings | None = None
        self._outside: str | None = None

    def use(self, loader: Any) -> None:
        self._loader = weakref.ref(loader)
        self._settings = {"workers": loader.num_workers, "persistent": loader.persistent_workers}
        self._seeds_workers = "get_worker_info" in Holdings(loader.worker_init_fn).names

    def count_batch(self) -> None:
        self._batches -= 1
        if self._batches <= 0 and not self._while_read and (loader := self._loader()) is not None:
            self._while_read = self._latest = self._look(loader)

    def _look(self, loader: Any) -> Holdings:
        return Holdings(_Parts(loader), self._followed, compat.TENSOR_VERSION.of)

    def describe(self) -> dict[str, Any]:
        """As trials.training.DataSet."""
        loader = self._loader()
        before, now = self._before, self._latest if loader is None else self._look(loader)
        read = self._while_read or now
        if self._outside is None:
            self._outside = mutations.changed_from_outside(now)
        # A file that is opened with the first sample is opened by each worker for itself.
        as_read = [path for path in _changed(before.states, read.states) if before.states[path] is not None]
        changed = _changed(read.states, now.states)
        later = [path for path in changed if path not in as_read and read.states[path] is not None]
        drawn = [path for path, state in now.generators.items() if before.generators.get(path) != state]
        # Workers draw out of sight. The data set's own generator counts if its methods name it, and any other does.
        used = [path for path in now.generators if path.count(".") != 1 or path.partition(".")[2] in now.names]
        return {
            **self._settings,
            "is_stream": self._is_stream,
            "generator": _first(used if self._settings["workers"] else drawn),
            # A stream asks which worker it is in to take its share.
            "seeds_workers": self._seeds_workers or ("get_worker_info" in now.names and not self._is_stream),
            "changes_as_read": _first(as_read),
            "seen_changed": _first(later),
            "reads_changed": any(
                isinstance(now.states[path], str) and path.rpartition(".")[2] in self._read_names for path in later[:1]
            ),
            "changed_in_source": self._outside,
            "open_file": _first(before.files),
        }


class _Parts:
    """What a loader copies into its workers."""

    def __init__(self, loader: Any) -> None:
        self.dataset, self.collate_fn = loader.dataset, loader.collate_fn


class DataSets:
    def __init__(self, probe: Probe, torch: Any, loaders: Loaders) -> None:
        self._facts, self._torch, self._loaders = probe.link.facts, torch, loaders
        self._known: dict[int, _DataSet] = {}
        feature = probe.hooks.feature("data_sets")
        feature.install(
            Hook("torch:utils.data.DataLoader.__iter__", self._start),
            Hook(compat.ITERATOR.member("__next__"), self._fetch),
        )
        probe.events.accounting.listen(feature.guarded(self._account))

    def _start(self, call: Call) -> None:
        loader = call.args[0]
        key = id(loader.dataset)
        if process.is_loader_worker() or (key not in self._known and len(self._known) >= _MOST_SETS):
            return
        if key in self._known:
            self._known[key].use(loader)
        else:
            self._known[key] = _DataSet(loader, self._torch)

    def _fetch(self, call: Call) -> Iterator[None]:
        yield
        if known := self._known.get(id(compat.DATASET.of(call.args[0]))):
            known.count_batch()

    def _account(self) -> None:
        self._facts.setdefault("training", {})["data_sets"] = [
            {**known.describe(), "trains": key in self._loaders.datasets}
            for key, known in self._known.items()
            if key in self._loaders.datasets or key in self._loaders.validations_waits_s
        ]


def _changed(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return [path for path, state in before.items() if after.get(path, state) != state]


def _first(paths: list[str]) -> str:
    return f"`{paths[0].replace('dataset.', '', 1)}`" if paths else ""
