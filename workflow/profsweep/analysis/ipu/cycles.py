"""Where the tiles' cycles go, in the first recorded run of the program that computes most."""

from typing import Any

import numpy as np
import pandas as pd

from profsweep.trace.popvision import COMPUTE, Profile, Program

# Poplar's types of step, grouped as Graphcore's own reptil library does, with both kinds of exchange together.
_KINDS = {
    COMPUTE: "compute",
    "DoExchange": "exchange",
    "GlobalExchange": "exchange",
    "Sync": "sync",
    "SyncAns": "sync",
    "StreamCopyBegin": "host_io",
    "StreamCopyMid": "host_io",
    "StreamCopyEnd": "host_io",
}
SHARES = [f"ipu_{kind}_pct" for kind in (*dict.fromkeys(_KINDS.values()), "other")]


def by_step_type(profile: Profile) -> pd.DataFrame:
    """A row for each IPU and type of step, in cycles of the IPU's mean tile."""
    rows = [
        (ipu, name, _KINDS.get(name, "other"), cycles / profile.tiles_per_ipu)
        for name, on_ipus in _main(profile).tile_cycles.items()
        for ipu, cycles in on_ipus.items()
        if cycles
    ]
    table = pd.DataFrame(rows, columns=["ipu", "name", "kind", "cycles"]).astype({"ipu": int, "cycles": float})
    return table.sort_values("cycles", ascending=False, kind="stable", ignore_index=True)


def by_ipu(steps: pd.DataFrame) -> pd.DataFrame:
    """Without the IPUs that have no cycles: a profile may cover one replica only."""
    whole = steps.groupby("ipu")["cycles"].sum()
    parts = {
        column: steps["cycles"].where("ipu_" + steps["kind"] + "_pct" == column, 0).groupby(steps["ipu"]).sum()
        for column in SHARES
    }
    return pd.DataFrame({"ipu_cycles": whole, **{column: 100 * part / whole for column, part in parts.items()}})


def compute_sets(profile: Profile) -> pd.DataFrame:
    rows = [
        (name, one.calls, one.slowest_cycles, one.tile_cycles / profile.tiles_per_ipu)
        for name, one in _main(profile).compute_sets.items()
        if one.slowest_cycles
    ]
    table = pd.DataFrame(rows, columns=["name", "calls", "cycles", "busy"]).astype({"cycles": int, "busy": float})
    busy, cycles = table.pop("busy"), table["cycles"]
    table = table.assign(
        total_ms=1000 * cycles / (profile.clock_hz or np.nan),
        share_pct=100 * cycles / cycles.sum(),
        tile_balance_pct=100 * busy / cycles,
        waiting_cycles=cycles - busy,
    )
    return table.sort_values("cycles", ascending=False, kind="stable", ignore_index=True)


def metrics(profile: Profile, ipus: pd.DataFrame, sets: pd.DataFrame, samples_per_step: float | None) -> dict[str, Any]:
    whole = ipus["ipu_cycles"].sum() or np.nan
    computing = ipus["ipu_cycles"] * ipus["ipu_compute_pct"] / 100
    slowest, waiting = sets["cycles"].sum() or np.nan, sets["waiting_cycles"].sum()
    runs_ms = pd.Series([us / 1000 for us in _main(profile).runs_us if us > 0], dtype=float)
    return {
        "ipu_cycles": ipus["ipu_cycles"].max(),
        **{column: (ipus[column] * ipus["ipu_cycles"]).sum() / whole for column in SHARES},
        "tile_balance_pct": 100 * (1 - waiting / slowest),
        # The waits are part of the sync cycles. Where a profile leaves them out, the whole is too small to hold them.
        "tile_wait_pct": 100 * waiting / np.maximum(whole, slowest),
        "ipu_wait_pct": 100 * (computing.max() - computing).sum() / whole if len(ipus) > 1 else None,
        "ipu_latency_ms_mean": runs_ms.mean(),
        "ipu_latency_ms_max": runs_ms.max(),
        "ipu_samples_per_s": 1000 * samples_per_step / runs_ms.mean() if samples_per_step else None,
    }


def _main(profile: Profile) -> Program:
    return profile.main_program or Program([], {}, {})
