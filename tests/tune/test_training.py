"""Whether a trial is the same training: on real programs under the probe, and on made-up losses."""

import math
import sys

import msgspec
import numpy as np
import pytest

from profsweep.tune.training import Training, fault
from tests.rig.captures import PROGRAMS, Capture


def captured(folder, traits, *trials):
    """The program, the same with other random numbers, and a run with each set of remedies."""
    runs = []
    for place, (kind, remedies) in enumerate([("same", ""), ("varied", ""), *(("same", one) for one in trials)]):
        flags = " ".join(f"apply.{remedy}" for remedy in remedies.split())
        command = [sys.executable, PROGRAMS / "tunable.py", *traits.split()]
        run = Capture(folder / str(place), command, settings=f"record=100 trial.kind={kind} {flags}")
        record = run.expect().record()
        assert not record["warnings"]
        runs.append(msgspec.convert(record["facts"]["training"] | {"workers": record["feed"]["workers"]}, Training))
    return runs


@pytest.mark.slow
def test_harmless_bf16_dropout_and_augmentation_pass_and_losses_are_unscaled(tmp_path):
    same, varied, *trials = captured(tmp_path, "dropout augmented scaled", "", "bf16=true loader_workers=2")

    assert trials[0] == same, "an unseeded program starts alike in every trial"
    assert same.losses[0] == pytest.approx(math.log(4), rel=0.2) and len(same.losses) == 105
    assert varied.losses[1:] != same.losses[1:] != trials[1].losses[1:]
    assert fault(trials[1], same, varied, same) == ""


@pytest.mark.slow
def test_bf16_that_breaks_a_program_is_caught_in_spite_of_dropout(tmp_path):
    same, varied, trial = captured(tmp_path, "offset dropout", "bf16=true")

    assert "over steps" in fault(trial, same, varied, same)


@pytest.mark.slow
@pytest.mark.parametrize(("traits", "expected"), [("", "Its workers repeat"), ("sharded", "")])
def test_workers_must_not_repeat_a_streams_samples_even_where_augmentation_hides_it(tmp_path, traits, expected):
    same, varied, trial = captured(tmp_path, f"stream augmented {traits}", "loader_workers=2")

    assert fault(trial, same, varied, same)[:18] == expected


@pytest.mark.slow
def test_persistent_workers_must_not_miss_a_change_between_epochs(tmp_path):
    same, varied, best, trial = captured(
        tmp_path, "curriculum generator", "loader_workers=2", "loader_workers=2 persistent_workers=true"
    )

    assert fault(best, same, varied, same) == ""
    assert "Its batches hold other data" in fault(trial, same, varied, best)


STEPS = np.arange(200)
FALLING = 0.5 + 2 * np.exp(-STEPS / 60)


def made(losses, **facts):
    return Training(
        [loss if math.isfinite(loss) else None for loss in losses], **{"moved": [0, 1], "start": 1.0, **facts}
    )


@pytest.mark.parametrize(
    ("trial", "expected"),
    [
        (made(FALLING * (1 + 0.004 * np.sin(STEPS))), ""),
        (made(FALLING[:7]), ""),
        (made(FALLING * 1.06), "Its losses part"),
        (made(FALLING[np.minimum(STEPS, 20)]), "Its losses part"),
        (made(FALLING[0] + 0 * STEPS), "Its losses part"),
        (made(FALLING * np.exp(STEPS / 10 * (STEPS > 150))), "Its losses part"),
        (made(np.where(STEPS == 90, np.nan, FALLING)), "Its loss is not finite at step 90"),
        (made(FALLING, moved=[0]), "1 of its 2 weight tensors"),
        (made(FALLING, start=2.0), "It starts from other weights"),
    ],
)
def test_a_program_without_any_spread_is_allowed_rounding_and_no_more(trial, expected):
    found = fault(trial, made(FALLING), made(FALLING), made(FALLING))

    assert found.startswith(expected) and bool(found) == bool(expected)


def test_a_wide_spread_between_seeds_does_not_excuse_a_steady_offset():
    random = np.random.default_rng(0)
    same, varied, other = (made(FALLING + 0.3 * random.normal(size=200)) for _ in range(3))

    assert fault(other, same, varied, same) == ""
    assert "part" in fault(made(np.array(same.losses) + 0.15), same, varied, same)
