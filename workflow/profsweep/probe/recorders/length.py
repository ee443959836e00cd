"""How many steps a watched program means to make: by its trainer's limits, or else by those of its own loop."""

from __future__ import annotations

from typing import Any

from .. import loops
from ..parts import Probe

# A counter is seen at any point between two of its values. Once it has risen by so much, that hardly matters.
_TELLING_RISE, _TELLING_STEPS = 20, 2


class Length:
    def __init__(self, probe: Probe) -> None:
        self._events, self._record = probe.events, probe.link.record
        self._has_trainer = False
        self._first: dict[int | None, tuple[int, float]] = {}
        """The count of steps and the value at which each counter was first seen. None is the loop's own."""
        self._events.trainer_described.listen(self._note_trainer)
        self._events.summing_up.listen(probe.hooks.feature("reading_loops").guarded(self._read_loop))

    def _note_trainer(self, trainer: dict[str, Any]) -> None:
        self._has_trainer = True
        earlier, epoch, epochs = trainer["earlier_steps"], trainer["epoch_steps"], trainer.get("epochs")
        by_epochs = epochs * epoch - earlier % epoch if epochs and epoch else 0
        planned = min(filter(None, (trainer["steps"], by_epochs)), default=None)
        self._record.update(planned_steps=planned, earlier_steps=earlier)

    def _read_loop(self) -> None:
        if self._has_trainer or self._record["rank"] or "left_off" in self._record:
            return
        count, nested = self._events.count, loops.nested_progress()
        turns = nested[0] if nested else None
        counters: dict[int | None, tuple[float, float]] = {None: turns} if turns else {}
        counters.update(loops.counters().items())
        ends = [self._by_epochs(*turns)] if turns else []
        if count >= _TELLING_STEPS:  # a loop that has made one step in each of its turns
            ends += [all_turns for done, all_turns in nested if done + 1 == count]
        for name, (value, limit) in counters.items():
            first_count, first_value = self._first.setdefault(name, (count, value))
            if value >= first_value + _TELLING_RISE:
                ends.append(count + max(limit - value - 1, 0) * (count - first_count) / (value - first_value))
        self._record["planned_steps"] = min(filter(None, ends), default=None)

    def _by_epochs(self, turns: int, all_turns: int) -> float:
        """0 unless each turn so far was one pass through the loader."""
        feed = self._record.get("feed", {})
        epoch = feed["epoch_batches"] / feed["batches_per_step"] if feed.get("batches_per_step") else 0
        is_epoch = epoch and 0.98 * turns <= self._events.count / epoch <= 1.02 * (turns + 1)
        return all_turns * epoch if is_epoch else 0
