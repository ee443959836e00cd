"""Everything that is known of a watched job. Each part is worked out when it is first asked for."""

from functools import cached_property

import pandas as pd

from profsweep.analysis.watched import events
from profsweep.analysis.watched.ahead import ahead_of, speed_of
from profsweep.analysis.watched.course import course_of
from profsweep.analysis.watched.endings import endings_of
from profsweep.analysis.watched.findings import findings_of
from profsweep.analysis.watched.hours import hours_of
from profsweep.analysis.watched.leaks import leak_of
from profsweep.analysis.watched.pace import Pace, changes_of
from profsweep.analysis.watched.prediction import Prediction, side_by_side
from profsweep.analysis.watched.standing import standing_of
from profsweep.analysis.watched.story import Story


class Account:
    def __init__(self, story: Story, prediction: Prediction | None, now_unix: float) -> None:
        self.story, self.prediction = story, prediction
        self._pace, self._endings = Pace.of(story), endings_of(story)
        self._changes = changes_of(self._pace)
        leaks = [
            leak_of(start, attempt.slurm.memory_mb if attempt.slurm else None)
            for attempt in story.attempts
            for start in attempt.starts
        ]
        self._leaks = list(filter(None, leaks))
        speed, self._ahead = speed_of(self._pace, self._changes), None
        if self._endings and self._endings[-1].how == "running":
            leak = leaks[-1] if story.attempts[-1].starts else None
            self._ahead = ahead_of(story, speed, leak, prediction.total_steps if prediction else None)
        self.standing = standing_of(story, self._endings, speed, self._ahead, now_unix)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        story, hours = self.story, hours_of(self.story)
        return {
            "hours": hours,
            "events": events.events_of(story, self._pace, self._changes, self._leaks, self._endings),
            "starts": events.starts_of(story, self._endings),
            "course": course_of(story),
            "findings": findings_of(story, self._pace, self._changes, hours, self._leaks[-1] if self._leaks else None),
        }

    @cached_property
    def beside_prediction(self) -> pd.DataFrame | None:
        if self.prediction is None:
            return None
        whole_s = self.story.seconds if self.standing.state == "finished" else None
        if self._ahead and self._ahead.end_unix:
            whole_s = self.story.seconds + self._ahead.end_unix - self.story.attempts[-1].ended_unix
        return side_by_side(self.prediction, self.story, self.tables["hours"], self.tables["course"], whole_s)
