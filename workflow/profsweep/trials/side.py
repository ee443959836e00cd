"""One live program of a comparison: gives it turns, and says what it has shown."""

import math
import time
from collections.abc import Collection, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import msgspec

from profsweep.capture import steady
from profsweep.capture.epochs import Epochs
from profsweep.capture.recurrence import Series, series_of
from profsweep.capture.steady import Step, times_of
from profsweep.capture.turns import ENDED, HUNG, NO_SKIPPING, Turns
from profsweep.probe.protocol import FINISHED, REACHED_OUT, Ahead, Turn
from profsweep.results.outcome import cause_in_log
from profsweep.results.record import GOOD
from profsweep.trace.readers.probe import Feed
from profsweep.trials.gain import COMPUTING, Costs, Reading, Timed
from profsweep.trials.runs import Run, Runs
from profsweep.trials.training.account import Training

# A side hangs if it stands still for so long, or ten steps, or as long as it took to start.
_HANG_S = 300
# A queue that the workers have filled during the warm-up is waited out for so long.
_DRAINING_S = 10
_FIRST_STEPS = 5
_ONE_THREAD = 1.05
# The wait for workers varies by itself, so with them a cache shows only if no more than this is left of a step.
_CACHED_WITH_WORKERS = 0.7
# Without one of these features of the probe, a harmful edit could pass for the same training.
_NEEDED_FOR_CHECKS = {"losses", "sample_order", "data_wait", "data_sets"}


class _Loop(NamedTuple):
    """The program's outermost loop."""

    made: int = 0
    every: int = 0
    """The turns that it had made, and that it will make in all."""
    steps: int = 0
    epochs: int = 0
    """Those that had ended by then."""


class Side:
    def __init__(self, runs: Runs, run: Run, deadline: float) -> None:
        """Returns once the program waits for its first turn, or has failed."""
        self._runs, self.run, began = runs, run, time.time()
        self.name, self.turns = run.spec.name, Turns(run.attempt, lambda: run.process.poll() is None)
        self.course = self.turns.course
        self.skips: list[Ahead] = []
        """The orders to skip ahead that it has had."""
        self.timed: list[Timed] = []
        self.error, self.is_stopped, self.is_warm = "", False, False
        self.is_late = False
        """The time was up before it had started."""
        self.started_s = 0.0
        self._loop = _Loop()
        if self.turns.wait(deadline - time.monotonic()):
            self.started_s = self.turns.record["began_unix"] - began
            self._note_loop()
        else:
            self.is_late = self.turns.left_off == HUNG
            self.stop()
            self.error = self.error or f"The program ended after {self.count} steps, too soon to be compared."
        if lost := _NEEDED_FOR_CHECKS & set(self.turns.record.get("lost", ())):
            self.error = self.error or f"Its training cannot be checked, since the probe lost {min(lost)}: see its run."

    # What it has shown

    @property
    def is_live(self) -> bool:
        return not (self.is_stopped or self.turns.left_off or self.error)

    @property
    def count(self) -> int:
        return self.course.count

    @property
    def feed(self) -> Feed:
        return msgspec.convert(self.turns.record.get("feed", {}), Feed)

    @property
    def epochs(self) -> Epochs:
        feed, first = self.feed, self.course.going_on or 0
        return Epochs(self.course, feed.loader, first, self.count, feed.batches_per_step)

    @property
    def step_s(self) -> float:
        """Of late, and roughly."""
        recent = [turn.step_s for turn in self.timed[-8:]]
        return fmean(recent or times_of(self.course.steps[-max(8, len(self.course.steps) // 2) :]))

    @property
    def round(self) -> int:
        """The steps in which each worker delivers once, where the steps wait for them."""
        steps = self.course.steps[-64:]
        waits = steps[-1].waited_s - steps[0].waited_s > 0.05 * sum(times_of(steps[1:]))
        return self.epochs.round if waits else 1

    @property
    def series(self) -> list[Series]:
        return series_of(self.course, self.epochs.length, self.step_s, self.turns.left_off == FINISHED)

    @property
    def total_steps(self) -> float:
        """As the study says, or else the program. 0 is unknown."""
        total = self.run.spec.record.total
        return total.get("steps") or total.get("epochs", 0) * self.epochs.length or self._stated_steps()

    @property
    def is_in_last_epoch(self) -> bool:
        """Then ending the epoch would end the program."""
        return 0 < self._stated_steps() <= len(self.course.epochs) * self.epochs.length + 1e-6

    def _stated_steps(self) -> float:
        """By its trainer, or by the `range` of its outermost loop if that counts steps or epochs."""
        length, loop = self.epochs.length, self._loop
        if self.course.trainer:
            return self.course.trainer.total_steps(length)
        if abs(loop.made + 1 - loop.steps) <= 1:
            return loop.every
        counts_epochs = loop.made == loop.epochs and (loop.epochs > 0 or loop.every == 1)
        return loop.every * length if counts_epochs and self.epochs.are_alike else 0

    @property
    def compiling_s(self) -> float:
        """What the steps that compiled something took beyond as many others."""
        return self._beyond_usual_s(self._compiling_steps())

    def _compiling_steps(self) -> list[Step]:
        steps = [Step(-1, 0, 0), *self.course.steps]
        return [step for before, step in pairwise(steps) if _compiles(before, step)]

    def _beyond_usual_s(self, steps: Collection[Step]) -> float:
        return max(sum(times_of(list(steps))) - len(steps) * self.step_s, 0)

    def costs(self) -> Costs:
        epochs = self.epochs
        caching, openings = epochs.caching(), epochs.openings().values()
        cached = fmean(times_of(caching.warm or caching.replayed)) / fmean(times_of(caching.cold)) if caching else 1
        return Costs(
            self.started_s + self._beyond_usual_s({*self.course.steps[:_FIRST_STEPS], *self._compiling_steps()}),
            self.samples,
            epochs.length,
            self.total_steps,
            [(len(own), sum(times_of(own))) for own in openings if not _compiles(own[0], own[-1])],
            self.series,
            cached if cached < (_CACHED_WITH_WORKERS if self.feed.workers > 0 else 1) else 1,
            any(one["trains"] and one["changes_as_read"] for one in self.turns.training.get("data_sets", ())),
        )

    @property
    def samples(self) -> float:
        """In a step of all ranks."""
        world: int = self.turns.record.get("world") or 1
        return self.run.spec.record.samples_per_step or self.feed.samples_per_step * world

    def training(self) -> Training:
        if self.is_live:
            self.give(Turn(accounts=1))
        facts, feed = self.turns.record.get("facts", {}), self.feed
        has_16_bits = facts.get("remedies", {}).get("bf16", {}).get("in_force")
        more = {
            "workers": feed.workers,
            "samples": self.samples,
            "epoch_batches": feed.epoch_batches,
            "total_steps": self._stated_steps(),
            "loop_limits": facts.get("loop_limits", []),
            "steps": self.count,
            "has_finished": self.turns.left_off == FINISHED,
            "is_coarse": bool(has_16_bits or facts.get("program", {}).get("has_tf32")),
            "skips": self.skips,
            "epochs": [epoch.step for epoch in self.course.epochs],
        }
        return msgspec.convert(self.turns.training | more, Training)

    # Turns

    def give(self, turn: Turn, ahead: Ahead = NO_SKIPPING) -> bool:
        """False if the program has ended instead."""
        if not self.is_live:
            return False
        if ahead.step:
            self.skips.append(ahead)
        if not self.turns.give(turn, max(_HANG_S, 10 * self.step_s, self.started_s), ahead):
            self.stop()
            return False
        if turn.accounts:
            self._note_loop()
        return True

    def _note_loop(self) -> None:
        made, every = self.turns.record["facts"].get("loop") or (0, 0)
        self._loop = _Loop(made, every, self.count, len(self.course.epochs) - 1)

    def time(self, lead_in: int, steps: int, releases: bool) -> Timed | None:
        """None if the turn had no usual step, or compiled something."""
        first, end = self.count + lead_in, self.count + lead_in + steps
        if not self.give(Turn(until=end, timed_from=first, releases=int(releases))):
            return None
        epochs, every = self.epochs, self.course.between(first, end)
        plain = [step for epoch in range(len(self.course.epochs)) for step in epochs.plain(epoch, first, end)]
        if not plain or _compiles(self.course.between(first - 1, first)[0], every[-1]):
            return None
        told = self.turns.record["turn"]
        step_s = (sum(times_of(plain)) + told["drained_s"] * (plain[-1] is every[-1])) / len(plain)
        phases_s = {"data": self._wait_s(plain)}
        if self.turns.record["timing_source"] == "host":  # otherwise the host's phases say nothing of the device's
            phases_s |= {name: told["phases_s"].get(name, 0) / len(every) for name in COMPUTING}
        self.timed.append(Timed(step_s, phases_s, self.reading(plain[0].number), self._kept_waiting(told)))
        return self.timed[-1]

    def _kept_waiting(self, told: dict[str, float]) -> float | None:
        """Where the program has only one thread at work at a time, it waits for a core only because of others."""
        record = self.turns.record
        is_alone = (
            record["timing_source"] == "host" and record["world"] == 1 and not record["facts"]["program"]["worker_mb"]
        )
        has_one_thread = told["on_core_s"] + told["core_wait_s"] < _ONE_THREAD * told["seconds"]
        return (
            min(told["core_wait_s"] / told["seconds"], 0.99)
            if is_alone and has_one_thread and self.feed.workers <= 0
            else None
        )

    def _wait_s(self, steps: Sequence[Step]) -> float:
        return fmean(step.waited_s - self.course.between(step.number - 1, step.number)[0].waited_s for step in steps)

    def reading(self, step: int) -> Reading:
        epoch = sum(one.step <= step for one in self.course.epochs) - 1
        if any(map(self.course.is_whole, range(epoch))):
            return "warm"
        return "replayed" if step < self.epochs.replay_of(epoch)[1] else "first"

    def settle(self, deadline: float) -> None:
        """Until it compiles no more, and no longer lives on batches that were queued meanwhile."""
        draining_until = time.monotonic() + _DRAINING_S
        while self.is_live and time.monotonic() < deadline:
            loader, steps = self.feed.loader, self.course.steps[1:]
            doubt = steady.settled(steps, loader, 0).doubt
            if not doubt or doubt["id"] == "still_changing":
                return
            if doubt["id"] == "living_on_queue" and time.monotonic() > draining_until:
                return
            self.give(Turn(until=self.count + max(steady.FEWEST, math.ceil(0.5 / self.step_s))))

    @property
    def is_compiling(self) -> bool:
        last = self.course.steps[-steady.FEWEST - 1 :]
        return bool(last) and _compiles(last[0], last[-1])

    def follow(self, skips: Sequence[Sequence[int]], steps: int, deadline: float) -> None:
        """Makes so many steps, and skips ahead where another side has."""
        orders = [ahead for ahead in map(Ahead._make, skips) if ahead.step > self.count]
        while self.is_live and self.count < steps and time.monotonic() < deadline:
            until = min(self.count + math.ceil(2 / self.step_s), steps)
            if orders and orders[0].step <= until:
                self.give(Turn(until=orders[0].step), orders.pop(0))
            else:
                self.give(Turn(until=until))

    def stop(self) -> None:
        """Ends its run. If the program had failed, `error` then says how."""
        if self.is_stopped:
            return
        self.is_stopped, left_off = True, self.turns.left_off
        # One that has failed ends by itself, and its job then knows the cause.
        is_ending = left_off not in ("", HUNG, FINISHED, REACHED_OUT)
        record = self._runs.finish(self.run) if is_ending or self.turns.stop() else self._runs.finish(self.run, 0)
        if left_off == HUNG:
            self.error = f"The program stood still after {self.count} steps."
        elif record.status not in GOOD:
            self.error = record.error.removesuffix(" See job.log.")
        elif is_ending and self.turns.record:
            how = "" if left_off == ENDED else f" with {left_off}"
            self.error = f"The program ended{how} after {self.count} steps. {cause_in_log(self.run.folder)}".strip()
        if self.error:
            self.error += f"{'' if self.error[-1] in '.?!' else '.'} Its log is {self.run.folder / 'job.log'}."


def _compiles(before: Step, later: Step) -> bool:
    return later.compilations > before.compilations
