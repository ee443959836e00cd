"""What every framework, recorder and stage is given."""

from __future__ import annotations

from .events import Events
from .hooks import Hooks
from .job import Job
from .link import Link


class Probe:
    def __init__(self, job: Job, folder: str, link: type[Link] = Link) -> None:
        self.job = job
        self.events = Events(has_marker=bool(job.steps.marker))
        self.link = link(folder, job.task, self.events)
        self.hooks = Hooks(self.link.report_loss)
        self.flags: dict[str, tuple[str, int]] = {}
        """For each whole number that argparse has given the program: its flag and its value."""
