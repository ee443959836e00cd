"""Which findings are only symptoms of others, and in which order the rest are shown."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Finding
from profsweep.wording import listed

BUSY_NODE = "busy_node"
# A busy node casts doubt on every figure, and a job that runs out of memory is lost. A debugging aid whose cost was not
# measured is still free to turn off.
_URGENT = (BUSY_NODE, "growing_memory", "debugging_on")
# Their rules give a share of the whole training. All others give one of the steps.
_OF_THE_WHOLE = (BUSY_NODE, "checkpoints", "validation", "recompiling", "growing_steps", "unused_gpus")
# Each of these leaves the steps uneven by itself.
_UNSETTLING = (BUSY_NODE, "too_many_threads", "growing_steps")
# Where the host or the GPU waits, it may be for a core or a GPU that another job has.
_WAITS = (
    *("data_loading", "host_code", "periodic_work", "growing_steps", "rank_imbalance", "exposed_communication"),
    *("launch_bound", "host_synchronisation", "unexplained_idle", "unused_memory"),
)


def without_symptoms(found: list[Finding]) -> list[Finding]:
    """Leaves out what another finding explains. A wait must be clearly larger than a busy node's loss to stay."""
    by_id = {finding.id: finding for finding in found}
    if by_id.keys() & set(_UNSETTLING):
        by_id.pop("unsteady_steps", None)
    growing, own_code = by_id.get("growing_steps"), by_id.get("host_code")
    if growing and own_code and own_code.lines.split(", ")[0] in growing.lines.split(", "):
        del by_id["host_code"]
    if busy := by_id.get(BUSY_NODE):
        if busy.saving_pct is None:  # it is the GPU that is shared or slowed
            doubtful = by_id.keys() & {"unexplained_idle"}
        else:
            least = busy.saving_pct + WORTH_FIXING_PCT
            doubtful = {name for name in by_id.keys() & set(_WAITS) if (by_id[name].saving_pct or 0) < least}
        if titles := [by_id.pop(name).title for name in sorted(doubtful)]:
            withheld = f"It could have caused these findings too, which are withheld: {listed(titles, '; ', 10)}."
            by_id[BUSY_NODE] = replace(busy, evidence=f"{busy.evidence} {withheld}")
    return list(by_id.values())


def of_whole_training(row: dict[str, Any], steps_pct: Any) -> dict[str, Any]:
    """`steps_pct` is the steps' share of the whole, if it is known."""
    if row["id"] in _OF_THE_WHOLE or row["saving_pct"] is None or not steps_pct:
        return row
    return row | {"saving_pct": row["saving_pct"] * steps_pct / 100}


def is_urgent(row: Mapping[str, Any]) -> bool:
    return row["id"] in _URGENT and (row["id"] != "debugging_on" or row["saving_pct"] is None)


def urgency(row: Mapping[str, Any]) -> tuple[int, float]:
    """The lowest comes first. Unless it is urgent, a finding whose saving cannot be measured comes last."""
    if is_urgent(row):
        return 0, _URGENT.index(row["id"])
    return (2, 0) if row["saving_pct"] is None or math.isnan(row["saving_pct"]) else (1, -row["saving_pct"])
