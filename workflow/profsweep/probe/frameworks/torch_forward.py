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


class Forward:
    def __init__(self, session: Session, torch: Any) -> None:
        self._session, self._torch = session, torch
        self.is_compiling: Callable[[], bool] = lambda: False
        """Replaced once the program compiles anything."""
        self._in_forward = session.in_phase("forward")
        self._models: set[int] = set()
        self._trained: set[int] = set()
        self.validating = False
        self._evaluated = (-2, -2)
        self._plain_call: Any = None
        self.counts_samples = False
        self._samples = 0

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
        # isinstance would wake lazy objects by asking for their class.
        modules = [item for item in gc.get_objects() if issubclass(type(item), base) and "_modules" in vars(item)]
        inner = {id(child) for module in modules for child in module._modules.values()}
        pending = [module for module in modules if id(module) not in inner]
        classes = set()
        while pending:
            module = pending.pop()
            if type(module).forward is base.forward and "forward" not in vars(module):  # only a container
                pending += module.children()
                continue
            classes.add(type(module))
            self._models.add(id(module))
            if module.training and any(weight.requires_grad for weight in module.parameters()):
                self._trained.add(id(module))
        self.counts_samples = len(self._trained) == 1 and all(vars(one).get("batch_first", True) for one in modules)
        for kind in classes:
            around(kind, "__call__", self._call)
            around(kind, "train", self._set_mode)

    def _call(self, original: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self.is_compiling() or id(module) not in self._models:
            return original(module, *args, **kwargs)
        if id(module) in self._trained and not self._session.settings.marker:
            evaluates = not (module.training or self._torch.is_grad_enabled())
            if self.validating and not evaluates:
                self.end_validation()
            elif evaluates and not self.validating and not self._evaluates_in_every_step():
                self.validating = self._session.enter("validation")
            elif not evaluates and self.counts_samples:
                self._samples = leading_size(self._torch, (args, kwargs))
        return self._in_forward(original, module, *args, **kwargs)

    def take_samples(self) -> int:
        """The size of the batch that the only trained model was last given, once."""
        samples, self._samples = self._samples, 0
        return samples

    def _evaluates_in_every_step(self) -> bool:
        """Then it is part of training, as a GAN's sampling or an agent's acting is."""
        step = self._session.count
        if self._evaluated[1] != step:
            self._evaluated = (self._evaluated[1], step)
        return self._evaluated[0] == step - 1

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
