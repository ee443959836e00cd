"""In a trial: each pass over a data set gets an order that no other use of random numbers changes, and its first
batches are noted."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ... import process
from ...hooks import Call, Hook
from ...parts import Probe
from ..seeding import seeded
from . import compat
from .kept import thinned
from .loader import Loaders
from .seeds import Seeds

_MOST_BATCHES, _BATCH_NUMBERS = 256, 8192


class Batches:
    def __init__(self, probe: Probe, torch: Any, loaders: Loaders, seeds: Seeds) -> None:
        self._events, self._facts, self._torch, self._loaders = probe.events, probe.link.facts, torch, loaders
        self._programs_seeds = seeds
        self._passes: dict[int, list[dict[str, Any]]] = {}
        self._seeds: dict[int, int] = {}
        feature = probe.hooks.feature("sample_order")
        feature.install(
            Hook(compat.ITERATOR.member("__init__"), self._begin),
            Hook(compat.RESET, self._begin_again),
            Hook(compat.NEXT_INDEX, self._draw),
            Hook(compat.ITERATOR.member("__next__"), self._fetch),
            Hook(compat.STREAM_FETCHER.member("__init__"), self._alike_in_each_worker),
            Hook(compat.STREAM_FETCHER.member("fetch"), self._alike_in_each_worker),
        )
        probe.events.accounting.listen(feature.guarded(self._account))

    def _begin(self, call: Call) -> Iterator[None]:
        yield
        if self._programs_seeds.is_varied and not call.raised:
            compat.WORKERS_SEED.change(call.args[0], compat.WORKERS_SEED.of(call.args[0]) ^ 1 << 20)

    def _begin_again(self, call: Call) -> None:
        call.args[0]._profsweep_pass = {}

    def _pass(self, iterator: Any) -> dict[str, Any]:
        """A persistent loader's iterator makes many."""
        own: dict[str, Any] = getattr(iterator, "_profsweep_pass", {})
        if not own:
            dataset = compat.DATASET.of(iterator)
            passes = self._passes.setdefault(id(dataset), [])
            own = {"order": [], "content": [], "batches": 0}
            # Workers draw for an iterator that is never read, too.
            own["number"] = sum(bool(other["batches"]) for other in passes)
            own["is_stream"] = isinstance(dataset, self._torch.utils.data.IterableDataset)
            own["size"] = getattr(compat.SAMPLER.of(iterator), "batch_size", 0) or 0
            passes.append(own)
            iterator._profsweep_pass = own
        return own

    def _draw(self, call: Call) -> Iterator[None]:
        own = self._pass(call.args[0])
        if own["order"]:
            yield
        else:
            batches = compat.SAMPLER.of(call.args[0])
            generator = getattr(getattr(batches, "sampler", batches), "generator", None)
            if isinstance(generator, self._torch.Generator):
                generator.manual_seed(self._seeds.setdefault(id(generator), generator.initial_seed()) + own["number"])
            with seeded(self._programs_seeds.own + own["number"]):
                yield
        if not call.raised and len(own["order"]) < _MOST_BATCHES:
            own["order"].append(self._digest_or_0(call.result))

    def _fetch(self, call: Call) -> Iterator[None]:
        yield
        own = self._pass(call.args[0])
        if not call.raised:
            own["batches"] += 1
            if self._events.count < _MOST_BATCHES and own["batches"] <= _MOST_BATCHES:
                own["content"].append(self._digest_or_0(call.result))

    def _alike_in_each_worker(self, call: Call) -> Iterator[None]:
        """Shuffling and augmentation would hide that workers which do not shard a stream give the same samples."""
        fetcher = call.args[0]
        calls = fetcher._profsweep_calls = getattr(fetcher, "_profsweep_calls", 0) + 1
        if calls <= 2 and process.is_loader_worker():
            info = self._torch.utils.data.get_worker_info()
            with seeded(info.seed - info.id + calls):
                yield

    def _digest_or_0(self, batch: Any) -> int:
        with suppress(Exception):  # a batch can be anything
            return self._digest(batch)
        return 0

    def _digest(self, part: Any, so_far: int = 0, depth: int = 4) -> int:
        torch = self._torch
        if type(part).__module__ == "numpy" and getattr(part, "ndim", 0) > 0:
            return zlib.crc32(part.reshape(-1)[:: part.size // _BATCH_NUMBERS | 1].tobytes(), so_far)
        if isinstance(part, torch.Tensor):
            if part.device.type != "cpu" or part.layout != torch.strided or getattr(part, "is_nested", False):
                return so_far
            return zlib.crc32(thinned(part, _BATCH_NUMBERS).view(torch.uint8).numpy().tobytes(), so_far)
        if hasattr(part, "keys") and hasattr(part, "values"):
            part = list(part.values())
        elif hasattr(part, "__dict__"):
            part = list(vars(part).values())
        if isinstance(part, (list, tuple)):
            for inner in part[:64] if depth else ():
                so_far = self._digest(inner, so_far, depth - 1)
            return so_far
        return zlib.crc32(ascii(part).encode(), so_far) if isinstance(part, (str, bytes, int, float)) else so_far

    def _account(self) -> None:
        self._facts.setdefault("training", {})["passes"] = {
            f"{place}.{own['number']}": own
            for place, dataset in enumerate(self._loaders.datasets)
            for own in self._passes.get(dataset, [])[:_MOST_BATCHES]
            if own["batches"]
        }
