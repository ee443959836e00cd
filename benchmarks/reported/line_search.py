"""github.com/google-deepmind/optax/issues/1171: lax.while_loop gets new closures in each update, and compiles them."""

import jax
import jax.numpy as jnp

import profsweep

inputs = jax.random.normal(jax.random.key(0), (256, 64))


@jax.jit
def loss_of(weights):
    return jnp.mean((jnp.tanh(inputs @ weights) - inputs) ** 2)


def update(weights):
    loss, gradient = jax.value_and_grad(loss_of)(weights)
    rate = jax.lax.while_loop(
        lambda rate: loss_of(weights - rate * gradient) > loss, lambda rate: rate / 2, 1.0
    )  # the cause
    return weights - rate * gradient


weights = jnp.zeros((64, 64))
for _ in range(400):
    weights = update(weights).block_until_ready()
    profsweep.step()
