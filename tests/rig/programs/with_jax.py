"""An endless JAX training. The host hands over a step far sooner than it is done."""

import jax
import jax.numpy as jnp


def loss(weights, inputs):
    return jnp.mean((jnp.tanh(inputs @ weights) @ weights) ** 2)


@jax.jit
def train_step(weights, inputs):
    return weights - 0.01 * jax.grad(loss)(weights, inputs)


weights = inputs = jnp.ones((384, 384))
while True:
    weights = train_step(weights, inputs)
