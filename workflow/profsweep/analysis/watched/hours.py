"""hours.csv: every second of the job, in one category."""

import pandas as pd

from profsweep.analysis.watched.story import Start, Story
from profsweep.probe.events import PAUSES

CATEGORIES = ("startup", "steps", "data_wait", "validation", "checkpoint", "compilation", "other")


def hours_of(story: Story) -> pd.DataFrame:
    """What no record covers is `other`: the script's own lines between and after its programs, and a step cut short."""
    seconds = dict.fromkeys(CATEGORIES, 0.0)
    for attempt in story.attempts:
        for start in attempt.starts:
            for category, part in _of_start(start, attempt.beginning_of(start), attempt.ended_unix).items():
                seconds[category] += part
    seconds["other"] = max(story.seconds - sum(seconds.values()), 0)
    table = pd.DataFrame({"category": CATEGORIES, "seconds": list(seconds.values())})
    if not story.trainings:  # a program whose steps are not seen may well have made some
        table["seconds"] = [None] * (len(CATEGORIES) - 1) + [story.seconds]
    table["seconds"] = table["seconds"].astype(float)
    return table.assign(pct=100 * table["seconds"] / (table["seconds"].sum() or 1)).round(3)


def _of_start(start: Start, began_unix: float, ended_unix: float) -> dict[str, float]:
    leader, record = start.leader, start.leader.record
    if record.first_step_unix is None:
        return {} if start.has_finished else {"startup": min(start.span[1], ended_unix) - began_unix}
    seconds = {phase: leader[f"{phase}_ms"].sum() / 1000 for phase in PAUSES}
    if leader.doing.phase in PAUSES and not start.has_finished:  # it has not come to that one's end
        seconds[leader.doing.phase] += max(min(leader.unix[-1], ended_unix) - leader.until[-1], 0)
    stepping_s = leader["step_ms"].sum() / 1000
    compiling_s = min(leader["compiling_ms"].sum() / 1000, stepping_s)
    # The other ranks wait for the one that waits longest for its data.
    waiting_s = min(max(rank["data_ms"].sum() for rank in start.ranks) / 1000, stepping_s - compiling_s)
    return seconds | {
        "startup": max(record.first_step_unix - began_unix - record.first_compiling_s, 0),
        "steps": stepping_s - compiling_s - waiting_s,
        "data_wait": waiting_s,
        "compilation": record.first_compiling_s + compiling_s,
    }
