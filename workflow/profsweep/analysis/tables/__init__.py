"""The tables of a run.

Each module here has `of_rank`, which reduces one rank to small frames so that its trace can be let go, and `of_run`,
which makes the finished tables from those frames, joined over the ranks. A frame gains the column `rank` on the way,
and every module sees all frames. A table whose name starts with `_` goes to the analysis's `details`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from profsweep import listing

Frames = Mapping[str, pd.DataFrame]
# Times are in milliseconds, so this keeps every nanosecond.
DECIMALS = 6


def families() -> list[Any]:
    return listing.modules(__name__)


def added(frame: pd.DataFrame, keys: Sequence[str], by: Sequence[str]) -> pd.DataFrame:
    """Sum the rows with equal keys, largest first. A sum of nothing but unknowns is unknown."""
    summed = frame.drop(columns=[] if "rank" in keys else "rank").groupby(list(keys), as_index=False).sum(min_count=1)
    return largest_first(summed, by)


def largest_first(frame: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Rounded first, so that the last bit of a sum does not decide a tie."""
    return frame.round(DECIMALS).sort_values(list(by), ascending=False, kind="stable", ignore_index=True)
