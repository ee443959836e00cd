"""JAX's private names."""

from ...names import Name

BACKENDS = Name("jax._src.xla_bridge:_backends")
