"""The task of rank 0 follows its steps, and under `steps: auto` chooses the window for all ranks."""

from __future__ import annotations

import math
import os
import time
from pathlib import Path
from typing import Any

from profsweep.capture import settling
from profsweep.capture.control import Control, Plan
from profsweep.capture.probes import Probes
from profsweep.probe import protocol

# The window is closed this long before the job must stop, and a tracer's is opened with time for its steps besides.
_SPARE_SECONDS = 5


class Pilot:
    def __init__(self, control: Control, plan: Plan, probes: Probes, kind: str) -> None:
        self._control, self._plan, self._probes, self._kind = control, plan, probes, kind
        self._order = ""
        self._asked_at = 0.0
        self._trial = os.environ.get(protocol.TRIAL_VARIABLE, "").split()
        self.window: settling.Window | None = None

    def steer(self) -> None:
        """Ranks hear of the window through files, some steps ahead, and never wait for each other."""
        if not self._order and 0 in self._probes.ranks():
            self._decide()
        self._order = self._order or self._control.shared("window") or ""
        if self._order:
            self._probes.order(self._order)

    @property
    def steps_wanted(self) -> int | None:
        return int(self._order.split()[2]) if self._order.startswith(protocol.OPEN) else None

    def _decide(self) -> None:
        steps, tracing = self._probes.steps()[1:], self._kind == protocol.SETTLE
        if len(steps) < 3:
            return
        step_s = (steps[-1].ended_s - steps[len(steps) // 2 - 1].ended_s) / (len(steps) - len(steps) // 2)
        needed_s = _SPARE_SECONDS + step_s * (3 * settling.FEWEST_STEPS if tracing else 2)
        now = time.time() + needed_s > self._plan.stop_by_unix
        if len(steps) < 1.03 * self._asked_at and not now:
            return
        self._asked_at = len(steps)
        if tracing:
            window = settling.traced_window(steps, self._loader(), now)
        else:
            has_lost = len(self._trial) > 1 and settling.has_lost(steps, *map(float, self._trial[1:]))
            window = settling.timed_window(steps, self._loader(), now or has_lost, bool(self._trial))
        if window is None:
            return
        self.window, self._order = window, f"{protocol.CLOSE} {window.last + 1}"
        if tracing:
            # A shared file system may take some seconds to show the order to other nodes.
            alone = self._probes.ranks()[0].get("world") == 1
            lead = 0 if alone else math.ceil((4 * self._plan.poll_seconds + 1) / step_s)
            self._order = f"{protocol.OPEN} {window.first + 2 + lead} {window.last - window.first + 1}"
        self._control.share("window", self._order)

    def conclude(self, out: Path) -> None:
        """Writes window.json, which says which steps count, what came before them, and what is in doubt."""
        record, steps = self._probes.ranks().get(0, {}), self._probes.steps()
        if not record.get("steps") or not steps:
            return
        first, last = record["steps"][0][0], record["steps"][-1][0]
        about: dict[str, Any] = {"chosen": self._kind in (protocol.AUTO, protocol.SETTLE) or bool(self._plan.window)}
        if self._kind == protocol.AUTO and len(steps) > 1:
            self.window = self.window or settling.timed_window(steps[1:], self._loader(), now=True)
            assert self.window
            first, last = min(max(first, self.window.first), last), min(last, self.window.last)
        if self.window:
            about.update(period=self.window.period, doubt=self.window.doubt)
        about["doubt"] = about.get("doubt") or settling.doubt_about(steps, self._loader(), first, last)
        # With no optimizer or marker to show where it began, the first step holds the program's start.
        hidden = 0 if record["saw_beginning"] else max(steps[0].seconds - steps[-1].seconds, 0)
        about.update(first=first, last=last, startup_s=record["began_unix"] - self._plan.started_unix + hidden)
        about["before_s"] = max(sum(step.seconds for step in steps if step.number < first) - hidden, 0)
        protocol.write_json(out / protocol.WINDOW_FILE, {"format_version": 1, **about})

    def _loader(self) -> settling.Loader:
        facts = self._probes.ranks()[0].get("feed", {})
        return settling.Loader(facts.get("workers", 0), facts.get("epoch_batches", 0))
