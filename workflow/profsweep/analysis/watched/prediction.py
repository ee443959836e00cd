"""The prediction that a study has for a watched program, beside what happened."""

from dataclasses import dataclass

import pandas as pd

from profsweep.analysis.study.model import Point
from profsweep.analysis.watched.story import Story
from profsweep.results.notices import Notice


@dataclass(frozen=True)
class Prediction:
    point: Point
    results: str
    doubts: list[Notice]
    """How the watched job differs from the one that was measured."""

    @property
    def total_steps(self) -> float | None:
        return None if self.doubts else self.point.mean("total_steps")


def side_by_side(
    prediction: Prediction, story: Story, hours: pd.DataFrame, course: pd.DataFrame, whole_s: float | None
) -> pd.DataFrame:
    """`whole_s` is the job's time if it has finished, or what it is now expected to take."""
    point, seconds = prediction.point, dict(zip(hours["category"], hours["seconds"], strict=True))
    leaders = [start.leader for start in story.trainings]
    steps = sum(leader["steps"].sum() for leader in leaders)
    step_s = sum(leader["step_ms"].sum() for leader in leaders) / 1000 / steps if steps else None
    parts = [row for run in point.timed for row in run.table("total").to_dict("records")]

    def each(part: str) -> float | None:
        count = sum(row["count"] for row in parts if row["part"] == part)
        return sum(row["seconds"] for row in parts if row["part"] == part) / count if count > 0 else None

    def happened(phase: str) -> float | None:
        count = sum(leader[f"{phase}s"].sum() for leader in leaders)
        return sum(leader[f"{phase}_ms"].sum() for leader in leaders) / 1000 / count if count else None

    predicted_step_s = each("steps") or (point.mean("step_ms_mean") or 0) / 1000 or None
    rows = [
        (
            "The whole training",
            "s",
            point.mean("total_s"),
            point.mean("total_low_s"),
            point.mean("total_high_s"),
            whole_s,
        ),
        ("A step", "s", predicted_step_s, None, None, step_s),
        ("A validation", "s", each("validation"), None, None, happened("validation")),
        ("A checkpoint", "s", each("checkpoint"), None, None, happened("checkpoint")),
        ("A start-up", "s", each("startup"), None, None, seconds["startup"] / len(story.starts)),
        (
            "A node's memory",
            "MB",
            point.mean("total_host_memory_mb") or point.mean("job_host_memory_mb"),
            None,
            None,
            course["node_memory_mb"].max(),
        ),
    ]
    table = pd.DataFrame(rows, columns=["figure", "unit", "predicted", "low", "high", "happened"])
    return table[table["predicted"].notna()].astype(dict.fromkeys(table.columns[2:], float))
