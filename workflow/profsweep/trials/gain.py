"""How much faster a whole training gets: its steps, its epochs' starts, validation, checkpoints and start-up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, pstdev
from typing import Literal, NamedTuple

from profsweep.analysis.job import pausing
from profsweep.analysis.job.amounts import Amount, added
from profsweep.analysis.job.pace import GUESSED_ERROR, typical
from profsweep.analysis.job.projection import STARTUP_ERROR, later_epochs
from profsweep.capture.recurrence import Series
from profsweep.probe.events import PAUSES
from profsweep.trials.sequential import FOR_TURNS, ratio_of

# A smaller speed-up is not worth an edit.
WORTH = 1.03
FEWEST_PAIRS = 5
# Two processes of one program keep a difference of this much, by where their memory lies. No turn averages it out.
_BETWEEN_PROCESSES = 0.02
COMPUTING = ("forward", "backward", "optimizer")
# Where the training's length is unknown, it is taken to have so many epochs, or without those so many steps.
USUAL_EPOCHS, USUAL_STEPS = 100, 100_000
# The samples in a step are read from the batches, and an epoch's last is smaller.
_SAME_BATCH = 0.05
_MOSTLY = 0.9

Reading = Literal["first", "replayed", "warm"]
"""Whether a turn's samples are new to the program, were read just before, or come after a whole epoch."""


@dataclass(frozen=True)
class Timed:
    """A turn's mean step."""

    step_s: float
    phases_s: dict[str, float] = field(default_factory=dict)
    reading: Reading = "first"
    kept_waiting: float | None = None
    """The share of the turn for which other programs kept it from a core, where that can be told."""


class Pair(NamedTuple):
    base: Timed
    new: Timed


@dataclass(frozen=True)
class Costs:
    """What one side has shown of its training, besides its timed steps."""

    start_s: float = 0
    samples: float = 0
    """In a step. Here and below, 0 is unknown."""
    epoch_steps: float = 0
    total_steps: float = 0
    openings: Sequence[tuple[int, float]] = ()
    """The first steps of each later epoch: how many, and their seconds."""
    series: Sequence[Series] = ()
    cached: float = 1
    """What is left of a step once its samples have been read before."""
    has_own_cache: bool = False


@dataclass(frozen=True)
class Gain:
    times: float
    low: float | None
    high: float | None
    """None while there are too few pairs."""
    parts_s: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Of the whole training, before and after."""
    has_length: bool = False
    """If not, the usual length stands in, and start-up is left out."""
    errors: dict[str, float] = field(default_factory=dict)
    """The shares by which `steps`, `ends` of epochs and `startup` leave it uncertain."""
    awaits_cache: bool = False
    """The interval also covers that the data may or may not stay cached."""

    @property
    def is_gain(self) -> bool:
        return self.times >= WORTH and (self.low or 0) > 1

    @property
    def is_loss(self) -> bool:
        return self.times <= 1 / WORTH and (self.high or 1) < 1

    @property
    def error(self) -> float:
        return math.hypot(*self.errors.values()) if self.low else math.inf

    def then(self, later: "Gain") -> "Gain":
        """This gain and another on top of it."""
        times = self.times * later.times
        if not (self.low and self.high and later.low and later.high):
            return Gain(times, None, None)
        down = math.hypot(math.log(self.times / self.low), math.log(later.times / later.low))
        up = math.hypot(math.log(self.high / self.times), math.log(later.high / later.times))
        return Gain(times, times / math.exp(down), times * math.exp(up))


def is_other_batch(samples: float, others: float) -> bool:
    return bool(samples and others and abs(samples / others - 1) > _SAME_BATCH)


def estimate(pairs: Sequence[Pair], base: Costs, new: Costs, in_step: bool, precision: float = FOR_TURNS) -> Gain:
    """`in_step` says that both sides have been through the same steps, and so have had the same chance to pause."""
    is_cached, warm = min(base.cached, new.cached) < 1, _with_reading(pairs, "warm")
    is_warm = is_cached and len(warm) >= FEWEST_PAIRS
    chosen = warm if is_warm else (_with_reading(pairs, "first") if is_cached else []) or pairs
    noises = [_noise([pair[side] for pair in chosen]) for side in (0, 1)]
    chosen = _under_one_load(chosen)
    ratio = ratio_of([pair.new.step_s for pair in chosen], [pair.base.step_s for pair in chosen], precision)

    steps = length_of(base)
    if is_other_batch(new.samples, base.samples):  # then both get the same samples in all
        new_steps = steps * base.samples / new.samples
    else:
        new_steps = new.total_steps if base.total_steps and new.total_steps else steps
    before = parts_of(base, [pair.base for pair in chosen], steps, is_warm, noises[0])
    after = parts_of(new, [pair.new for pair in chosen], new_steps, is_warm, noises[1])
    if base.has_own_cache:  # an edit must not pass for harmless by the hope that this one is too small
        before["data_wait"] = replace(before["data_wait"], high=before["data_wait"].usual)
    if not in_step:
        after |= {phase: _as_often(before[phase], base, new, phase) for phase in PAUSES}
    if not base.total_steps:
        del before["startup"], after["startup"]

    then, now = added(before.values()), added(after.values())
    times = then.usual / now.usual
    parts = {name: (before[name].usual, after[name].usual) for name in before}
    gain = Gain(times, None, None, parts, bool(base.total_steps), awaits_cache=is_cached and not is_warm)
    if math.isinf(ratio.error):
        return gain

    def share(*names: str) -> float:
        sides = ((before, then), (after, now))
        return math.hypot(*(own[name].error / whole.usual for own, whole in sides for name in names if name in own))

    in_steps = [name for name in before if name not in ("epoch_starts", "startup", *PAUSES)]
    weight = max(
        sum(own[name].usual for name in in_steps) / whole.usual for own, whole in ((before, then), (after, now))
    )
    errors = {
        "steps": math.hypot(ratio.error * weight, share(*in_steps)),
        "ends": share("epoch_starts", *PAUSES),
        "startup": share("startup"),
    }
    factor = 1 + math.hypot(*errors.values()) + _BETWEEN_PROCESSES
    # What could not be seen, such as how often a pause comes, is taken to be alike on both sides.
    bounds = [times, then.low / now.low, then.high / now.high]
    if base.total_steps:  # the side that starts first may have found its files cold
        bounds.append((then.usual - max(base.start_s - new.start_s, 0)) / now.usual)
    return replace(gain, low=min(bounds) / factor, high=max(bounds) * factor, errors=errors)


def length_of(costs: Costs) -> float:
    return costs.total_steps or USUAL_EPOCHS * costs.epoch_steps or USUAL_STEPS


def parts_of(
    costs: Costs, turns: Sequence[Timed], steps: float, is_warm: bool = False, noise: float = 0
) -> dict[str, Amount]:
    """The seconds of a training of so many steps."""
    step_s = fmean(turn.step_s for turn in turns)
    first = min(steps, costs.epoch_steps or steps)
    if is_warm:
        later_s, seconds = step_s, Amount.of(step_s * (first / costs.cached + steps - first))
    else:
        later_s = step_s * costs.cached
        best = step_s * first + later_s * (steps - first)
        seconds = Amount(best, best, step_s * steps, GUESSED_ERROR * later_s * (steps - first) * (costs.cached < 1))
    parts = _by_phase(seconds, turns, steps)

    starts = later_epochs(steps, costs.epoch_steps)
    if costs.openings:
        each, _ = typical([took_s for _, took_s in costs.openings])
        extra_s = max(each.usual - costs.openings[-1][0] * step_s, -costs.openings[-1][0] * later_s / 2)
        error = max(each.error, _of_few(each.usual, noise, len(costs.openings)))
        parts["epoch_starts"] = Amount(extra_s, extra_s, extra_s, error).times(starts)
    parts.setdefault("epoch_starts", Amount())
    for phase in PAUSES:
        own = [(pausing.over(one, steps)[1], len(one.occasions)) for one in costs.series if one.phase == phase]
        parts[phase] = added(replace(one, error=max(one.error, _of_few(one.usual, noise, seen))) for one, seen in own)
    return parts | {"startup": Amount.of(costs.start_s, STARTUP_ERROR)}


def _noise(turns: Sequence[Timed]) -> float:
    """The share by which a single turn, validation or opening is off on this machine."""
    return pstdev(turn.step_s for turn in turns) / fmean(turn.step_s for turn in turns)


def _under_one_load(pairs: Sequence[Pair]) -> Sequence[Pair]:
    """As if the neighbours had taken the same share of every turn. On shared cores, most of the noise is theirs."""
    known = [pair for pair in pairs if None not in (pair.base.kept_waiting, pair.new.kept_waiting)]
    if len(known) < _MOSTLY * len(pairs):
        return pairs
    usual = fmean(1 - (turn.kept_waiting or 0) for pair in known for turn in pair)

    def evened(turn: Timed) -> Timed:
        factor = (1 - (turn.kept_waiting or 0)) / usual
        phases_s = {phase: factor * seconds for phase, seconds in turn.phases_s.items()}
        return replace(turn, step_s=factor * turn.step_s, phases_s=phases_s)

    return [Pair(evened(pair.base), evened(pair.new)) for pair in known]


def _by_phase(seconds: Amount, turns: Sequence[Timed], steps: float) -> dict[str, Amount]:
    """Whatever cached samples save, or cold ones cost, is the wait for data."""
    parts = {phase: Amount.of(steps * fmean(turn.phases_s.get(phase, 0) for turn in turns)) for phase in COMPUTING}
    outside_s = fmean(turn.step_s - sum(turn.phases_s.values()) for turn in turns)
    parts["rest_of_steps"] = Amount.of(steps * outside_s)
    known_s = sum(part.usual for part in parts.values())
    if known_s > seconds.usual:  # the two were measured at different times
        parts, known_s = {name: part.times(seconds.usual / known_s) for name, part in parts.items()}, seconds.usual
    return {"data_wait": added([seconds, Amount.of(-known_s)]), **parts}


def _of_few(seconds: float, noise: float, occasions: int) -> float:
    return 2.5 * noise * seconds / math.sqrt(max(occasions, 1))


def _as_often(theirs: Amount, base: Costs, new: Costs, phase: str) -> Amount:
    """The base has run for longer, so it says how often. A pause that the new side has not reached stays as it is."""
    before_s, after_s = (pausing.length_s(list(costs.series), phase) for costs in (base, new))
    return theirs.times(after_s / before_s) if before_s and after_s else replace(theirs, error=0)


def _with_reading(pairs: Sequence[Pair], reading: Reading) -> list[Pair]:
    return [pair for pair in pairs if pair.base.reading == pair.new.reading == reading]
