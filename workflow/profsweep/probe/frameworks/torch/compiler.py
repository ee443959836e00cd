"""Keeps the probe out of what torch.compile compiles, and counts the compilations, with their reason.

Only a program that compiles something pays for these precautions.
"""

from __future__ import annotations

import pkgutil
import re
import sys
from importlib import import_module
from types import CodeType, FunctionType
from typing import Any

from ... import heap, libraries, places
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
    spots: dict[places.Spot, None] = {}
    """Where the program calls torch.compile."""

    def prepare_hooks() -> None:
        probe.hooks.expect_compiler(compat.IS_TRACED.get(), compat.DISABLE.get())
        forward.is_compiling = compat.IS_COMPILING.get()

    def count(counts: Counts) -> None:
        counters = compat.COUNTERS.get()
        counts.compilations = sum(counters.get(kind, {}).get(name, 0) for kind, name in _COUNTED)

    def explain() -> None:
        probe.link.record["compiler"] = {"spots": list(spots)[:2], **_why_again()}

    def before_compiling(call: Call) -> None:
        spots.setdefault(places.callers_spot())
        if not call.kwargs.get("disable"):
            probe.link.facts["compiles"] = True
        if "compiled" not in probe.link.facts:
            probe.events.summing_up.listen(probe.hooks.feature("reasons_to_compile").guarded(explain))
            probe.link.facts["compiled"] = True
            probe.events.counting.listen(counting.guarded(count))
            prepare_hooks()
            _hide_all_code()

    def do_without(error: Exception) -> None:
        """The compiler would make a graph of the hook around each model, and compile the model again for it."""
        forward.feature.lose(error)
        counting.attempt(prepare_hooks)

    hiding.when_lost.append(do_without)
    hiding.install(Hook("gc:freeze", lambda call: heap.keep_in_sight(_our_functions())))
    after_import(compat.DYNAMO, lambda _: hiding.install(Hook(compat.OPTIMIZE, before_compiling)))


def _why_again() -> dict[str, Any]:
    """The function that was compiled again most often, and the last check that its earlier versions failed."""
    failures = compat.GUARD_FAILURES.get()
    if not failures:
        return {}
    code = max(failures, key=lambda code: len(failures[code]))
    reason = re.sub(r"^\S+/\d+: ", "", str(failures[code][-1]).strip().partition("\n")[0].partition(" # ")[0])
    given_up = compat.COUNTERS.get().get("unimplemented", ())
    return {
        "function": "" if libraries.installed_package(code.co_filename) == "torch" else code.co_name,
        "reason": reason.strip()[:200],
        "has_given_up": any(re.search("(recompile|cache.size).limit", str(why)) for why in given_up),
    }


def _hide_all_code() -> None:
    """Dynamo would compile each function that is called after a break in its graph. It may still trace through them."""
    skip_code = compat.SKIP_CODE.get()
    for module in pkgutil.walk_packages(_PROBE.__path__, f"{_PROBE.__name__}."):  # some are needed only later
        import_module(module.name)
    codes = [function.__code__ for function in _our_functions()]
    for code in codes:
        skip_code(code)
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]


def _our_functions() -> list[FunctionType]:
    functions = heap.objects(lambda kind: kind is FunctionType)
    return [function for function in functions if function.__code__.co_filename.startswith(places.PROBE_FOLDER)]
