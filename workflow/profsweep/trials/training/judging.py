"""Puts the checks together.

`same` is the program as it was. `chance` is a second run of that: with other random numbers if the trial has other
ones, and otherwise with the same. What differs between those two is not held against the trial.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from profsweep.trials.gain import is_other_batch
from profsweep.trials.training import blind_spots, data, hazards, losses, weights
from profsweep.trials.training.account import Training
from profsweep.wording import number

SecondRun = Callable[[bool, int], Training | None]
"""Is told whether it must have other random numbers, and the fewest steps. Gives None if it has failed."""


@dataclass(frozen=True)
class Sameness:
    """Each answer is None where it is unchecked."""

    same: bool | None
    reason: str = ""
    """Why not, or why it is unchecked."""
    data: bool | None = None
    losses: bool | None = None
    weights: bool | None = None
    steps: int = 0
    """Those that were compared."""
    condition: str = ""
    """Where a harm could come later: what makes the edit safe."""


def judge(trial: Training, same: Training, second_run: SecondRun) -> Sameness:
    hazard = hazards.of_edit(trial.data_sets, same.data_sets)
    if hazard and hazard.is_certain:
        return Sameness(False, hazard.what, data=False, condition=hazard.condition)
    found = _by_what_was_seen(trial, same, second_run)
    if not hazard:
        return found
    if found.same is False:
        return replace(found, reason=f"{found.reason} {hazard.what}")
    return replace(found, same=None, data=None, reason=hazard.what, condition=hazard.condition)


def _by_what_was_seen(trial: Training, same: Training, second_run: SecondRun) -> Sameness:
    if fault := losses.not_finite(trial, same):
        return Sameness(False, fault, losses=False)
    trial, same = trial.as_far_as_alike(same), same.as_far_as_alike(trial)
    if fault := data.repeated_by_workers(trial, same) or data.dropped_samples(trial, same):
        return Sameness(False, fault, data=False)
    if fault := weights.other_model(trial, same) or weights.standing_still(trial, same):
        return Sameness(False, fault, weights=False)
    if is_other_batch(trial.samples, same.samples):
        return Sameness(None, f"A step has {number(trial.samples)} samples, not {number(same.samples)}.")
    if fault := data.other_length(trial, same):
        return Sameness(False, fault, data=False)
    found = _against_chance(trial, same, same)
    # A short second run explains most differences. Beyond its end, it excuses nothing.
    for steps in (0, len(same.losses)):
        if found.same is not False:
            break
        if (chance := second_run(not trial.draws_like(same), steps)) is None:
            reason = f"{found.reason} A second run, to tell whether that is by chance, has failed."
            return Sameness(None, reason, condition="it is by chance")
        chance = chance.as_far_as_alike(same)
        is_short = len(chance.losses) < len(same.losses)
        if not steps:
            chance.losses += same.losses[len(chance.losses) :]
        found = _against_chance(trial, same, chance)
        if not is_short or found.weights is False:
            break
    return found


def _against_chance(trial: Training, same: Training, chance: Training) -> Sameness:
    steps = min(sum(loss is not None for loss in one.losses) for one in (trial, same, chance))
    in_losses, in_data = losses.parting(trial, same, chance), data.other_samples(trial, same, chance)
    # Data in another type or layout is no other data if it moves the weights just as before.
    is_close = weights.are_close(trial, same)
    if not (is_close and data.begins_otherwise(trial, same)):
        in_data = in_data or data.other_contents(trial, same, chance)

    in_weights, unchecked = "", ""
    if not (same.tensors and same.moved_after):
        unchecked = "No optimizer of PyTorch's was seen, so the weights could not be compared."
    elif not weights.start_alike(chance, same):
        unchecked = "The program starts from other weights each time."
    elif sorted(one.size for one in trial.tensors) != sorted(one.size for one in same.tensors):
        unchecked = "Its weights are divided into other tensors."
    elif not weights.start_alike(trial, same):
        in_weights = "It starts from other weights."
    else:
        in_weights = _other_settings(trial, same, chance) or weights.other_updates(trial, same, chance)

    found = Sameness(
        None,
        data=False if in_data else is_close or data.is_confirmed(trial, same) or None,
        losses=False if in_losses else steps >= losses.FEWEST or None,
        weights=False if in_weights else not unchecked or None,
        steps=steps,
    )
    if fault := in_data or in_weights or in_losses:
        return replace(found, same=False, reason=fault)
    if not found.losses:
        return replace(found, reason="Too few backward passes from a loss were seen.")
    if not found.data:
        return replace(
            found, reason=unchecked or "Its samples are not known to be the same, so only a gross change shows."
        )
    unchecked = unchecked or blind_spots.of(trial, same)
    return replace(found, reason=unchecked) if unchecked else replace(found, same=True)


def _other_settings(trial: Training, same: Training, chance: Training) -> str:
    """A rate may follow the loss or the clock, and then differs between two runs of the program."""
    return "" if weights.other_settings(chance, same) else weights.other_settings(trial, same)
