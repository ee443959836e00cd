"""The one place where the probe patches other libraries.

A `Hook` declares a function of theirs, and ours that runs around each of its calls. Hooks that need each other make up
a `Feature`, which is installed whole or not at all. If a name is missing, or a hook raises, the feature is lost: its
patches are taken back, the user gets a notice, and the program's call goes on as if there had been no hook.

    def time_the_fetch(call):          # a plain function runs before the call
        events.enter("data")
        yield                          # a generator goes on from here after it, even if it raised
        events.leave("data")

    hooks.feature("data_wait").install(Hook("library:Loader.__next__", time_the_fetch))
"""

from __future__ import annotations

import builtins
import functools
import os
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, FunctionType, GeneratorType, SimpleNamespace
from typing import Any, NamedTuple

from . import process
from .names import Name
from .shortcut import Shortcut

# What becomes of a hook whose function is called from code that torch.compile is tracing. It is left out, so that the
# graph is the program's own; or the graph breaks there, and the hook runs outside it; or it is traced like any code.
LEFT_OUT, BREAKS_GRAPH, TRACED = "left out", "breaks graph", "traced"


class Call:
    """One call of a hooked function. Before it, a hook may change it. Afterwards, it has the outcome."""

    __slots__ = ("args", "function", "kwargs", "raised", "rest_of_hook", "result")

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs
        self.result: Any = None
        self.raised: type[BaseException] | None = None
        self.rest_of_hook: Iterator[None] | None = None

    def argument(self, place: int, name: str, default: Any = None) -> Any:
        return self.args[place] if place < len(self.args) else self.kwargs.get(name, default)

    def set_argument(self, place: int, name: str, value: Any) -> None:
        if place < len(self.args):
            self.args = (*self.args[:place], value, *self.args[place + 1 :])
        else:
            self.kwargs = {**self.kwargs, name: value}

    def wrap(self, wrapper: Callable[..., Any]) -> None:
        """Have `wrapper(function, *args, **kwargs)` make the call. What it raises does reach the program."""
        self.function = functools.partial(wrapper, self.function)


class Routine(NamedTuple):
    """For a hook that runs in every step. A watched job only times a call that is like the last: see shortcut.py."""

    phase: str
    is_usual: Callable[[tuple[Any, ...], dict[str, Any]], object]
    """Is given a call's arguments, and must not raise."""


class Hook(NamedTuple):
    target: str | Name | tuple[Any, str]
    """A public name as `module:attribute`, a name from a compat file, or an object and its attribute."""
    function: Callable[[Call], object]
    when_compiled: str = LEFT_OUT
    alias: str = ""
    """A second name of the same function."""
    routine: Routine | None = None


class Hooks:
    """All the features of one process."""

    def __init__(self, report: Callable[[str, Exception], None]) -> None:
        self._report = report
        self.is_compiling: Callable[[], bool] = bool
        """Whether the compiler is tracing the code that asks. Replaced once the program compiles anything."""
        self._patches: list[_Patch] = []
        """The oldest first."""
        self._uncompiled: Callable[[Any], Any] | None = None
        self._is_off = False
        self.shortcut: Shortcut | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """See `_without_globals`."""
        return SimpleNamespace, (), {"is_compiling": bool}

    def feature(self, name: str) -> Feature:
        """Its notice is `lost_<name>`, which says which figures need it."""
        return Feature(self, name, self._report)

    def expect_compiler(self, is_compiling: Callable[[], bool], uncompiled: Callable[[Any], Any]) -> None:
        """`uncompiled` makes a function at which the compiler breaks its graph, and which it leaves alone."""
        if self._uncompiled is None:
            self.is_compiling, self._uncompiled = is_compiling, uncompiled
            for patch in self._patches:
                patch.expect_compiler(uncompiled)

    def apply(self, patch: _Patch) -> None:
        if self._is_off:
            return
        if self._uncompiled:
            patch.expect_compiler(self._uncompiled)
        self._patches.append(patch)
        patch.apply()

    def switch_off(self) -> None:
        """Take back all patches, and make no more."""
        self._is_off = True
        self.remove()

    def remove(self, feature: Feature | None = None) -> None:
        """Take back the patches of one feature, or of all."""
        for patch in self._patches[::-1]:
            if feature in (None, patch.feature):
                patch.is_on = False
            if not patch.is_on:  # also one that was buried under this feature's
                patch.revert()


class Feature:
    def __init__(self, hooks: Hooks, name: str, report: Callable[[str, Exception], None]) -> None:
        self._hooks, self._name, self._report = hooks, name, report
        self.is_lost = False
        self.when_lost: list[Callable[[Exception], object]] = []

    def install(self, *declared: Hook) -> None:
        """May be called again, for classes that the program makes later."""
        self.attempt(self._install, declared)

    def _install(self, declared: tuple[Hook, ...]) -> None:
        expected = [hook for hook in declared if not isinstance(hook.target, Name) or hook.target.is_expected]
        for patch in [_Patch(hook, self, self._hooks) for hook in expected]:
            self._hooks.apply(patch)

    def remove(self) -> None:
        self._hooks.remove(self)

    def attempt(self, function: Callable[..., Any], *args: Any) -> Any:
        """For the feature's code that is no hook. Gives None if the feature is lost, by this call or earlier."""
        if self.is_lost:
            return None
        try:
            return function(*args)
        except Exception as error:
            self.lose(error)
            return None

    def guarded(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return functools.partial(self.attempt, function)

    def lose(self, error: Exception) -> None:
        process.raise_if_programs_own(error)
        if not self.is_lost:
            self.is_lost = True
            self.remove()
            self._report(self._name, error)
            for react in self.when_lost:
                react(error)


class _Patch:
    def __init__(self, hook: Hook, feature: Feature, hooks: Hooks) -> None:
        self.feature, self._hook, self._hooks = feature, hook, hooks
        self._function, self._routine = hook.function, hook.routine or ("", None)
        self._places = [_locate(target) for target in (hook.target, hook.alias) if target]
        self._replaced: list[tuple[Any, str, Any]] = []
        self.is_on = False
        self._enter: Callable[..., Call] = self._run_first_part
        self._leave: Callable[[Call], None] = self._run_rest

    def __reduce__(self) -> tuple[Any, ...]:
        """See `_without_globals`."""
        return SimpleNamespace, (), {"is_on": False}

    def apply(self) -> None:
        self._wrapper = self._wrap(getattr(*self._places[0]))
        for owner, name in self._places:
            earlier = vars(owner).get(name)  # None where a class only inherits it
            setattr(owner, name, self._wrapper)
            self._replaced.append((owner, name, earlier))
        self.is_on = True

    def revert(self) -> None:
        """A wrapper that has since been wrapped by another, or that someone holds, only passes its calls on."""
        for owner, name, earlier in self._replaced:
            if vars(owner).get(name) is not self._wrapper:
                continue
            if earlier is None:
                delattr(owner, name)
            else:
                setattr(owner, name, earlier)

    def expect_compiler(self, uncompiled: Callable[[Any], Any]) -> None:
        if self._hook.when_compiled == BREAKS_GRAPH:
            self._enter, self._leave = uncompiled(self._enter), uncompiled(self._leave)

    def _wrap(self, original: Any) -> Any:
        hooks, is_left_out = self._hooks, self._hook.when_compiled == LEFT_OUT

        def hooked(*args: Any, **kwargs: Any) -> Any:
            is_traced = hooks.is_compiling()
            if (is_left_out and is_traced) or not self.is_on:
                return original(*args, **kwargs)
            shortcut = None if is_traced else hooks.shortcut
            phase, is_usual = self._routine
            if shortcut is not None and is_usual is not None and shortcut.begin(phase, is_usual, args, kwargs):
                try:
                    result = original(*args, **kwargs)
                except BaseException:
                    shortcut.end(phase, False)
                    raise
                shortcut.end(phase, True)
                return result
            call = self._enter(original, args, kwargs)
            try:
                call.result = call.function(*call.args, **call.kwargs)
            except BaseException as error:
                call.raised = type(error)
                raise
            finally:
                self._leave(call)
            return call.result

        wrapper = functools.wraps(original)(_without_globals(hooked))
        is_method = isinstance(self._places[0][0], type)  # those of classes in C++ are built-in functions too
        is_builtin = isinstance(original, (BuiltinFunctionType, _Builtin)) and not is_method
        return _Builtin(original, wrapper) if is_builtin else wrapper

    def _run_first_part(self, original: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        call = Call(original, args, kwargs)
        try:
            rest = self._function(call)
            if type(rest) is GeneratorType:
                call.rest_of_hook = rest
                next(rest, None)
        except Exception as error:
            self.feature.lose(error)
            return Call(original, args, kwargs)
        return call

    def _run_rest(self, call: Call) -> None:
        rest, call.rest_of_hook = call.rest_of_hook, None
        if rest is not None:
            result = call.result
            try:
                next(rest, None)
            except Exception as error:
                call.result = result
                self.feature.lose(error)


def _without_globals(function: Any) -> Any:
    """cloudpickle and dill save a script's classes whole, with any wrapper in them and all that it refers to.

    What they save must load where there is no probe. So a wrapper has none of our globals, and the two objects of ours
    that it holds are saved as stand-ins, with which it only passes its calls on.
    """
    own = {"__name__": __name__, "__builtins__": builtins}
    return FunctionType(function.__code__, own, closure=function.__closure__)


def _locate(target: str | Name | tuple[Any, str]) -> tuple[Any, str]:
    if isinstance(target, tuple):
        return target
    return (Name(target) if isinstance(target, str) else target).locate()


class _Builtin:
    """Stands for a built-in function. A plain function would become a method where a class holds it."""

    def __init__(self, original: Any, hooked: Callable[..., Any]) -> None:
        self.__wrapped__, self._hooked = original, hooked
        for abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            if original in abilities:
                abilities.add(self)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._hooked(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (_Module(self.__wrapped__.__module__.lstrip("_")), self.__wrapped__.__name__)


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return __import__, (self._name,)
