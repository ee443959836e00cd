"""PyTorch: a step ends with the optimizer's update. Lightning and Transformers rely on these hooks too."""

from __future__ import annotations

import functools
import gc
import os
from collections.abc import Callable, Hashable
from importlib import import_module
from types import CodeType, FunctionType
from typing import Any

from .. import cycle, identity
from ..imports import after_import, around
from ..session import Session
from . import torch_checkpoints, torch_graphs
from .torch_by_hand import ByHand
from .torch_forward import Forward
from .torch_loaders import Loaders
from .torch_waits import Waits

_MOST_ALLOCATIONS = 300_000
_OWN_PROFILER = (
    "The program runs a PyTorch profiler of its own, and a process can have only one. "
    "Turn it off, or set `torch.collect` to a pattern that matches its trace files."
)


def install(session: Session, torch: Any) -> None:
    loaders = session.progress.feed = Loaders(session, torch, lambda: session.may_train)
    forward, waits = Forward(session, torch), Waits(session, torch)
    optimizers, backward = _Optimizers(session, torch, forward), _Backward(session, torch, forward, waits, loaders)
    session.at_first_step += [forward.find_models, waits.install]
    torch_graphs.install(session, torch, waits)

    def beware_of_compiler(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        if "compiled" not in session.facts:
            session.attempt("hiding from torch.compile", _hide_from_compiler, torch._dynamo, [optimizers, backward])
        forward.is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", forward.is_compiling)
        counters = torch._dynamo.utils.counters
        # With fullgraph, no frames are counted.
        counted = (("frames", "total"), ("stats", "unique_graphs"))
        session.progress.compilations = lambda: sum(counters.get(kind, {}).get(name, 0) for kind, name in counted)
        session.facts["compiled"] = True
        return original(*args, **kwargs)

    # Only a program that compiles something pays for these precautions.
    after_import("torch._dynamo", lambda dynamo: around(dynamo, "optimize", beware_of_compiler))

    def save(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        if loaders.fetching:
            return original(*args, **kwargs)
        forward.end_validation()
        return session.in_checkpoint(original, *args, **kwargs)

    if session.settings.divert_checkpoints:
        torch_checkpoints.install(session, torch, lambda: loaders.fetching or identity.is_loader_worker())
    around(torch, "save", save)
    if session.trial:
        from ..trial import Data, Training

        Training(session, torch)
        Data(session, torch, loaders)
    if session.trial or session.settings.apply:
        from .. import program, remedies

        remedies.install(session, program.Program(session, torch, forward, loaders))
    if session.settings.tracer == "pytorch":
        _watch_own_profiler(session, torch)
    if session.settings.options.get("memory_snapshot"):
        _record_allocations(session, torch)
    if session.settings.tracer == "dlprof":
        from ..tracers import dlprof

        dlprof.install(session, torch)


def _hide_from_compiler(dynamo: Any, wrappers: list[Any]) -> None:
    """Dynamo breaks its graph at a backward pass and at an update anyway. It must compile none of the probe there."""
    for wrapper in wrappers:
        wrapper._enter, wrapper._leave = dynamo.disable(wrapper._enter), dynamo.disable(wrapper._leave)
    # It would also compile each other function that is called after a break. It may still trace through them.
    package = os.path.dirname(import_module("..inspection", __package__).__file__ or "")
    codes = [item.__code__ for item in gc.get_objects() if type(item) is FunctionType]
    for code in codes:
        if code.co_filename.startswith(package):
            dynamo.eval_frame.skip_code(code)
            codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]


class _Backward:
    def __init__(self, session: Session, torch: Any, forward: Forward, waits: Waits, loaders: Loaders) -> None:
        self._session, self._torch, self._forward, self._waits, self._loaders = session, torch, forward, waits, loaders
        self._by_hand = ByHand(session, torch)
        self._depth, self._is_by_hand = 0, False
        self._outer: dict[int, Hashable] | None = None
        # Tensor.backward calls this.
        around(torch.autograd, "backward", self._run)
        around(torch.autograd, "grad", self._grad)

    def _run(self, original: Any, /, tensors: Any, *args: Any, **kwargs: Any) -> Any:
        self._enter(tensors)
        try:
            return original(tensors, *args, **kwargs)
        finally:
            self._leave()

    def _enter(self, tensors: Any) -> None:
        session = self._session
        self._depth += 1
        if self._depth > 1:  # activation checkpointing runs a pass within the pass
            return
        self._is_by_hand = not (session.may_train or session.settings.marker)
        if self._is_by_hand:
            session.attempt("looking for updates", self._by_hand.before_backward, tensors)
        for note in () if self._waits.capturing else session.at_backward:
            session.attempt("reading the loss", note, tensors)
        self._loaders.use_batches()
        if self._forward.counts_samples:
            self._loaders.model_samples += self._forward.take_samples()
            self._forward.counts_samples = not self._loaders.batches
        if self._forward.validating:
            self._forward.end_validation()
        session.enter("backward")
        # Gradient hooks may step optimizers, and a tracer that starts or stops within the pass crashes the process.
        self._outer, session.postponed = session.postponed, {}
        if self._waits.distributed:
            self._waits.before_backward(tensors)

    def _leave(self) -> None:
        session = self._session
        self._depth -= 1
        if self._depth:
            return
        if self._waits.distributed:
            self._waits.after_backward()
        updates, session.postponed = session.postponed, self._outer
        session.leave("backward")
        if self._is_by_hand:
            session.attempt("looking for updates", self._by_hand.after_backward)
        if updates is not None:
            session.catch_up(updates)

    def _grad(self, original: Any, /, outputs: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if not (self._session.may_train or self._session.settings.marker or "compiled" in self._session.facts):
            self._session.attempt("looking for updates", self._by_hand.before_grad, inputs)
        return original(outputs, inputs, *args, **kwargs)


class _Optimizers:
    def __init__(self, session: Session, torch: Any, forward: Forward) -> None:
        self._session, self._torch, self._forward = session, torch, forward
        self._classes: set[type] = set()
        self._depth = 0
        for method in ("__init__", "__setstate__"):
            around(torch.optim.Optimizer, method, self._adopt)
        # A scaler skips the update when gradients overflow, but the step's work has been done.
        scaler = getattr(getattr(torch, "amp", None), "GradScaler", None) or torch.cuda.amp.GradScaler
        around(scaler, "step", self._scaled_step)

    def _adopt(self, original: Any, optimizer: Any, /, *args: Any, **kwargs: Any) -> None:
        original(optimizer, *args, **kwargs)
        self._session.may_train = self._session.has_torch_optimizer = True
        self._session.progress.prepare()
        if not self._classes:
            self._forward.begin_at_first_call()
        self._session.cycle.unused[id(optimizer)] = optimizer
        if type(optimizer) not in self._classes:
            self._classes.add(type(optimizer))
            around(type(optimizer), "step", self._step)

    def _scaled_step(self, original: Any, scaler: Any, /, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        return self._step(functools.partial(original, scaler), optimizer, *args, **kwargs)

    def _step(self, original: Any, optimizer: Any, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = self._enter(args, kwargs)
        try:
            result = original(optimizer, *args, **kwargs)
        except BaseException:
            self._leave(None)
            raise
        self._leave(optimizer)
        return result

    def _enter(self, args: Any, kwargs: Any) -> Any:
        self._depth += 1
        if self._depth == 1 and self._session.timeline is not None:
            if self._forward.validating:
                self._forward.end_validation()
            if callable(kwargs.get("closure")):
                kwargs = {**kwargs, "closure": self._outside_phase(kwargs["closure"])}
            elif args and callable(args[0]):
                args = (self._outside_phase(args[0]), *args[1:])
            else:
                self._session.enter("optimizer")
        return args, kwargs

    def _outside_phase(self, closure: Callable[..., Any]) -> Callable[..., Any]:
        """A closure holds the forward and backward passes, so the optimizer's own work comes after it."""

        def call(*args: Any, **kwargs: Any) -> Any:
            self._session.leave("optimizer")
            result = closure(*args, **kwargs)
            self._session.enter("optimizer")
            return result

        return call

    def _leave(self, optimizer: Any) -> None:
        session = self._session
        self._depth -= 1
        if session.timeline is None:
            session.cycle.unused.pop(id(optimizer), None)
        if self._depth:  # this optimizer works for another
            return
        session.leave("optimizer")
        for group in getattr(optimizer, "param_groups", ()):
            weights = group["params"]
            if weights:
                if session.timeline is None:
                    session.torch_device = weights[0].device
                # Known by its weights: some programs make a new optimizer for each epoch or step.
                session.update(cycle.OPTIMIZER, (id(weights[0]), id(weights[-1])))
                return


def _record_allocations(session: Session, torch: Any) -> None:
    """From when the program starts its GPU, so that the weights have lines too. Doing so sooner would start it."""

    def record() -> None:
        torch.cuda.memory._record_memory_history(context="alloc", stacks="python", max_entries=_MOST_ALLOCATIONS)

    def check() -> None:
        if not torch.cuda.is_initialized():
            session.warn("`torch.memory_snapshot` did nothing, since the program used no GPU.")

    torch.cuda._lazy_call(lambda: session.attempt("recording allocations", record))
    session.at_close.append(check)


def _watch_own_profiler(session: Session, torch: Any) -> None:
    """A second profiler in one process loses events or crashes it."""
    running: set[int] = set()

    def prepare(original: Any, profile: Any) -> Any:
        if running - {id(profile)}:
            session.fail(_OWN_PROFILER)
        running.add(id(profile))
        return original(profile)

    def finish(original: Any, profile: Any, /, *args: Any) -> Any:
        running.discard(id(profile))
        return original(profile, *args)

    around(torch.autograd.profiler.profile, "_prepare_trace", prepare)
    around(torch.autograd.profiler.profile, "__exit__", finish)
