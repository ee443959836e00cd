"""Forward passes and validation in a plain PyTorch loop.

A hook on every module would slow a deep model, and a hook on an instance would be saved with it. So only the classes
of the outermost modules are hooked, once the first step has shown which they are.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from ... import heap
from ...hooks import Call, Hook, Routine
from ...parts import Probe
from .loader import leading_size

# Stands among the ids of the models for any loader.
_LOADER = 0


def _all_modules(torch: Any) -> list[Any]:
    return heap.objects(lambda kind: issubclass(kind, torch.nn.Module))


def outermost_modules(torch: Any) -> list[Any]:
    modules: list[Any] = []
    inner: set[int] = set()
    for item in _all_modules(torch):
        with suppress(AttributeError):  # it is still being made
            inner.update(id(child) for _, child in torch.nn.Module.named_children(item))
            modules.append(item)
    return [module for module in modules if id(module) not in inner]


class Forward:
    def __init__(self, probe: Probe, torch: Any) -> None:
        self._events, self._facts, self._torch = probe.events, probe.link.facts, torch
        self.feature = probe.hooks.feature("models")
        self._before_first_step = probe.hooks.feature("forward")
        self.is_compiling: Callable[[], bool] = lambda: False
        """Replaced once the program compiles anything. An export calls the model, and that is no forward pass."""
        self.at_models: Callable[[list[Any]], None] = lambda models: None
        """Is given the outermost of those that are trained."""
        self.at_training_call: list[Callable[[Any, Any], None]] = []
        """From the second step on, each is given such a model and the arguments that it is trained with."""
        self._models: set[int] = set()
        self._trained: set[int] = set()
        self._trained_models: list[weakref.ref[Any]] = []
        self._is_validating = False
        self._evaluated: dict[int, tuple[int, int]] = {}
        """The last two steps in which each was called to evaluate: the trained models, and copies such as an EMA."""
        self._counts_samples = False
        self._samples = 0
        self.feature.when_lost.append(lambda error: self.end_validation())
        self.feature.install(Hook("gc:freeze", lambda call: heap.keep_in_sight(_all_modules(torch))))
        probe.events.first_boundary.listen(self._before_first_step.remove)
        probe.events.first_boundary.listen(self.feature.guarded(self._find_models))

    def begin_at_first_call(self) -> None:
        """With no step to skip and no loader, the first call of any module opens the window."""
        if self._events.wants_beginning and not self._events.has_marker:
            self._before_first_step.install(Hook("torch:nn.Module.__call__", self._first_call))

    def _first_call(self, call: Call) -> Iterator[None]:
        if not self._events.epoch_owner and self._torch.is_grad_enabled():
            self._events.begin()
            yield from self._call(call)

    def _find_models(self) -> None:
        base = self._torch.nn.Module
        pending = outermost_modules(self._torch)
        modules = [module for root in pending for module in root.modules()]
        models = []
        while pending:
            module = pending.pop()
            if type(module).forward is base.forward and "forward" not in vars(module):  # only a container
                pending += module.children()
                continue
            models.append(module)
            if module.training and any(weight.requires_grad for weight in module.parameters()):
                self._trained.add(id(module))
        outermost = [model for model in models if id(model) in self._trained]
        self._trained_models = list(map(weakref.ref, outermost))
        self._evaluated[_LOADER] = (-2, -2)
        self._counts_samples = len(self._trained) == 1 and all(vars(one).get("batch_first", True) for one in modules)
        if "compiled" not in self._facts:  # a hook on a compiled model's class would have it compiled again
            self._add_wrapped(models)
        self._models = set(map(id, models))
        trained = {type(model) for model in models if id(model) in self._trained}
        for model in models:
            if type(model) in trained:  # a copy may be a teacher, which the step just made has called
                last = -2 if id(model) in self._trained else self._events.count - 1
                self._evaluated[id(model)] = (last, last)
        routine = Routine("forward", lambda args, kwargs: id(args[0]) in self._trained and args[0].training)
        for kind in set(map(type, models)):
            calling = Hook((kind, "__call__"), self._call, routine=routine)
            self.feature.install(calling, Hook((kind, "train"), self._set_mode))
        self.at_models(outermost)

    def _add_wrapped(self, models: list[Any]) -> None:
        """One rank may validate on the model inside DDP."""
        for outer in models:
            if (wrapped := dict(outer.named_children()).get("module")) is not None:
                models.append(wrapped)
                if id(outer) in self._trained:
                    self._trained.add(id(wrapped))

    def _call(self, call: Call) -> Iterator[None]:
        events, module = self._events, call.args[0]
        if id(module) not in self._models or not events.is_training_thread() or self.is_compiling():
            return
        if id(module) in self._evaluated and not events.has_marker:
            if not (module.training or self._torch.is_grad_enabled()):
                if not self._evaluates_in_every_step(id(module)) and not self._is_validating:
                    self._is_validating = events.enter("validation")
            elif id(module) in self._trained:
                self.end_validation()
                if self._counts_samples:
                    self._samples = leading_size(self._torch, (call.args[1:], call.kwargs))
                for listener in self.at_training_call:
                    listener(module, (call.args[1:], call.kwargs))
        if events.enter("forward"):
            yield
            events.leave("forward")

    def before_loading(self, feeds_training: bool) -> None:
        """A validation begins with its loader, whose workers may take long to start. An epoch does not belong to it."""
        if not self._trained_models or self._events.has_marker:
            return
        evaluates = any(not getattr(model(), "training", True) for model in self._trained_models)
        has_gradients = self._torch.is_grad_enabled()
        if feeds_training and has_gradients:
            self.end_validation()
        elif (evaluates or not (has_gradients or feeds_training)) and not self._is_validating:
            self._is_validating = not self._evaluates_in_every_step(_LOADER) and self._events.enter("validation")

    def take_samples(self) -> int:
        """The size of the batch that the only trained model was last given, once."""
        samples, self._samples = self._samples, 0
        return samples

    def before_backward(self, counts_samples: bool) -> None:
        self._counts_samples = self._counts_samples and counts_samples
        self.end_validation()

    def _evaluates_in_every_step(self, model: int) -> bool:
        """Then it is part of training, as a GAN's sampling or an agent's acting is."""
        step, (earlier, last) = self._events.count, self._evaluated[model]
        if last != step:
            earlier, _ = self._evaluated[model] = last, step
        return earlier == step - 1

    def _set_mode(self, call: Call) -> Iterator[None]:
        yield
        if call.args[0].training and id(call.args[0]) in self._trained:
            self.end_validation()

    def end_validation(self) -> None:
        """Validation lasts from its loader's start, or a model's first call in eval mode, until training goes on."""
        if self._is_validating and self._events.is_training_thread():
            self._is_validating = False
            self._events.leave("validation")
