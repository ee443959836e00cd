"""events.csv and starts.csv: what happened to a watched job, in order."""

import time
from typing import Any

import numpy as np
import pandas as pd

from profsweep.analysis.findings import pointing
from profsweep.analysis.watched import words
from profsweep.analysis.watched.causes import OWN_CODE, Cause, cause_of
from profsweep.analysis.watched.endings import Ending
from profsweep.analysis.watched.leaks import Leak
from profsweep.analysis.watched.pace import Change, Pace
from profsweep.analysis.watched.story import Story
from profsweep.results import columns

_MOST_STALLS, _ROWS_BESIDE_A_STALL = 10, 20
_PHASE_NAMES = {"data": "data_wait", "wait": "communication", "compiling": "compilation", "": OWN_CODE}
Row = dict[str, Any]


def events_of(
    story: Story, pace: Pace, changes: list[Change], leaks: list[Leak], endings: list[Ending]
) -> pd.DataFrame:
    stalls = sorted(np.flatnonzero(pace.stalls), key=lambda row: -pace.longest_ms[row])[:_MOST_STALLS]
    rows = [
        *(_of_change(story, pace, change) for change in changes),
        *(_of_stall(story, pace, int(row)) for row in stalls),
        *map(_of_leak, leaks),
        *(_of_ending(ending) for ending in endings if ending.how not in ("running", "finished")),
    ]
    for row in rows:
        row |= {"time": _local_time(row["unix"]), "elapsed_s": float(story.elapsed(row["unix"]))}
    return _table("events", sorted(rows, key=lambda row: row["unix"]))


def starts_of(story: Story, endings: list[Ending]) -> pd.DataFrame:
    rows = []
    for ending in endings:
        attempt, start = ending.attempt, ending.start
        began = attempt.beginning_of(start)
        rows.append(
            {
                "start": next((number for number, one in enumerate(story.starts, 1) if one is start), None),
                "slurm_job": attempt.name,
                "time": _local_time(began),
                "seconds": max(ending.unix - began, 0),
                "ranks": start and len(start.ranks),
                "hosts": start and " ".join(start.hosts),
                "steps": (start.leader.record.steps_made or None) if start else None,
                "ending": ending.how,
                "slurm_state": ending.slurm_state,
                "lost_steps": ending.lost_steps,
                "lost_s": ending.lost_s,
            }
        )
    return _table("starts", rows)


def _of_change(story: Story, pace: Pace, change: Change) -> Row:
    before_ms, after_ms = pace.step_ms(change.before), pace.step_ms(change.after)
    cause = cause_of(story, pace.span(change.before), pace.span(change.after))
    over_s = change.until_unix and float(story.elapsed(change.until_unix) - story.elapsed(change.unix))
    return _with_cause(cause) | {
        "unix": change.unix,
        "event": "slower" if after_ms > before_ms else "faster",
        "before_ms": before_ms,
        "after_ms": after_ms,
        "text": words.of_change(before_ms, after_ms, over_s, change.is_at_restart, cause),
    }


def _of_stall(story: Story, pace: Pace, row: int) -> Row:
    """It is compared with the rows before it, or at the job's start with those after it."""
    beside = slice(max(row - _ROWS_BESIDE_A_STALL, 0), row) if row else slice(1, 1 + _ROWS_BESIDE_A_STALL)
    cause = cause_of(story, pace.span(beside), pace.span(slice(row, row + 1)), is_one_step=True)
    longest_ms = float(pace.longest_ms[row])
    return _with_cause(cause) | {
        "unix": float(pace.until[row]) - longest_ms / 1000,
        "event": "stall",
        "before_ms": pace.step_ms(beside),
        "after_ms": longest_ms,
        "text": words.of_stall(longest_ms, cause),
    }


def _of_leak(leak: Leak) -> Row:
    return {
        "unix": leak.since_unix,
        "event": "leak",
        "on_ranks": "" if leak.rank is None else str(leak.rank),
        "hosts": leak.host,
        "lines": pointing.at([leak.holder.spot]) if leak.holder else "",
        "text": words.of_leak(leak),
    }


def _of_ending(ending: Ending) -> Row:
    row = {"unix": ending.unix, "event": ending.how, "slurm_state": ending.slurm_state, "text": words.of_ending(ending)}
    if ending.start:
        phase, spot = (ending.culprit or ending.start.leader).doing
        row |= {"phase": _PHASE_NAMES.get(phase, phase), "lines": pointing.at([spot])}
    return row


def _with_cause(cause: Cause) -> Row:
    return {
        "phase": cause.phase and _PHASE_NAMES.get(cause.phase, cause.phase),
        "on_ranks": " ".join(map(str, cause.ranks)),
        "hosts": " ".join(cause.hosts),
        "lines": pointing.at([cause.spot]) if cause.spot else "",
    }


def _local_time(unix: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S%z", time.localtime(unix))


def _table(name: str, rows: list[Row]) -> pd.DataFrame:
    declared = columns.of(name)
    kinds = {"number": "float", "integer": "Int64", "text": "object"}
    table = pd.DataFrame(rows, columns=list(declared)).astype({key: kinds[one.type] for key, one in declared.items()})
    return table.fillna({key: "" for key, one in declared.items() if one.type == "text"}).round(3)
