"""TensorFlow's private names."""

from ...names import Field, Name

CONTEXT = Name("tensorflow.python.eager.context:_context")
CONTEXT_IS_READY = Field("_initialized")
ITERATOR = Name("tensorflow.python.data.ops.iterator_ops:OwnedIterator")
