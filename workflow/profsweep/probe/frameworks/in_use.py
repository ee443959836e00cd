"""Which framework the program computes with. One may import another, as for its loader."""

from __future__ import annotations

import sys

from ..events import Events
from ..names import MissingNameError
from .jax import compat as jax
from .tensorflow import compat as tensorflow


def is_torch(events: Events) -> bool:
    return events.has_torch_optimizer or ("torch.nn" in sys.modules and not other_framework())


def other_framework() -> str:
    """`jax` or `tensorflow`, if it has computed anything."""
    if jax_is_running():
        return "jax"
    return "tensorflow" if _tensorflow_is_running() else ""


def jax_is_running() -> bool:
    """Asking JAX itself would start its devices."""
    try:
        return sys.modules.get("jax") is not None and bool(jax.BACKENDS.get())
    except MissingNameError:
        return _guess()


def _tensorflow_is_running() -> bool:
    try:
        context = None if sys.modules.get("tensorflow") is None else tensorflow.CONTEXT.get()
        return context is not None and bool(tensorflow.CONTEXT_IS_READY.of(context))
    except MissingNameError:
        return _guess()


def _guess() -> bool:
    """For a framework that is imported, in a version that does not let us look."""
    return "torch.nn" not in sys.modules
