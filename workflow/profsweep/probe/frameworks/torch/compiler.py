"""Keeps the probe out of what torch.compile compiles, and counts the compilations.

Only a program that compiles something pays for these precautions.
"""

from __future__ import annotations

import gc
import os
import pkgutil
import sys
from importlib import import_module
from types import CodeType, FunctionType

from ...events import Counts
from ...hooks import Call, Hook
from ...imports import after_import
from ...parts import Probe
from . import compat
from .forward import Forward

_PROBE = sys.modules[__name__.partition(".frameworks.")[0]]
# With fullgraph, no frames are counted.
_COUNTED = (("frames", "total"), ("stats", "unique_graphs"))


def attach(probe: Probe, forward: Forward) -> None:
    hiding, counting = probe.hooks.feature("hiding"), probe.hooks.feature("compilations")

    def prepare_hooks() -> None:
        probe.hooks.expect_compiler(compat.IS_TRACED.get(), compat.DISABLE.get())
        forward.is_compiling = compat.IS_COMPILING.get()

    def count(counts: Counts) -> None:
        counters = compat.COUNTERS.get()
        counts.compilations = sum(counters.get(kind, {}).get(name, 0) for kind, name in _COUNTED)

    def before_compiling(call: Call) -> None:
        if "compiled" not in probe.link.facts:
            probe.link.facts["compiled"] = True
            probe.events.counting.listen(counting.guarded(count))
            prepare_hooks()
            _hide_all_code()

    def do_without(error: Exception) -> None:
        """The compiler would make a graph of the hook around each model, and compile the model again for it."""
        forward.feature.lose(error)
        counting.attempt(prepare_hooks)

    hiding.when_lost.append(do_without)
    after_import(compat.DYNAMO, lambda _: hiding.install(Hook(compat.OPTIMIZE, before_compiling)))


def _hide_all_code() -> None:
    """Dynamo would compile each function that is called after a break in its graph. It may still trace through them."""
    skip_code, folder = compat.SKIP_CODE.get(), os.path.join(_PROBE.__path__[0], "")
    for module in pkgutil.walk_packages(_PROBE.__path__, f"{_PROBE.__name__}."):  # some are needed only later
        import_module(module.name)
    codes = [item.__code__ for item in gc.get_objects() if type(item) is FunctionType]
    for code in codes:
        if code.co_filename.startswith(folder):
            skip_code(code)
            codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
