"""Keras's private names."""

from ...names import Name

JAX_BATCHES = Name("keras.src.backend.jax.trainer:JAXEpochIterator._get_iterator")
FROM_FIT = "_use_cached_eval_dataset"
"""An argument of `evaluate` that only `fit` passes. Without it, an epoch ends after its validation and not before."""
