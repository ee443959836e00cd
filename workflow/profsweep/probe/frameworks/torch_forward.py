"""Forward passes and validation in a plain PyTorch loop.

A hook on every module would slow a deep model, and a hook on an instance would be saved with it. So only the classes
of the outermost modules are wrapped, once the first step has shown which they are.
"""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import Any

from ..imports import around
from ..session import Session
from .torch_loaders import leading_size


def outermost_modules(torch: Any) -> list[Any]:
    # isinstance would wake lazy objects by asking for their class.
    modules = [
        item for item in gc.get_objects() if issubclass(type(item), torch.nn.Module) and "_modules" in vars(item)
    ]
    inner = {id(child) for module in modules for child in module._modules.values()}
    return [module for module in modules if id(module) not in inner]


class Forward:
    def __init__(self, session: Session, torch: Any) -> None:
        self._session, self._torch = session, torch
        self.is_compiling: Callable[[], bool] = lambda: False
        """Replaced once the program compiles anything."""
        self._in_forward = session.in_phase("forward")
        self._models: set[int] = set()
        self._trained: set[int] = set()
        self.validating = False
        self._evaluated: dict[int, tuple[int, int]] = {}
        """The last two steps in which each was called to evaluate: the trained models, and copies such as an EMA."""
        self._plain_call: Any = None
        self.counts_samples = False
        self._samples = 0
        self.at_models: Callable[[list[Any]], None] = lambda models: None
        """Is given the outermost of those that are trained."""

    def begin_at_first_call(self) -> None:
        """With no step to skip and no loader, the first call of any module opens the window."""
        if self._session.awaits_beginning and not self._session.settings.marker:
            self._plain_call = self._torch.nn.Module.__call__
            around(self._torch.nn.Module, "__call__", self._first_call)

    def _first_call(self, original: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not self.is_compiling() and not self._session.epoch_owner and self._torch.is_grad_enabled():
            self._session.begin()
            return self._call(original, module, *args, **kwargs)
        return original(module, *args, **kwargs)

    def find_models(self) -> None:
        base = self._torch.nn.Module
        if self._plain_call is not None:
            base.__call__ = self._plain_call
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
        self.counts_samples = len(self._trained) == 1 and all(vars(one).get("batch_first", True) for one in modules)
        # One rank validates on the model inside DDP. A wrapper on a compiled model's class would have it recompiled.
        for outer in [] if "compiled" in self._session.facts else models:
            if (wrapped := outer._modules.get("module")) is not None:
                models.append(wrapped)
                if id(outer) in self._trained:
                    self._trained.add(id(wrapped))
        self._models = set(map(id, models))
        trained = {type(model) for model in models if id(model) in self._trained}
        for model in models:
            if type(model) in trained:  # a copy may be a teacher, which the step just made has called
                last = -2 if id(model) in self._trained else self._session.count - 1
                self._evaluated[id(model)] = (last, last)
        for kind in set(map(type, models)):
            around(kind, "__call__", self._call)
            around(kind, "train", self._set_mode)
        self.at_models(outermost)

    def _call(self, original: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self.is_compiling() or id(module) not in self._models:
            return original(module, *args, **kwargs)
        if id(module) in self._evaluated and not self._session.settings.marker:
            if not (module.training or self._torch.is_grad_enabled()):
                if not self._evaluates_in_every_step(id(module)) and not self.validating:
                    self.validating = self._session.enter("validation")
            elif id(module) in self._trained:
                self.end_validation()
                if self.counts_samples:
                    self._samples = leading_size(self._torch, (args, kwargs))
        return self._in_forward(original, module, *args, **kwargs)

    def take_samples(self) -> int:
        """The size of the batch that the only trained model was last given, once."""
        samples, self._samples = self._samples, 0
        return samples

    def _evaluates_in_every_step(self, model: int) -> bool:
        """Then it is part of training, as a GAN's sampling or an agent's acting is."""
        step, (earlier, last) = self._session.count, self._evaluated[model]
        if last != step:
            earlier, _ = self._evaluated[model] = last, step
        return earlier == step - 1

    def _set_mode(self, original: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = original(module, *args, **kwargs)
        if not self.is_compiling() and module.training and id(module) in self._trained:
            self.end_validation()
        return result

    def end_validation(self) -> None:
        """Validation lasts from a trained model's first call in eval mode until training goes on."""
        if self.validating:
            self.validating = False
            self._session.leave("validation")
