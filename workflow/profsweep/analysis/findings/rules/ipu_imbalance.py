"""Tiles wait for the slowest tile of a compute set, or IPUs for the busiest stage of a pipeline."""

from profsweep.analysis.findings.finding import Facts, Finding, sweep
from profsweep.wording import shortened

# No compute set fills every tile evenly, so a small loss is normal.
NOTABLE_PCT = 15.0


def check(facts: Facts) -> Finding | None:
    tiles, ipus = facts.figure("tile_wait_pct"), facts.figure("ipu_wait_pct")
    if ipus >= NOTABLE_PCT and not tiles > ipus:
        devices = facts.table("ipu_devices").dropna(subset="ipu_compute_pct").sort_values("ipu_compute_pct")
        least, most = devices.iloc[0], devices.iloc[-1]
        return Finding(
            "ipu_imbalance",
            ipus,
            f"IPU {most['ipu']:.0f} computes for {most['ipu_compute_pct']:.0f}% of its cycles, and IPU "
            f"{least['ipu']:.0f} for {least['ipu_compute_pct']:.0f}%. The busiest one sets the pace.",
            f"Move layers from IPU {most['ipu']:.0f} to the others, as far as their memory allows.",
            "Uneven work between IPUs",
            sweep("split", '"2 2", "1 3", "3 1"', "--layers-per-ipu {{ split | args }}"),
        )
    if not tiles >= NOTABLE_PCT:
        return None
    worst = facts.table("ipu_compute_sets").sort_values("waiting_cycles").iloc[-1]
    return Finding(
        "ipu_imbalance",
        tiles,
        f"Tiles wait for the slowest one for {tiles:.0f}% of all cycles. Most of all in "
        f"{shortened(str(worst['name']))}, which keeps them {worst['tile_balance_pct']:.0f}% busy.",
        "Give each operation enough work for every tile: a larger micro-batch, sizes that divide evenly, or a higher "
        "available memory proportion. The Graph Analyser's execution trace shows the idle tiles.",
        "Uneven work between tiles",
        sweep("micro_batch", "4, 8, 16", "--batch-size {{ micro_batch }}"),
    )
