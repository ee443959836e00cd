"""Adds the figures of a run's Poplar profiles, and of gc-monitor's samples, to its analysis."""

from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd

from profsweep.analysis.ipu import cycles, memory
from profsweep.analysis.result import Analysis
from profsweep.analysis.run import plain
from profsweep.results import columns
from profsweep.results.notices import notice
from profsweep.trace.popvision import Profile

_MOST_SAMPLES = 400
_DECIMALS = 4


def main_profile(profiles: Sequence[Profile]) -> Profile:
    """Of a program's engines, one that does not fit; else the one that computes most; else the largest."""

    def weight(profile: Profile) -> tuple[bool, int, int]:
        program = profile.main_program
        return max(profile.peak_bytes) > profile.bytes_per_tile, program.work if program else 0, sum(profile.peak_bytes)

    return max(profiles, key=weight)


def add_profiles(analysis: Analysis, profiles: Sequence[Profile], samples_per_step: float | None) -> None:
    profile = main_profile(profiles)
    tiles, steps, sets = memory.by_tile(profile), cycles.by_step_type(profile), cycles.compute_sets(profile)
    ipus = cycles.by_ipu(steps)
    figures = {"ipus": profile.ipus, "ipu_replicas": profile.replicas}
    _add(
        analysis,
        figures | memory.metrics(profile, tiles) | cycles.metrics(profile, ipus, sets, samples_per_step),
        {
            "ipu_devices": memory.by_ipu(tiles).join(ipus).reset_index(),
            "ipu_compute_sets": sets,
            "ipu_step_types": steps,
            **memory.tables(profile, tiles),
            "ipu_engines": pd.DataFrame(_engine(one, one is profile) for one in profiles),
        },
    )
    analysis.system |= {
        "poplar": profile.poplar,
        "ipu_engine": profile.name,
        "tiles_per_ipu": profile.tiles_per_ipu,
        "ipu_clock_mhz": round(profile.clock_hz / 1e6) or None,
    }
    analysis.warnings += [
        notice("ipu_profile_incomplete", engine=profile.name, problem=problem) for problem in profile.problems
    ]
    if not (profile.main_program or profile.problems or analysis.metrics["tiles_out_of_memory"]):
        analysis.warnings.append(notice("ipu_profile_without_execution"))


def _engine(profile: Profile, chosen: bool) -> dict[str, Any]:
    program = profile.main_program
    return {
        "name": profile.name,
        "analysed": chosen,
        "ipus": profile.ipus,
        "tile_memory_pct": 100 * max(profile.peak_bytes) / profile.bytes_per_tile,
        "runs": len(program.runs_us) if program else 0,
    }


def add_samples(
    analysis: Analysis, rows: pd.DataFrame, own: Collection[tuple[str, int]], whole_hosts: Collection[str]
) -> None:
    """`rows` are gc-monitor's, and `own` the host and id of each of the program's processes.

    In a container the ids may not match. So where the job has every IPU, on `whole_hosts`, any process counts.
    """
    places = zip(rows["host"], rows["pid"], strict=True)
    ours = rows.loc[[host in whole_hosts or (host, pid) in own for host, pid in places]]
    moments = ours.groupby(["host", "time_unix"])
    table = pd.DataFrame(
        {
            "ipus_attached": moments["ipu"].nunique(),
            "ipu_temperature_c": moments["temperature_c"].max(),
            "ipu_board_power_w": moments["board_power_w"].sum(min_count=1),
        }
    ).reset_index()
    hosts = table.groupby("host")
    figures = {
        "ipus_attached": hosts["ipus_attached"].max().sum() or None,
        "ipu_temperature_c": table["ipu_temperature_c"].max(),
        "ipu_board_power_w": hosts["ipu_board_power_w"].mean().sum(min_count=1),
    }
    table["time_s"] = table["time_unix"] - hosts["time_unix"].transform("min")
    thinned = table.iloc[:: -(-len(table) // _MOST_SAMPLES) or 1]
    _add(analysis, figures, {"ipu_samples": thinned[list(columns.of("ipu_samples"))]})


def _add(analysis: Analysis, figures: dict[str, Any], tables: dict[str, pd.DataFrame]) -> None:
    analysis.metrics |= {name: plain(value) for name, value in figures.items()}
    analysis.tables |= {name: table.round(_DECIMALS) for name, table in tables.items()}
