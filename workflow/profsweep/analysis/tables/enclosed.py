"""enclosed_kernels: for each operator, the GPU work that it and the operators within it launch."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from profsweep.analysis.arrays.grouping import NS_PER_MS, group, slices, totals
from profsweep.analysis.rank.activity import Activity
from profsweep.analysis.rank.model import Rank
from profsweep.analysis.tables import Frames
from profsweep.analysis.tables.arithmetic import counted_calls
from profsweep.analysis.tables.lines import launching_stacks
from profsweep.trace.model import UNKNOWN, Array


def of_rank(rank: Rank, activities: Sequence[Activity]) -> Frames:
    rows = np.flatnonzero(rank.in_window & (rank.operator != UNKNOWN))
    if not len(rows):
        columns = {"stack": "", "op": "", "shapes": "", "name": "", "calls": 0, "gpu_ms": 0.0}
        return {"enclosed": pd.DataFrame(columns, index=[])}
    counted = rank.operators.around(counted_calls(rank))
    return {
        "enclosed": pd.concat([_totals(rank, rows[part], counted) for part in slices(len(rows))], ignore_index=True)
    }


def of_run(frames: Frames) -> Frames:
    """The table needs the kernels' ids, so kernels.py finishes it."""
    return {}


def _totals(rank: Rank, rows: Array, counted: Array) -> pd.DataFrame:
    """`counted` has for each operator the call around it whose arithmetic the roofline counts."""
    stacks, texts = pd.factorize(launching_stacks(rank, rows))
    places, ops = _operators_around(rank, rank.operator[rows])
    rows, operators = rows[places], rank.operators.ranges
    call = counted[rank.operator[rows]]
    shapes = np.where((call != UNKNOWN) & (operators.name[call] == ops), operators.shapes[call], UNKNOWN)
    keys = {"op": ops, "shapes": shapes, "name": rank.work.name[rows]}
    table = totals({"stack": stacks[places], **keys}, gpu_ms=rank.duration_ns[rows] / NS_PER_MS)
    return pd.DataFrame(table | {"stack": texts[table["stack"]]} | {key: rank.names[table[key]] for key in keys})


def _operators_around(rank: Rank, innermost: Array) -> tuple[Array, Array]:
    """Pairs of a place in `innermost` and the name of that operator or of one around it."""
    place, operator = np.arange(len(innermost)), innermost
    pairs = []
    while len(place):
        pairs.append((place, rank.operators.ranges.name[operator]))
        outer = rank.operators.parent[operator]
        place, operator = place[outer != UNKNOWN], outer[outer != UNKNOWN]
    places, names = map(np.concatenate, zip(*pairs, strict=True))
    # An operator that calls itself, as under autocast, encloses the work only once.
    _, distinct = group(places, names)
    return places[distinct], names[distinct]
