"""Host memory that rises along a line until a start's last record: since when, where, and towards what limit."""

from dataclasses import dataclass

import numpy as np

from profsweep.analysis.holders import chief_holder
from profsweep.analysis.watched.story import Start
from profsweep.capture import growth
from profsweep.trace.model import Array
from profsweep.trace.readers.probe import Holder
from profsweep.trace.watched import Process

_POINTS = 400
# An allocator may creep by this much before it settles. The share is of what a node holds.
_LEAST_MB, _LEAST_SHARE = 30, 0.02
# A shorter rise may be a first validation or checkpoint.
_FEWEST_ROWS, _SHORTEST_S = 10, 20
# A rank is named if it accounts for this share of the growth.
_OF_A_RANK = 0.75


@dataclass(frozen=True)
class Leak:
    since_unix: float
    mb_a_second: float
    host: str
    rank: int | None
    """None where the node's ranks grow alike."""
    holder: Holder | None
    is_weighed: bool
    """The variables of the rank that grows most have been looked at."""
    last_unix: float
    last_mb: float
    limit_mb: float

    @property
    def full_unix(self) -> float:
        return self.last_unix + max(self.limit_mb - self.last_mb, 0) / self.mb_a_second


def memory_by_host(start: Start, unix: Array, column: str) -> dict[str, Array]:
    """NaN for a node of which a rank was never measured."""
    nodes: dict[str, Array] = {}
    for rank in start.ranks:
        nodes[rank.header.host] = nodes.get(rank.header.host, 0) + _memory(rank, unix, column)
    return nodes


def leak_of(start: Start, limit_mb: float | None) -> Leak | None:
    """Of the node that will be full first. `limit_mb` is Slurm's, if it is known."""
    measured = start.leader.unix[start.leader["own_memory_mb"] >= 0]
    measured = measured[measured > start.span[0]]
    if len(measured) < _FEWEST_ROWS:
        return None
    unix, leaks = np.linspace(measured[0], measured[-1], _POINTS), []
    held = memory_by_host(start, unix[-1:], "memory_mb")
    for host, mb in memory_by_host(start, unix, "own_memory_mb").items():
        if not mb[-1] - mb[_POINTS // 20 :].min() >= _LEAST_MB:
            continue
        knee = _knee(mb)
        line = growth.line_through((unix[knee:] - unix[0]).tolist(), mb[knee:].tolist())
        is_seen = (measured > unix[knee]).sum() >= _FEWEST_ROWS // 2 and unix[-1] - unix[knee] >= _SHORTEST_S
        if line and line.is_clear and is_seen and line.rise >= max(_LEAST_MB, _LEAST_SHARE * mb[-1]):
            ranks = [rank for rank in start.ranks if rank.header.host == host]
            grown = [np.diff(_memory(rank, unix[[knee, -1]], "own_memory_mb"))[0] for rank in ranks]
            worst = ranks[int(np.argmax(grown))]
            rank = worst.record.rank if len(start.ranks) > 1 and max(grown) >= _OF_A_RANK * sum(grown) else None
            limit = min(limit_mb or np.inf, worst.header.memory_limit_mb)
            holding = chief_holder(worst.record.holders, max(grown)), bool(worst.record.tracked_objects)
            leaks.append(Leak(unix[knee], line.slope, host, rank, *holding, unix[-1], float(held[host][0]), limit))
    return min(leaks, key=lambda leak: leak.full_unix, default=None)


def _memory(rank: Process, unix: Array, column: str) -> Array:
    is_known = rank[column] >= 0
    return np.interp(unix, rank.unix[is_known], rank[column][is_known]) if is_known.any() else unix * np.nan


def _knee(mb: Array) -> int:
    """Where a level that then turns into a rise fits best. Memory settles at first, so that part is left out."""
    settled = _POINTS // 20
    places, values = np.arange(settled, _POINTS), mb[settled:] - mb[settled:].mean()
    knees = places[: -_POINTS // 40]
    ramps = np.maximum(places - knees[:, None], 0).astype(float)
    ramps -= ramps.mean(axis=1, keepdims=True)
    knee = int(knees[np.argmax(ramps @ values / np.linalg.norm(ramps, axis=1))])
    return 0 if knee <= settled + 2 else knee
