"""PopTorch's private names."""

from ...names import Field

IS_TRAINING = Field("_training")
