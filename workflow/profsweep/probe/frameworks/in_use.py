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
    """Asking JAX itself would start its devices. A version that does not let us look is taken to run if imported."""
    try:
        return "jax" in sys.modules and bool(jax.BACKENDS.get())
    except MissingNameError:
        return True


def _tensorflow_is_running() -> bool:
    try:
        context = tensorflow.CONTEXT.get() if "tensorflow" in sys.modules else None
        return context is not None and bool(tensorflow.CONTEXT_IS_READY.of(context))
    except MissingNameError:
        return True
