"""The variable of the user's that a growth in memory is put down to."""

from collections.abc import Iterable

from profsweep.trace.readers.probe import Holder

# A variable is named if it accounts for this share of the growth. It was last weighed some time before the end.
_LEAST_SHARE = 0.2


def chief_holder(holders: Iterable[Holder], grown_mb: float) -> Holder | None:
    """One that keeps an autograd graph comes first, whatever it weighs."""
    holder = max(holders, key=lambda one: (one.keeps_graph, one.grown_mb), default=None)
    return holder if holder and (holder.keeps_graph or holder.grown_mb >= _LEAST_SHARE * grown_mb) else None
