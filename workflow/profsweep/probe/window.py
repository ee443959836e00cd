"""The steps that are measured: starts the tracer and the timeline, and stops them. The stages say when."""

from __future__ import annotations

import os
import time

from . import protocol
from .frameworks import in_use
from .parts import Probe
from .recorders.clocks import choose_clock
from .recorders.timeline import Timeline
from .tracers import Tracer, load_tracer

# For so long, and one step, a device may stand still before it is taken to be waiting for a rank that has stopped.
_PATIENCE_S = 2


class Window:
    def __init__(self, probe: Probe, is_short: bool = False) -> None:
        self._job, self._events, self._link, self._probe = probe.job, probe.events, probe.link, probe
        self._is_short = is_short
        self._tracer: Tracer | None = None
        self._is_tracing = False
        self.timeline: Timeline | None = None
        """While it is open."""
        self.ended_with_step = False
        """It is complete, and its last step was whole."""

    def prepare(self) -> Tracer:
        """The slow part of starting a tracer."""
        if self._tracer is None:
            raw = os.path.join(self._link.folder, "raw")
            self._tracer = load_tracer(self._tracer_name(), self._probe, raw)
            self._link.save(in_tracer=True)
            self._tracer.prepare()
            self._events.window_preparing.tell(self._is_short or bool(self._job.task.tracer))
            self._link.save()
        return self._tracer

    def start_tracer(self) -> Tracer:
        tracer = self.prepare()
        if not self._is_tracing:
            self._events.identifying.tell()
            self._events.describing.tell()
            tracer.start(self._link.record["rank"])
            self._is_tracing, self._link.state = True, protocol.RECORDING
            self._link.save()
        return tracer

    def open(self) -> None:
        clock = choose_clock(self._events.device)
        self._events.window_opening.tell(clock)
        self.timeline = Timeline(self._events, clock, self.start_tracer())
        self._link.record["start_unix"] = time.time()
        self._events.window_opened.tell(self.timeline)

    def close(self, state: str, whole: bool, within_step: bool = False) -> None:
        """Also one that never opened. The record is complete afterwards, but it is for the caller to save it."""
        events, link, record = self._events, self._link, self._link.record
        timeline, self.timeline = self.timeline, None
        events.window_closing.tell()
        is_finished = self._end(timeline, whole, within_step, state == protocol.CUT) if timeline else True
        link.save(busy=True, in_tracer=True)
        if state != protocol.ENDED:  # by then a program has left its group
            events.identifying.tell()
        events.describing.tell()
        if self._tracer and self._is_tracing and is_finished:  # a tracer would wait for the device
            self._tracer.stop(record["rank"], record["world"] or 1)
        if timeline:
            record.update(timeline.read())
        events.window_closed.tell(is_finished)
        events.summing_up.tell()
        if is_finished:
            events.accounting.tell()
        link.state, self.ended_with_step = state, state == protocol.DONE and whole

    def _end(self, timeline: Timeline, whole: bool, within_step: bool, is_cut: bool) -> bool:
        """False if the device is stuck."""
        link = self._link

        def patience_s() -> float:
            # At a boundary the device may wait for a rank that is writing its trace, which goes on unless halted.
            may_wait_for_ever = within_step or link.is_halting
            return float(_PATIENCE_S + link.record.get("last_step_s", 0) if may_wait_for_ever else "inf")

        may_be_stuck = within_step or is_cut
        if may_be_stuck:
            link.save(busy=True)
        is_finished = timeline.close(whole, patience_s if may_be_stuck else None)
        link.record["end_unix"] = time.time()
        return is_finished

    def _tracer_name(self) -> str:
        task, record = self._job.task, self._link.record
        if not self._job.capture.traces(record["rank"]):
            return ""
        if task.tracer_options.get("if_pytorch") and not in_use.is_torch(self._events):
            record["untraced"] = True
            self._link.warn(protocol.notice("only_timed", profiler="xprof" if in_use.other_framework() else "nsys"))
            return ""
        return task.tracer
