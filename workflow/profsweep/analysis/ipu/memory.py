"""Tile memory, which Poplar lays out when it compiles. A model fits only if its fullest tile does."""

from typing import Any

import numpy as np
import pandas as pd

from profsweep.trace.popvision import Profile

KB = 2**10
MB = 2**20
# A chart of more points than this shows no more.
_POINTS = 368
_CATEGORIES = {
    "vertexCode": "vertex code",
    "controlCode": "control code",
    "constant": "constants",
    "internalExchangeCode": "exchange code",
    "globalExchangeCode": "exchange code",
    "hostExchangeCode": "exchange code",
}


def by_tile(profile: Profile) -> pd.DataFrame:
    always, packed, peak = (
        np.array(values) / KB for values in (profile.always_live_bytes, profile.without_gaps_bytes, profile.peak_bytes)
    )
    numbers = np.arange(len(peak))
    return pd.DataFrame(
        {
            "tile": numbers,
            "ipu": numbers // profile.tiles_per_ipu,
            "peak_kb": peak,
            "headroom_kb": profile.bytes_per_tile / KB - peak,
            "always_live_kb": always,
            "not_always_live_kb": packed - always,
            "gaps_kb": peak - packed,
        }
    )


def metrics(profile: Profile, tiles: pd.DataFrame) -> dict[str, Any]:
    fullest, mean = tiles.iloc[int(tiles["peak_kb"].argmax())], tiles["peak_kb"].mean()
    capacity = profile.bytes_per_tile / KB
    return {
        "tile_memory_pct": 100 * fullest["peak_kb"] / capacity,
        "tile_memory_kb": capacity,
        "tile_peak_kb": fullest["peak_kb"],
        "tile_always_live_kb": fullest["always_live_kb"],
        "tile_headroom_kb": fullest["headroom_kb"],
        "tile_mean_kb": mean,
        "tile_memory_imbalance_pct": 100 * (fullest["peak_kb"] / mean - 1) if mean else None,
        "tiles_out_of_memory": int((tiles["headroom_kb"] < 0).sum()),
        "peak_memory_mb": by_ipu(tiles)["memory_mb"].max(),
    }


def by_ipu(tiles: pd.DataFrame) -> pd.DataFrame:
    groups = tiles.groupby("ipu")
    return pd.DataFrame(
        {
            "memory_mb": groups["peak_kb"].sum() / KB,
            "always_live_mb": groups["always_live_kb"].sum() / KB,
            "tile_peak_kb": groups["peak_kb"].max(),
            "tile_mean_kb": groups["peak_kb"].mean(),
            "tile_headroom_kb": groups["headroom_kb"].min(),
        }
    )


def tables(profile: Profile, tiles: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {
        "ipu_tiles": tiles.sort_values("peak_kb", ascending=False, kind="stable", ignore_index=True),
        "ipu_tile_map": _peaks(tiles, "peak_kb"),
        "ipu_liveness": _liveness(profile),
        "ipu_memory": _categories(profile),
        "ipu_variables": _variables(profile),
    }


def _peaks(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Of each stretch of neighbouring rows, the highest."""
    stretch = np.arange(len(table)) // max(1, -(-len(table) // _POINTS))
    return table.loc[table[column].groupby(stretch).idxmax()].reset_index(drop=True)


def _liveness(profile: Profile) -> pd.DataFrame:
    """Over all tiles. Poplar gives what comes and goes for one replica only."""
    passing = np.array(profile.not_always_live_bytes, float) * profile.replicas / MB
    always = sum(profile.always_live_bytes) / MB
    table = pd.DataFrame({"program_step": range(len(passing)), "always_live_mb": always, "live_mb": always + passing})
    return _peaks(table, "live_mb")


def _categories(profile: Profile) -> pd.DataFrame:
    sizes: dict[str, int] = {}
    for category, size in profile.category_bytes.items():
        name = _CATEGORIES.get(category, category)
        sizes[name] = sizes.get(name, 0) + size
    packed, whole = sum(profile.without_gaps_bytes), sum(profile.peak_bytes)
    sizes |= {"variables and other": max(packed - sum(sizes.values()), 0), "gaps": whole - packed}
    table = pd.DataFrame({"name": list(sizes), "size_mb": np.array(list(sizes.values())) / MB})
    table["share_pct"] = 100 * table["size_mb"] / table["size_mb"].sum()
    return table.sort_values("size_mb", ascending=False, kind="stable", ignore_index=True)


def _variables(profile: Profile) -> pd.DataFrame:
    groups = {"always": profile.always_live_variables, "at the peak": profile.peak_variables}
    rows = [(name, live, size / MB) for live, sizes in groups.items() for name, size in sizes.items()]
    table = pd.DataFrame(rows, columns=["name", "live", "size_mb"])
    return table.sort_values("size_mb", ascending=False, kind="stable", ignore_index=True)
