"""A trial of `tune`: it starts like every other, and notes its losses, its data and whether its weights move.

Nothing here waits for a device before the window has closed.
"""

from __future__ import annotations

import math
import os
import sys
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from . import identity
from .frameworks.torch_loaders import Loaders
from .imports import after_import, around, before
from .session import Session

VARIED = "varied"
"""A trial with the same weights and order of samples, but other random numbers for dropout and augmentation."""
_MOST_STEPS, _MOST_BATCHES = 1000, 256
_BATCH_NUMBERS, _WEIGHT_NUMBERS = 8192, 64
# Each generator's module, and its functions to seed it and to get and set its state.
_GENERATORS = {
    "random": ("seed", "getstate", "setstate"),
    "numpy.random": ("seed", "get_state", "set_state"),
    "torch": ("manual_seed", "get_rng_state", "set_rng_state"),
}


def prepare(folder: str) -> None:
    """As Python starts. A program that seeds itself does so later, and has its way."""
    os.environ.update({name: os.path.join(folder, name) for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")})
    rank = identity.rank_and_world()[0]
    for name, (seed, _, _) in _GENERATORS.items():
        after_import(name, lambda module, seed=seed: getattr(module, seed)(rank))  # type: ignore[misc]


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """The host's generators, which then go on as if nothing had been drawn."""
    modules = {name: sys.modules[name] for name in _GENERATORS if name in sys.modules}
    states = {name: getattr(module, _GENERATORS[name][1])() for name, module in modules.items()}
    for name, module in modules.items():
        getattr(getattr(module, "default_generator", module), _GENERATORS[name][0])(seed % 2**32)
    try:
        yield
    finally:
        for name, module in modules.items():
            getattr(module, _GENERATORS[name][2])(states[name])


class Training:
    def __init__(self, session: Session, torch: Any) -> None:
        self._session, self._torch = session, torch
        self._losses: dict[int, list[Any]] = {}
        self._optimizers: list[Any] = []
        self._scalers: weakref.WeakSet[Any] = weakref.WeakSet()
        self._tensors: list[Any] = []
        self._weights: list[list[Any]] = []
        """Samples of each tensor before the first update, and after it."""
        before(torch.optim.Optimizer, "__init__", lambda optimizer: self._optimizers.append(weakref.ref(optimizer)))
        before(getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler, "__init__", self._scalers.add)
        session.at_backward.append(self._note)
        session.at_close.append(self._describe)

    def _note(self, roots: Any) -> None:
        step = self._session.count
        if len(self._weights) < min(step + 1, 2):
            self._weights.append(self._sample_weights())
            if self._session.trial == VARIED and len(self._weights) == 1:
                self._shift_streams()
        for root in (roots if isinstance(roots, (list, tuple)) else [roots]) if step < _MOST_STEPS else ():
            if isinstance(root, self._torch.Tensor) and root.numel() == 1:
                scales = (scaler._scale for scaler in self._scalers if getattr(scaler, "_scale", None) is not None)
                self._losses.setdefault(step, []).append(root.detach() / next(scales, 1))

    def _shift_streams(self) -> None:
        torch = self._torch
        for device in {"cpu", *(weight.device for weight in self._weights[0])}:
            torch.rand(1009, device=device)
        for name in ("random", "numpy.random"):
            for _ in range(1009 * (name in sys.modules)):
                sys.modules[name].random()

    def _sample_weights(self) -> list[Any]:
        if not self._weights:  # a program that has ended has no optimizer left
            groups = [group for known in self._optimizers for group in getattr(known(), "param_groups", ())]
            self._tensors = [weight for group in groups for weight in group["params"]]
        return [_thinned(getattr(weight, "_local_tensor", weight), _WEIGHT_NUMBERS) for weight in self._tensors]

    def _describe(self) -> None:
        losses = [sum(map(float, parts)) for parts in self._losses.values()]
        facts: dict[str, Any] = {"losses": [loss if math.isfinite(loss) else None for loss in losses]}
        if len(self._weights) == 2 and self._weights[0]:
            pairs = enumerate(zip(self._weights[1], self._sample_weights()))
            facts["moved"] = [place for place, (then, now) in pairs if not then.cpu().equal(now.cpu())]
            start = sum(float(sample.abs().sum()) for sample in self._weights[0])
            facts["start"] = start if math.isfinite(start) else None
        self._session.facts.setdefault("training", {}).update(facts)


class Data:
    """Each pass over a data set gets an order that no other use of random numbers changes, and is noted."""

    def __init__(self, session: Session, torch: Any, feed: Loaders) -> None:
        self._session, self._torch, self._feed = session, torch, feed
        self._passes: dict[int, list[dict[str, Any]]] = {}
        self._seeds: dict[int, int] = {}
        iterators, streams = torch.utils.data.dataloader._BaseDataLoaderIter, torch.utils.data._utils.fetch
        around(iterators, "__init__", self._begin)
        around(iterators, "_next_index", self._draw)
        around(iterators, "__next__", self._fetch)
        for method in ("__init__", "fetch"):
            around(streams._IterableDatasetFetcher, method, self._alike_in_each_worker)
        session.at_close.append(self._describe)

    def _begin(self, original: Any, iterator: Any, loader: Any) -> None:
        original(iterator, loader)
        iterator._base_seed ^= (self._session.trial == VARIED) << 20  # the workers' seeds

    def _pass(self, iterator: Any) -> dict[str, Any]:
        """A persistent loader's iterator makes many."""
        sampler, own = getattr(iterator, "_profsweep_pass", (None, {}))
        if sampler is not iterator._sampler_iter:
            passes = self._passes.setdefault(id(iterator._dataset), [])
            own = {"order": [], "content": [], "batches": 0, "ended": False}
            # Workers draw for an iterator that is never read, too.
            own["number"] = sum(bool(earlier["batches"]) for earlier in passes)
            own["is_stream"] = isinstance(iterator._dataset, self._torch.utils.data.IterableDataset)
            passes.append(own)
            iterator._profsweep_pass = iterator._sampler_iter, own
        return own

    def _draw(self, original: Any, iterator: Any) -> Any:
        own = self._pass(iterator)
        if own["order"]:
            index = original(iterator)
        else:
            sampler = getattr(iterator._index_sampler, "sampler", iterator._index_sampler)
            if isinstance(generator := getattr(sampler, "generator", None), self._torch.Generator):
                generator.manual_seed(self._seeds.setdefault(id(generator), generator.initial_seed()) + own["number"])
            with _seeded(self._torch.initial_seed() + own["number"]):
                index = original(iterator)
        if len(own["order"]) < _MOST_BATCHES:
            own["order"].append(self._digest_or_0(index))
        return index

    def _fetch(self, original: Any, iterator: Any) -> Any:
        try:
            batch = original(iterator)
        except StopIteration:
            self._pass(iterator)["ended"] = True
            raise
        own = self._pass(iterator)
        own["batches"] += 1
        if self._session.count < _MOST_BATCHES and own["batches"] <= _MOST_BATCHES:
            own["content"].append(self._digest_or_0(batch))
        return batch

    def _alike_in_each_worker(self, original: Any, fetcher: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Shuffling and augmentation would hide that workers which do not shard a stream give the same samples."""
        calls = fetcher._profsweep_calls = getattr(fetcher, "_profsweep_calls", 0) + 1
        if calls > 2 or not identity.is_loader_worker():
            return original(fetcher, *args, **kwargs)
        info = self._torch.utils.data.get_worker_info()
        with _seeded(info.seed - info.id + calls):
            return original(fetcher, *args, **kwargs)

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
            return zlib.crc32(_thinned(part, _BATCH_NUMBERS).view(torch.uint8).numpy().tobytes(), so_far)
        if hasattr(part, "keys") and hasattr(part, "values"):
            part = list(part.values())
        elif hasattr(part, "__dict__"):
            part = list(vars(part).values())
        if isinstance(part, (list, tuple)):
            for inner in part[:64] if depth else ():
                so_far = self._digest(inner, so_far, depth - 1)
            return so_far
        return zlib.crc32(ascii(part).encode(), so_far) if isinstance(part, (str, bytes, int, float)) else so_far

    def _describe(self) -> None:
        passes = {
            f"{place}.{own['number']}": own
            for place, dataset in enumerate(self._feed.datasets)
            for own in self._passes.get(dataset, [])[:_MOST_BATCHES]
            if own["batches"]
        }
        self._session.facts.setdefault("training", {})["passes"] = passes


def _thinned(tensor: Any, most: int) -> Any:
    """A copy of about so many of its numbers."""
    return (
        tensor.detach()
        .reshape(-1)[:: tensor.numel() // most | 1]
        .clone(memory_format=sys.modules["torch"].contiguous_format)
    )
