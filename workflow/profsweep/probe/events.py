"""What the parts of the probe tell each other. Frameworks speak; the schedule and the recorders listen."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from threading import get_ident
from typing import Any, Dict

from . import cycle, places, process

PAUSES = ("validation", "checkpoint")
# What happens inside these belongs to them: a validation batch is no data loading, and a transform no forward pass.
_ENCLOSING = (*PAUSES, "data")

Updates = Dict[int, Hashable]
"""The last update of each of cycle.py's levels."""


class Topic:
    """One kind of event. An error of a listener's goes to `on_error`, and never to whoever told of the event."""

    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self._on_error = on_error
        self._listeners: tuple[Callable[..., object], ...] = ()

    def listen(self, listener: Callable[..., object]) -> None:
        self._listeners += (listener,)

    def forget(self, listener: Callable[..., object]) -> None:
        self._listeners = tuple(other for other in self._listeners if other != listener)

    def tell(self, *args: Any) -> None:
        for listener in self._listeners:
            try:
                listener(*args)
            except Exception as error:
                self._on_error(error)

    def tell_once(self) -> None:
        """Only those that have not heard it yet."""
        while self._listeners:
            listener, self._listeners = self._listeners[0], self._listeners[1:]
            try:
                listener()
            except Exception as error:
                self._on_error(error)


class Counts:
    """What the frameworks count, for the task to see when the program has settled."""

    batches = 0
    """That the steps have used."""
    queued = 0
    """Batches that the loader's workers have ready."""
    compilations = 0
    waited_s = 0.0
    """For the batches, from the program's start."""


class ValidationPass:
    """One loader, as a validation reads it."""

    def __init__(self, length: int, workers: int) -> None:
        self.length, self.workers = length, workers
        self.fetched = 0
        self.ordered = 0
        """Batches that the workers have been asked for, and that have not been fetched."""
        self.runs_to_its_end = False
        """Nothing but the loader ends the loop, so its length says how long that is."""
        self.is_cut = False


class Events:
    def __init__(self, has_marker: bool) -> None:
        self.has_marker = has_marker
        self.count = 0
        """The steps so far."""
        self.cycle = cycle.Cycle(cycle.MARKER if has_marker else cycle.BY_HAND)
        self.may_train = False
        """The program has an optimizer or a trainer, so steps may yet come."""
        self.has_torch_optimizer = False
        self.device: Any = None
        """Where PyTorch's optimizer has its weights."""
        self.epoch_owner = ""
        """The framework whose word on epochs counts: one that wraps another knows better."""
        self.epoch_batches: Callable[[], float] = lambda: 0
        """That framework's own number of batches in an epoch, or 0."""
        self.validation_batches: Callable[[], list[float]] = list
        """That framework's limit for each of a validation's loaders."""
        self.is_within_epoch: Callable[[], bool] = lambda: True
        """False from an epoch's last batch until the next one's first."""
        self.is_loading: Callable[[], bool] = lambda: False
        """Whether the thread that asks is inside a loader."""
        self.pause_source = ""
        """The part of a trainer that began the last pause. Empty if it was the program's own code."""
        self.trainers_spots = {"trainer": places.NO_SPOT}
        """Where the program makes its trainer or that one's settings, and those of a kind of pause."""
        self.wants_beginning = False
        """The window opens with the first step, so it matters just when that begins."""
        self.phases = [""]
        """Those that have begun and not ended, after the "" that stands for none."""
        self._thread = 0
        self.postponed: list[Updates] = []
        self._saves: set[object] = set()

        def topic() -> Topic:
            return Topic(self.fail)

        # Told by the frameworks, with these arguments.
        self.optimizer_made = topic()
        self.training_began = topic()
        self.boundary = topic()  # whether the time since the last boundary was a whole step
        self.cycle_changed = topic()  # a step ends with another update from now on
        self.epoch_ended = topic()
        self.epoch_began = topic()  # a later one: the steps before it, `Epoch.lengths`, and which batches replay
        self.phase_changed = topic()  # from which, and to which; "" is none
        self.pause_began = topic()  # which
        self.pause_ended = topic()
        self.validation_fetched = topic()  # the ValidationPass
        self.trainer_described = topic()  # the fields of capture.course.Trainer
        self.skipped = topic()  # the program is about to do something sooner than it would have; whether an epoch ends
        self.backward_began = topic()  # the tensors that it starts from
        self.wait_began = topic()  # whether the collective is on the stream in use, or on that of the steps
        self.wait_ended = topic()  # the same
        self.saved = topic()  # a checkpoint is complete; the count of steps as it began
        self.may_stop = topic()
        self.failed = topic()  # a sentence for the user, or an error of the probe's
        # Told by the schedule and the window.
        self.look_for_steps = topic()
        self.rank_claimed = topic()
        self.step_ended = topic()  # as `boundary`, but only in a process that speaks for a rank
        self.first_boundary = topic()  # the first step's end, or its beginning where no step is skipped
        self.counting = topic()  # Counts, to bring up to date after a whole step
        self.identifying = topic()  # the rank and world are to be put into the record
        self.describing = topic()  # so is what is known of the training by now
        self.probe_took = topic()  # seconds of the step in progress that were not the program's
        self.suspecting = topic()  # a list, to which each adds its suspects.Suspect
        self.window_preparing = topic()  # whether it will have only a few steps
        self.window_opening = topic()  # its clock
        self.window_opened = topic()  # its timeline
        self.window_closing = topic()
        self.window_closed = topic()  # whether the device has finished the window's work
        self.summing_up = topic()  # what findings need is to be put into the record; a watched job says so many times
        self.program_ended = topic()
        self.going_on = topic()  # any window and inspection are over, and the steps are the program's own
        self.skipping = topic()  # protocol.Ahead, at its step
        self.limiting_validation = topic()  # to how many batches
        self.turn_ended = topic()
        self.accounting = topic()  # what a trial has seen of the training is to be put into the facts
        self.passing_state = topic()  # protocol.SAVE_STATE or LOAD_STATE, and this rank's file
        # Told in a watched job.
        self.sampling = topic()  # in the reporter's thread: the seconds since the last time
        self.switched_off = topic()

    def fail(self, error: Exception) -> None:
        process.raise_if_programs_own(error)
        self.failed.tell(error)

    # Steps and epochs

    def expect_training(self, epoch_owner: str) -> None:
        self.epoch_owner, self.may_train = epoch_owner, True

    def add_optimizer(self, optimizer: object) -> None:
        self.may_train = self.has_torch_optimizer = True
        self.cycle.expect(optimizer)
        self.optimizer_made.tell()

    def begin(self, by_marker: bool = False) -> None:
        """A step is about to start. Only the first matters."""
        if not self.count and not self.postponed and by_marker == self.has_marker:
            self.training_began.tell()

    def update(self, level: int, key: Hashable) -> None:
        """The weights were updated, which may end a step."""
        if self.postponed:
            self.postponed[-1][level] = key
            return
        verdict = self.cycle.update(level, key)
        if verdict != cycle.IGNORE:
            if verdict == cycle.STEP:
                self.count += 1
            else:
                self.cycle_changed.tell()
            self.boundary.tell(verdict == cycle.STEP)

    def marked_step(self) -> None:
        self.update(cycle.MARKER, "profsweep.step")

    def end_epoch(self, owner: str) -> None:
        if owner == self.epoch_owner:
            self.epoch_ended.tell()

    # Phases. They never overlap: one that starts inside another interrupts it.

    def follow_this_thread(self) -> None:
        """It is the one that trains. Until this is called, and on any other, there are no phases."""
        self._thread, self.phases[1:] = get_ident(), []

    def follow_no_thread(self) -> None:
        self._thread = 0

    def is_training_thread(self) -> bool:
        return get_ident() == self._thread

    @property
    def phase(self) -> str:
        return self.phases[-1]

    def enter(self, phase: str, source: str = "") -> bool:
        """True if the phase began, and must be left."""
        current = self.phases[-1]
        if current == phase or current in _ENCLOSING or self.postponed or get_ident() != self._thread:
            return False
        self.phases.append(phase)
        self.phase_changed.tell(current, phase)
        if phase in PAUSES:
            self.pause_source = source
            self.pause_began.tell(phase)
        return True

    def leave(self, phase: str) -> None:
        phases = self.phases
        if phases[-1] == phase and get_ident() == self._thread:
            phases.pop()
            self.phase_changed.tell(phase, phases[-1])
            if phase in PAUSES:
                self.pause_ended.tell()

    # Times at which the program must not be stopped

    @property
    def is_postponing(self) -> bool:
        return bool(self.postponed)

    @property
    def can_stop(self) -> bool:
        return not (self._saves or self.postponed)

    def postpone_updates(self) -> None:
        """Inside a backward pass or a graph's capture, no step ends and no phase begins."""
        self.postponed.append({})

    def take_postponed(self) -> Updates:
        return self.postponed.pop()

    def catch_up(self, updates: Updates) -> None:
        if updates:
            self.update(*max(updates.items()))
        self.may_stop.tell()

    def begin_saving(self, save: object) -> None:
        """A file must not be left half written, whichever thread writes it."""
        self._saves.add(save)

    def end_saving(self, save: object) -> None:
        self._saves.discard(save)
        self.may_stop.tell()
