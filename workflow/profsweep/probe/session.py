"""One process's window: counts steps, starts and stops the tracer, and holds the program when it is over."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from types import FrameType
from typing import Any

from . import cycle, identity, protocol
from .clocks import HostClock, choose_clock, other_framework
from .insight import Insight
from .link import Link
from .progress import Progress
from .timeline import PAUSES, Timeline
from .tracers import NEEDS, Tracer, load_tracer

_NEVER = sys.maxsize
# After one of these, every call to the device raises it again. The probe's own calls, to events, cause none.
_STICKY = re.compile(
    r"(CUDA|HIP) error: (device-side assert|an illegal|misaligned|unspecified launch|the launch timed|uncorrectable"
    r"|invalid (program counter|address space)|hardware stack).*"
)


class Session:
    """Frameworks call `begin`, `update`, `end_epoch` and `in_phase`. None of them raises an error of the probe's."""

    def __init__(self, folder: str, settings: protocol.Settings) -> None:
        self.settings = settings
        self.timeline: Timeline | None = None
        """Also while a tracer waits for the program to settle, when it only tells pauses from steps."""
        self.progress = Progress()
        self.facts: dict[str, Any] = {}
        """What the program has set and accepts, which advice must heed."""
        self.may_train = False
        """It has an optimizer, so steps may yet come."""
        self.has_torch_optimizer = False
        self.torch_device: Any = None
        self.epoch_owner = ""
        """The framework whose word on epochs counts: one that wraps another knows better."""
        self.at_first_step: list[Callable[[], None]] = []
        self.at_backward: list[Callable[[Any], None]] = []
        self.at_close: list[Callable[[], None]] = []
        """Called once the device has finished the window's work."""
        self.trial = os.environ.get(protocol.TRIAL_VARIABLE, "").partition(" ")[0]
        self.postponed: dict[int, Hashable] | None = None
        """Inside a backward pass or a graph's capture: the last update of each level. No phase begins meanwhile."""
        self.count = 0
        self.state = protocol.IDLE
        self._link = Link(folder, self._obey)
        self._record: dict[str, Any] = {"warnings": []}
        self._insight = Insight(folder, settings, self._record)
        self.cycle = cycle.Cycle(cycle.MARKER if settings.marker else cycle.BY_HAND)
        self._tracer: Tracer | None = None
        self._open_at = {"seconds": _NEVER, protocol.SETTLE: _NEVER, protocol.AUTO: 1}.get(
            settings.window, settings.skip
        )
        self._close_at = _NEVER
        self._described_at = 2
        self._length = settings.record if settings.window == "steps" else _NEVER
        self._halt = self._busy = self._bystander = self._tracing = False
        self._saving = 0
        self._closing = ""
        """The state in which the window ends at the next boundary."""
        self._last_boundaries = (0.0, 0.0)
        os.register_at_fork(after_in_child=self._after_fork)

    def register(self) -> None:
        """Tell the task that this process may make steps."""
        if self.state == protocol.IDLE and not self._bystander and not identity.is_loader_worker():
            self._save()

    def warn(self, message: str) -> None:
        if message not in self._record["warnings"]:
            self._record["warnings"].append(message)
            self.register()

    def attempt(self, what: str, function: Callable[..., object], *args: Any) -> None:
        try:
            function(*args)
        except Exception as error:
            self.warn(f"The probe failed at {what} ({type(error).__name__}: {error}).")

    @property
    def awaits_beginning(self) -> bool:
        return self._open_at == 0 and self.state == protocol.IDLE

    def begin(self, by_marker: bool = False) -> None:
        """The first step is about to start."""
        if not self.count and self.postponed is None and by_marker == bool(self.settings.marker):
            self.progress.prepare(sure=True)
            if self.awaits_beginning:
                self._guarded(self._boundary, False)

    def update(self, level: int, key: Hashable) -> None:
        if self.postponed is not None:
            self.postponed[level] = key
            return
        verdict = self.cycle.update(level, key)
        if verdict != cycle.IGNORE:
            self.count += verdict == cycle.STEP
            self._guarded(self._boundary, verdict == cycle.STEP)

    def catch_up(self, postponed: dict[int, Hashable]) -> None:
        """Makes the update that had to wait, and obeys an order to halt that had to."""
        if postponed:
            self.update(*max(postponed.items()))
        if self._halt:
            self._obey(protocol.HALT)

    def marked_step(self) -> None:
        self.update(cycle.MARKER, "profsweep.step")

    def end_epoch(self, owner: str) -> None:
        if self.settings.window == "epoch" and owner == self.epoch_owner and self.timeline and self.timeline.steps:
            self._guarded(self._close, protocol.DONE, False)

    def in_phase(self, phase: str) -> Callable[..., Any]:
        """A wrapper for `imports.around`."""

        def call(original: Any, /, *args: Any, **kwargs: Any) -> Any:
            if self.timeline is None or not self.enter(phase):
                return original(*args, **kwargs)
            try:
                return original(*args, **kwargs)
            finally:
                self.leave(phase)

        return call

    def in_validation(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Where a marker makes the steps, they may be those of an evaluation."""
        if self.settings.marker:
            return original(*args, **kwargs)
        return self.in_phase("validation")(original, *args, **kwargs)

    def in_checkpoint(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Like `in_phase`, and the program is not stopped while its file is half written."""
        self._saving += 1
        try:
            return self.in_phase("checkpoint")(original, *args, **kwargs)
        finally:
            self._saving -= 1
            self.catch_up({})

    def enter(self, phase: str) -> bool:
        try:
            entered = self.timeline is not None and self.postponed is None and self.timeline.enter(phase)
            if entered and phase in PAUSES:
                self.progress.pause()
            return entered
        except Exception as error:
            self._give_up(error)
            return False

    def leave(self, phase: str) -> None:
        try:
            if self.timeline is not None:
                self.timeline.leave(phase)
            if phase in PAUSES:
                self.progress.resume()
        except Exception as error:
            self._give_up(error)

    def fail(self, error: str) -> None:
        """The window cannot be recorded, so the job need not go on."""
        if self.state not in protocol.FINAL_STATES:
            self.timeline, self.state, self._record["error"] = None, protocol.FAILED, error
            self._hold()

    def _give_up(self, error: Exception) -> None:
        if "exception" in self._record:  # the program has ended with an error, which says more
            self.timeline, self.state = None, protocol.FAILED
            self._save()
        elif sticky := _STICKY.search(str(error)):
            self.fail(
                f"The program's work on the GPU failed ({sticky[0]}). "
                "To find the line, set `env: {CUDA_LAUNCH_BLOCKING: 1}` and read job.log."
            )
        else:
            self.fail(f"The probe could not record the window ({type(error).__name__}: {error}).")

    def _guarded(self, action: Callable[..., None], *args: Any) -> None:
        if self._bystander or self._busy:
            return
        self._busy = True
        try:
            action(*args)
        except Exception as error:
            self._give_up(error)
        finally:
            self._busy = False
        if self._halt and self.state != protocol.ENDED:
            self._obey(protocol.HALT)

    def _boundary(self, whole: bool) -> None:
        self._last_boundaries = (self._last_boundaries[1], time.monotonic())
        timeline = self.timeline
        if timeline is not None and self.state == protocol.RECORDING:
            if len(timeline.steps) + whole >= self._length or self.count >= self._close_at:
                self.progress.end_step(self.count - 1, whole)
                self._close(protocol.DONE, whole)
            elif self._closing:
                # In this step, the rank may have waited for another that heard sooner and was writing its trace.
                whole = whole and (self._record["world"] == 1 or not timeline.steps)
                self.progress.end_step(self.count - 1, whole)
                self._close(self._closing, whole)
            else:
                timeline.next_step(self.count, whole)
                self._note_step(whole)
        elif self._insight.last_step:
            self._step_after_window(whole)
        elif self.state not in protocol.FINAL_STATES and self._claim():
            self._note_step(whole)
            while self.at_first_step:
                self.attempt("looking for the phases of a step", self.at_first_step.pop())
            if self._open_at and not self.cycle.is_known(self.count):
                return
            # Starting a tracer takes each rank a different time. One more step brings them together again.
            if self.count + 1 >= self._open_at and self._tracer is None:
                self._prepare()
            if self.count >= self._open_at:
                self._open()
            elif self.settings.window == protocol.SETTLE:
                self.timeline = Timeline(HostClock(), Tracer(), self.count)

    def _note_step(self, whole: bool) -> None:
        self.progress.end_step(self.count - 1, whole)
        # The task needs the loader's facts, which change seldom. Writing them within a traced step would show.
        is_due = self.count >= self._described_at and self.settings.window in (protocol.AUTO, protocol.SETTLE)
        if (is_due and self._open_at in (1, _NEVER)) or (self._record["world"] is None and self.count):
            self._described_at = self.count + self.count // 4 + 1
            self._identify()
            self._save()

    def _claim(self) -> bool:
        """Whether this process speaks for its rank. The first to make a step does."""
        if self.state == protocol.IDLE:
            self._identify()
            if identity.is_loader_worker() or not self._link.claim(self._record["rank"], self._at_exit):
                self._bystander = True
                return False
            self.state = protocol.SKIPPING
            if self._record["rank"] == 0:
                self.progress.report_to(self._link.steps_file)
            self._save()
        return True

    def _identify(self) -> None:
        rank, world = identity.rank_and_world()
        # With no step yet, a program may not have joined its group either.
        self._record.update(rank=rank, world=world if self.count else None, versions=identity.versions())
        self._describe()

    def _describe(self) -> None:
        self._record.update(began_unix=self.progress.began_unix, saw_beginning=self.progress.saw_beginning)
        self._record.update(facts=self.facts)
        self.attempt("describing the loader", lambda: self._record.update(feed=self.progress.feed.describe()))

    def _prepare(self) -> None:
        chosen = self.settings.trace_ranks
        traced = chosen is None or self._record["rank"] in chosen
        if traced and self.settings.options.get("if_pytorch") and not self._uses_torch():
            traced, self._record["untraced"], suits = False, True, "xprof" if other_framework() else "nsys"
            self.warn(
                "The program does not compute with PyTorch, so this run was only timed. To trace it, "
                f"set `profilers: [none, {suits}]`."
            )
        self._tracer = load_tracer(self.settings.tracer if traced else "", self.settings.options, self._link.raw)
        self._save(in_tracer=True)
        self._tracer.prepare()
        self.attempt("sampling the lines", self._insight.prepare)
        self._save()

    def _uses_torch(self) -> bool:
        """Another framework's program may import PyTorch for its loader."""
        return self.has_torch_optimizer or ("torch" in sys.modules and not other_framework())

    def _start_tracer(self) -> Tracer:
        assert self._tracer
        if not self._tracing:
            self._identify()
            self._tracer.start(self._record["rank"])
            self._tracing, self.state = True, protocol.RECORDING
            self._save()
        return self._tracer

    def _open(self) -> None:
        self.timeline = Timeline(choose_clock(self.torch_device), self._start_tracer(), self.count)
        self._record["start_unix"] = time.time()
        self._insight.sampler.start(self.timeline)

    def _close(self, state: str, whole: bool, within_step: bool = False) -> None:
        if self.state not in protocol.FINAL_STATES:
            timeline, self.timeline = self.timeline if self.state == protocol.RECORDING else None, None
            self._insight.sampler.stop()
            earlier, last = self._last_boundaries
            if last:
                self._record.update(since_step_s=time.monotonic() - last, last_step_s=earlier and last - earlier)
            finished = True
            if timeline is not None:
                may_be_stuck, step_s = within_step or state == protocol.CUT, earlier and last - earlier
                if may_be_stuck:
                    self._save(busy=True)
                # At a boundary the device may wait for a rank that is writing its trace, which goes on unless halted.
                finished = timeline.close(
                    whole, (lambda: 2 + step_s if within_step or self._halt else _NEVER) if may_be_stuck else None
                )
                self._record["end_unix"] = time.time()
            self.progress.report()
            self._save(busy=True, in_tracer=True)
            if state != protocol.ENDED:  # by then a program has left its group
                self._identify()
            self._describe()
            if self._tracer is not None and self._tracing and finished:  # a tracer would wait for the device
                self._tracer.stop(self._record["rank"], self._record["world"] or 1)
            for describe in self.at_close if finished else ():
                self.attempt("describing the training", describe)
            if timeline is not None:
                self._record.update(timeline.read())
                self.attempt("reading the device's memory", lambda: self._record.update(gpu=timeline.clock.describe()))
                self.attempt("sampling the lines", self._insight.close, timeline)
            self.state = state
            if (
                state == protocol.DONE
                and whole
                and not self._halt
                and self._insight.goes_on(self.count, self._uses_torch())
            ):
                self._save()
                self.attempt("timing the modules", self._inspect)
                self._save()
                return
        # A rank may hear of an automatic window late, and would wait for ever on one that was held.
        in_step = self.settings.window not in (protocol.AUTO, protocol.SETTLE) or self._record.get("world") == 1
        if self._halt or (self.settings.hold and in_step and state == protocol.DONE):
            self._hold()
        self._save()

    def _inspect(self) -> None:
        self.timeline = self._insight.inspect(self.count)

    def _step_after_window(self, whole: bool) -> None:
        if self.count < self._insight.last_step:
            if self.timeline:
                self.timeline.next_step(self.count, whole)
            return
        self.timeline = None
        self.attempt("timing the modules", self._insight.finish, whole)
        self._close(protocol.DONE, whole)

    def _hold(self) -> None:
        self._bystander = True  # deaf to further orders
        self._link.flush_output()
        self._save(held=True)
        if self.settings.leave:
            raise SystemExit(0)
        self._link.hold()

    def _obey(self, order: str) -> None:
        """Runs in a signal handler, between any two lines of the program."""
        order, *numbers = order.split()
        if order == protocol.LOOK and self.state == protocol.IDLE and not (self.may_train or _is_importing()):
            self.attempt("looking for steps", self._look)
        elif order == protocol.OPEN and numbers:
            self._open_at, self._length = max(int(numbers[0]), self.count + 2), int(numbers[1])
        elif order == protocol.CLOSE and numbers:
            self._close_at = int(numbers[0])
        elif order == protocol.OPEN:
            self._open_at = min(self._open_at, self.count + 2 if self.count else 0)
            if self.state == protocol.IDLE and not identity.is_multiprocessing_child() and not _is_importing():
                self._guarded(self._trace_without_steps)
        elif order == protocol.CLOSE:
            self._closing = protocol.DONE
            if self.timeline is None and self.state == protocol.RECORDING:
                self._guarded(self._close, protocol.DONE, False)
        elif order == protocol.LAST:
            self._closing = protocol.CUT
        elif order == protocol.FINISH and self.state == protocol.RECORDING and self.postponed is None:
            self._guarded(self._close, protocol.DONE, False, True)
        elif order == protocol.HALT and not self._bystander:
            self._halt = True
            if self._saving or self._busy or self.postponed is not None:
                self._save(busy=True)
            elif self.state == protocol.IDLE:
                self._hold()
            else:
                self._guarded(self._close, protocol.CUT, False, True)

    def _look(self) -> None:
        from .looking import model_loop

        self._record["loop"] = model_loop()
        self.register()

    def _trace_without_steps(self) -> None:
        if any(name in sys.modules for name in NEEDS.get(self.settings.tracer, ())) and self._claim():
            self._prepare()
            self._start_tracer()

    def _at_exit(self) -> None:
        # A shell wrapper may hide the exit status.
        error = getattr(sys, "last_value", None)
        if error is not None:
            self._record["exception"] = type(error).__name__
        if self._insight.last_step and not self._bystander:
            self.timeline = None
            self.attempt("timing the modules", self._insight.finish, False)
        self._guarded(self._close, protocol.ENDED, False, error is not None)

    def _after_fork(self) -> None:
        # The child of a process that trains is a worker. The child of one that does not yet may be a rank.
        if self.state != protocol.IDLE:
            self._bystander, self.timeline = True, None
            self._insight.after_fork()
        self._link.after_fork()

    def _save(self, **flags: bool) -> None:
        """The task waits for a `busy` process, and may kill one that is `held`."""
        with suppress(OSError):  # the task has gone, or its disk is full; either way it reports the cause
            self._link.save({**self._record, **flags, "state": self.state, "steps_seen": self.count})


def _is_importing() -> bool:
    """Starting a tracer imports parts of the framework, which may be half loaded now."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None
