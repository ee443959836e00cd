"""Keras 2 and 3, on any backend: `fit` by its callbacks, and a hand-written loop by its optimizer."""

from __future__ import annotations

from typing import Any

from .. import cycle
from ..imports import around, before, loaded
from ..session import Session
from .tensorflow import graphs

_OWNER = "keras"


def install(session: Session, keras: Any) -> None:
    hooks = _Keras(session)
    callbacks, optimizer = keras.callbacks.CallbackList, keras.optimizers.Optimizer
    around(keras.Model, "fit", hooks.fit)
    before(callbacks, "on_train_batch_begin", lambda _: session.begin())
    # Ahead of the program's own callbacks, which may save a checkpoint.
    before(callbacks, "on_train_batch_end", hooks.end_batch)
    before(callbacks, "on_epoch_end", lambda _: session.end_epoch(_OWNER))
    # With TensorFlow, batches are fetched inside the graph, where only `xprof` sees the wait.
    around(loaded("keras.src.backend.jax.trainer:JAXEpochIterator"), "_get_iterator", hooks.batches)
    around(keras.Model, "evaluate", hooks.evaluate)
    for method in ("save", "save_weights"):
        around(keras.Model, method, session.in_checkpoint)
    around(optimizer, "apply" if hasattr(optimizer, "apply") else "apply_gradients", hooks.apply)


class _Keras:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._fitting = self._applying = False
        self._calls: dict[int, int] = {}

    def fit(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._session.epoch_owner, self._fitting, self._session.may_train = _OWNER, True, True
        try:
            return original(*args, **kwargs)
        finally:
            self._fitting = False

    def batches(self, original: Any, /, *args: Any) -> Any:
        fetch, batches = self._session.in_phase("data"), original(*args)
        while (batch := fetch(next, batches, None)) is not None:
            yield batch

    def end_batch(self, callbacks: Any) -> None:
        model = getattr(callbacks, "model", None)
        batches = getattr(model, "steps_per_execution", 1)
        if isinstance(batches, int) and batches > 1:
            self._session.warn(f"Keras runs {batches} batches in one call (steps_per_execution), and a step is a call.")
        self._update(cycle.FRAMEWORK, _OWNER, getattr(model, "optimizer", None))

    def evaluate(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("_use_cached_eval_dataset"):  # only `fit` passes this, at the end of an epoch
            self._session.end_epoch(_OWNER)
        return self._session.in_validation(original, *args, **kwargs)

    def apply(self, original: Any, optimizer: Any, /, *args: Any, **kwargs: Any) -> Any:
        def update() -> None:
            self._update(cycle.OPTIMIZER, id(optimizer), optimizer)

        if self._fitting or self._applying or graphs.defer(id(optimizer), update):
            return original(optimizer, *args, **kwargs)
        self._applying = True
        try:
            result = self._session.in_phase("optimizer")(original, optimizer, *args, **kwargs)
        finally:
            self._applying = False
        update()
        return result

    def _update(self, level: int, key: object, optimizer: Any) -> None:
        inner = getattr(optimizer, "inner_optimizer", optimizer)
        calls = self._calls[id(optimizer)] = self._calls.get(id(optimizer), 0) + 1
        if calls % (getattr(inner, "gradient_accumulation_steps", None) or 1) == 0:
            self._session.update(level, key)
