"""The probe's schedule, stages and window in the test's own process, on a clock that only the test moves."""

import json
import os
import time
import types

from profsweep.probe import protocol, window
from profsweep.probe.parts import Probe
from profsweep.probe.recorders import identity, progress, timeline
from profsweep.probe.recorders.clocks import HostClock
from profsweep.probe.schedule import Schedule
from profsweep.probe.stages import stages_of
from profsweep.probe.tracers import Tracer
from tests.rig.captures import job_of


class Held(BaseException):
    """A real program would wait to be killed."""


class NotingTracer(Tracer):
    def __init__(self, events):
        self._events, self.calls = events, []
        """What it was asked to do, and after how many steps."""

    def prepare(self):
        self.calls.append(("prepare", self._events.count))

    def start(self, rank):
        self.calls.append(("start", self._events.count))

    def stop(self, rank, world):
        self.calls.append(("stop", self._events.count))


class FakeProgram:
    def __init__(self, folder, monkeypatch, kind, settings="", world=1):
        self.now_ms = 1000
        for name in ("processes", "steps"):
            (folder / name).mkdir()
        self.probe = probe = Probe(job_of("none", f"inspect=false {settings}"), str(folder))
        self.events, self.tracer, self._folder = probe.events, NotingTracer(probe.events), folder
        clock = types.SimpleNamespace(
            time=time.time, monotonic=lambda: self.now_ms / 1000, perf_counter_ns=lambda: self.now_ms * 10**6
        )
        for module in (progress, timeline):
            monkeypatch.setattr(module, "time", clock)
        monkeypatch.setattr(window, "choose_clock", lambda device: HostClock())
        monkeypatch.setattr(window, "load_tracer", lambda *_: self.tracer)
        monkeypatch.setattr(identity, "rank_and_world", lambda: (0, world))
        monkeypatch.setattr(os, "register_at_fork", lambda **_: None)
        probe.link.claim, probe.link.hold = self._claim, self._hold
        identity.attach(probe)
        progress.Progress(probe)
        self._schedule = Schedule(probe)
        self._schedule.run(stages_of(kind, self._schedule))

    def _claim(self, rank, at_exit):
        self.end = at_exit
        return True

    def _hold(self):
        self.probe.link.is_bystander = True
        self.probe.link.save(held=True)
        raise Held

    def spend(self, ms, phase=""):
        entered = phase and self.events.enter(phase)
        self.now_ms += ms
        if entered:
            self.events.leave(phase)

    def make_steps(self, count, ms=10):
        """Says whether the program was held."""
        try:
            for _ in range(count):
                self.events.begin()
                self.spend(ms)
                self.events.marked_step()
        except Held:
            return True
        return False

    def order(self, line):
        self._schedule.obey(line)

    @property
    def record(self):
        """As the task sees it."""
        return protocol.read_json(self._folder / "processes" / str(os.getpid()))

    @property
    def steps(self):
        return [number for number, _, _ in self.record["steps"]]

    @property
    def reported_ms(self):
        lines = (self._folder / "steps" / str(os.getpid())).read_text().splitlines()
        return [round(1000 * json.loads(line)[1]) for line in lines]
