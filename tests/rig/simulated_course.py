"""A whole job on a simulated clock: a program that skips ahead as ordered, and the projection of what was seen."""

import math
import random
from dataclasses import dataclass, field

from profsweep.analysis.job import whole_training
from profsweep.analysis.job.hosts import Hosts
from profsweep.analysis.job.projection import Asked, Projection
from profsweep.analysis.job.seen import Seen
from profsweep.analysis.result import Analysis
from profsweep.capture.auto_window import timed_window
from profsweep.capture.course import Course
from profsweep.capture.epochs import Epochs
from profsweep.capture.look_ahead import LookAhead
from profsweep.capture.steady import Loader
from profsweep.probe.job import Job
from profsweep.trace.readers.probe import Feed, Window

STARTUP_S = 5


class Stopped(Exception):
    pass


@dataclass
class Program:
    """`after_step` and `after_epoch` are given the count so far, and return (phase, seconds) or nothing."""

    step_s: object = lambda step, place: 0.03
    epoch: int = 2000
    after_step: object = lambda steps: None
    after_epoch: object = lambda epochs: None
    counts_within_epoch: bool = False
    """`after_step` is given the place in the epoch instead, from 0."""
    turn_s: float = 0
    """What comes between two epochs, and is no pause."""
    load_s: float = 0
    cache_room: int = 0
    """The batches that it keeps, so that they need no loading."""
    _cache: dict = field(default_factory=dict)

    def true_s(self, epochs):
        job = SimulatedJob(self, obeys=False)
        job.train(epochs)
        return job.now_s

    def loading_s(self, batch):
        is_kept = self._cache.pop(batch, False)
        self._cache[batch] = True
        if len(self._cache) > self.cache_room:
            del self._cache[next(iter(self._cache))]
        return 0 if is_kept else self.load_s


class SimulatedJob:
    def __init__(self, program, obeys=True, has_total=False):
        self.program, self._obeys, self.now_s = program, obeys, STARTUP_S
        self.course, self.window = Course(), None
        self.loader = Loader(0, program.epoch)
        self._ahead = LookAhead(Job(total={"steps": 10**6} if has_total else {}), self.course, lead_s=0)
        self._noise, self._count, self._waited_s, self._looked_s = random.Random(0), 0, 0, 0
        program._cache.clear()

    def train(self, epochs):
        program, replay, was_cut = self.program, [], False
        for epoch in range(epochs):
            order = random.Random(epoch).sample(range(program.epoch), program.epoch)
            order[: len(replay)] = replay
            if epoch:
                self._tell(note="epoch", step=self._count, follows_cut=was_cut, replays_until=len(replay))
            replay, was_cut = [], False
            for place, batch in enumerate(order):
                self._step(place, program.loading_s(batch), program.turn_s if epoch and not place else 0)
                ahead = self._ahead.order
                if ahead.step and ahead.step <= self._count and ahead.step not in self.course.obeyed:
                    self._tell(note="obeyed", order=ahead.step, step=self._count)
                    was_cut, replay = bool(ahead.ends_epoch), order[: place + 1] if ahead.replays else []
                count = place if program.counts_within_epoch else self._count
                self._pause(program.after_step(count), "in the loop", not was_cut and place + 1 < len(order))
                if was_cut:
                    break
            self._pause(program.after_epoch(epoch + 1), "after the loop", False)

    def _step(self, place, loading_s, turn_s):
        seconds = self.program.step_s(self._count, place) * self._noise.gauss(1, 0.005) + loading_s + turn_s
        self.now_s, self._waited_s, self._count = self.now_s + seconds, self._waited_s + loading_s, self._count + 1
        if self._obeys:
            self.course.extend([[self._count - 1, seconds, self.now_s, 0, 0, self._count, self._waited_s]])
            self._look()

    def _pause(self, pause, source, within_epoch):
        if pause:
            phase, seconds = pause
            about = {"phase": phase, "source": source, "step": self._count, "within_epoch": within_epoch}
            self._tell(note="pause", **about, seconds=seconds, began_s=self.now_s, passes=[])
            self.now_s += seconds

    def _tell(self, **note):
        if self._obeys:
            self.course.extend([note])

    def _look(self):
        if self.now_s < self._looked_s + (0.25 if self.window else 2):
            return
        self._looked_s = self.now_s
        if self.window is None:
            self.window = timed_window(self.course.steps[1:], self.loader)
            if self.window:
                self._tell(note="going_on", step=self.window.last + 1)
        elif not self._ahead.goes_on(self._epochs(), self.now_s):
            raise Stopped

    def _epochs(self):
        return Epochs(self.course, self.loader, self.window.first, self.window.last, 1)

    def analysis(self, epochs, hosts=None, **asked):
        try:
            self.train(10**6)
        except Stopped:
            before_s = sum(step.seconds for step in self.course.between(0, self.window.first))
        window = Window(self.window.first, self.window.last, True, STARTUP_S, before_s, self.window.period)
        feed, frames = Feed(1, 1, self.program.epoch, 0), hosts(self.course) if hosts else {}
        seen = Seen(self.course, self._epochs(), window, feed, Hosts(frames), True, "", 0)
        analysis, asked = Analysis(), Asked({"epochs": epochs}, **asked)
        whole_training.add(analysis, Projection(seen, asked, None, on_gpu=False), seen, asked)
        assert math.isclose(analysis.tables["total"]["seconds"].sum(), analysis.metrics["total_s"], rel_tol=1e-4)
        return analysis
