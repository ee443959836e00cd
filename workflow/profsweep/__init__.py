"""Profiling sweeps for model training on HPC clusters.

The names in `__all__` are the public Python interface. Every submodule is private and may change.
"""

# This file is also loaded by Python 3.8 in the training environment, and by every Snakemake job: keep it light.
from __future__ import annotations

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

__version__ = "0.3.0"

_HOMES = {
    "ProfsweepError": "errors",
    "step": "probe.marker",
    "SNAKEFILE": "paths",
    "Collected": "postprocess.study_tables",
    "Comparison": "report.comparison",
    "analyze": "api.analyze",
    "compare": "api.compare",
    "bundle": "api.bundle",
    "doctor": "api.doctor",
    "init": "api.init",
    "profile": "api.profile",
    "plan": "api.run",
    "run": "api.run",
    "scale": "api.scale",
    "Scaled": "api.scale",
    "selftest": "api.selftest",
    "sites": "api.sites",
    "status": "api.status",
    "tune": "api.tune",
    "Tuned": "api.tune",
    "verify": "api.verify",
    "Verified": "api.verify",
    "watch": "api.watch",
    "Watched": "api.watch",
    "Accounted": "api.account",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'profsweep' has no attribute {name!r}")
    return getattr(import_module(f"profsweep.{_HOMES[name]}"), name)


class _Package(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        """Importing a folder such as tune/ must not put it in the place of the function of that name."""
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return import_module, (__name__,)


sys.modules[__name__].__class__ = _Package
