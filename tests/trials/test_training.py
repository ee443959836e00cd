"""Whether two runs are the same training: on real programs under the probe, and on made-up losses."""

import math

import numpy as np
import pytest

from profsweep.trials.training.account import DataSet, Pass, Tensor, Training
from profsweep.trials.training.judging import judge
from tests.rig.captures import script
from tests.rig.trainings import training_of


def judged(folder, traits, remedies):
    def second_run(is_varied, steps):
        return training_of(folder / f"again{steps}", traits, kind="varied" if is_varied else "same")

    return judge(training_of(folder / "trial", traits, remedies), training_of(folder / "same", traits), second_run)


@pytest.mark.slow
def test_an_unseeded_program_starts_alike_in_every_trial_and_its_losses_are_unscaled(tmp_path):
    same, again = (training_of(tmp_path / name, "dropout augmented scaled") for name in "ab")

    assert again == same
    assert same.losses[0] == pytest.approx(math.log(4), rel=0.2) and len(same.losses) == 105


@pytest.mark.slow
@pytest.mark.parametrize("remedies", ["bf16=true loader_workers=2", "bf16=true", "fused_optimizer=true"])
def test_harmless_remedies_pass_in_spite_of_dropout_and_augmentation(tmp_path, remedies):
    found = judged(tmp_path, "dropout augmented scaled", remedies)

    assert (found.same, found.data, found.losses, found.weights, found.steps) == (True, True, True, True, 105)


@pytest.mark.slow
def test_bf16_that_breaks_a_program_is_caught_in_spite_of_dropout(tmp_path):
    found = judged(tmp_path, "offset dropout", "bf16=true")

    assert (found.same, found.losses) == (False, False)


@pytest.mark.slow
@pytest.mark.parametrize("traits", ["", "sharded"])
def test_workers_must_not_repeat_a_streams_samples_even_where_augmentation_hides_it(tmp_path, traits):
    found = judged(tmp_path, f"stream augmented {traits}", "loader_workers=2")

    assert (found.same is False) == found.reason.startswith("Its workers repeat") == (not traits)


PLAIN = """
    import torch
    torch.manual_seed(0)
    data = torch.randn(4000, 8)
    labels = data[:, :4].argmax(1)
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.last = torch.nn.Linear(8, 32), torch.nn.Linear(32, 4)
        def forward(self, inputs, targets):
            return torch.nn.functional.cross_entropy(self.last(self.first(inputs).relu()), targets)
    model = Model()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, weight_decay=0.1)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 5000, 0.1)
    for step in range(10**6):
        chosen = torch.randint(4000, (12,))
        model(data[chosen], labels[chosen]).backward()
        optimizer.step()
        optimizer.zero_grad()
        scheduler.step()
"""


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return [
        training_of(folder / kind, script(folder / kind, PLAIN), kind=kind, steps=40) for kind in ("same", "varied")
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "same", "reason"),
    [
        ("labels[chosen])", "labels[chosen].roll(1))", False, "Its model is given other data"),
        ("data[chosen], labels[chosen]", "data[chosen[1:]], labels[chosen[1:]]", False, "Its model is given only 11"),
        ("optimizer.zero_grad()", "pass", False, "Its steps begin with old gradients in 4 weight"),
        ("lr=1e-5", "lr=1.02e-5", False, "Its learning rate at step 0"),
        ("decay=0.1", "decay=0.2", False, "Its optimizer's `weight_decay`"),
        (".relu()", ".relu().detach()", False, "It no longer updates 2 of 4"),
        ("model.parameters()", "model.last.parameters()", False, "It no longer trains 2 of 4"),
        (", targets)\n    model", ", targets, label_smoothing=0.5)\n    model", False, "With the same random"),
        (
            "optimizer.step()",
            "optimizer.step(); labels = labels.roll(int(step == 30))",
            False,
            "Its losses are the same",
        ),
        ("(12,)", "(11,)", None, "A step has 11.0 samples, not 12.0."),
        ("torch.randint(4000, (12,))", "torch.randperm(4000)[-12:]", None, "Its samples are not known"),
        ("optimizer.zero_grad()", "model.zero_grad(set_to_none=False)", True, ""),
        ("    for step in", "    torch.rand(7)\n    for step in", None, "By step 0 it has drawn other"),
        ("optimizer.step()", "optimizer.step(); model.train(step < 20)", False, "At step 24, its number of models"),
        ("scheduler.step()", "pass", False, "At step 1, its number of the schedulers' steps"),
        ("5000, 0.1", "4000, 0.1", False, "At step 1, its scheduler's `step_size`"),
        ("        chosen =", "        if step >= 7000: break\n        chosen =", None, "The two loops differ"),
        ("        chosen =", "        if step % 9 == 0: print(step)\n        chosen =", True, ""),
        ("data[chosen]", "data[chosen].t().contiguous().t()", True, ""),
    ],
)
def test_a_subtle_edit_shows_though_the_loss_hardly_moves(tmp_path, plain, old, new, same, reason):
    assert old in PLAIN
    trial = training_of(tmp_path, script(tmp_path, PLAIN.replace(old, new)), steps=40)
    found = judge(trial, plain[0], lambda is_varied, steps: plain[is_varied])

    assert (found.same, found.reason[: len(reason)]) == (same, reason)


DEEP = """
    import torch
    torch.manual_seed(0)
    blocks = [(torch.nn.Conv2d(8, 8, 3, padding=1), torch.nn.BatchNorm2d(8), torch.nn.ReLU()) for _ in range(30)]
    model = torch.nn.Sequential(*sum(blocks, ()), torch.nn.Flatten(), torch.nn.Linear(8 * 64, 4))
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    images, labels = torch.randn(400, 8, 8, 8), torch.randint(4, (400,))
    while True:
        chosen = torch.randint(400, (8,))
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images[chosen]), labels[chosen]).backward()
        optimizer.step()
"""


@pytest.mark.slow
@pytest.mark.parametrize("remedy", ["channels_last=true", "bf16=true"])
def test_rounding_that_a_deep_model_magnifies_is_no_change(tmp_path, remedy):
    same, trial = (
        training_of(tmp_path / name, script(tmp_path / name, DEEP), one, steps=40)
        for name, one in (("a", ""), ("b", remedy))
    )
    found = judge(trial, same, lambda *_: same)

    assert trial.losses != same.losses and (found.same, found.reason) == (True, "")


STEPS = np.arange(200)
FALLING = 0.5 + 2 * np.exp(-STEPS / 60)


def made(losses, start=1.0, draws=0):
    return Training(
        [loss if math.isfinite(loss) else None for loss in losses],
        tensors=[Tensor(2, [start, 2], [[0.1, 0.2]])],
        moved_after=[1],
        draws=[(1, draws)],
        passes={"0.0": Pass([1, 2], [3, 4])},
    )


@pytest.mark.parametrize(
    ("trial", "expected"),
    [
        (made(FALLING * (1 + 0.004 * np.sin(STEPS))), ""),
        (made(FALLING[:7]), ""),
        (made(FALLING * 1.06), "Its losses part"),
        (made(FALLING[np.minimum(STEPS, 20)], draws=1), "Its losses part"),
        (made(FALLING[0] + 0 * STEPS), "Its losses part"),
        (made(FALLING * np.exp(STEPS / 10 * (STEPS > 150)), draws=1), "Its losses part"),
        (made(FALLING * (1 + 0.005 * (STEPS >= 90))), "Its losses are the same until step 90"),
        (made(np.where(STEPS == 90, np.nan, FALLING)), "Its loss is not finite at step 90"),
        (made(FALLING, start=2.0), "It starts from other weights"),
    ],
)
def test_a_program_without_any_spread_is_allowed_rounding_and_no_more(trial, expected):
    found = judge(trial, made(FALLING), lambda *_: made(FALLING))

    assert found.reason.startswith(expected) and found.same is (not expected)


def test_a_wide_spread_between_seeds_does_not_excuse_a_steady_offset():
    random = np.random.default_rng(0)
    same, varied, other = (made(FALLING + 0.3 * random.normal(size=200), draws=seed) for seed in range(3))

    other.data_sets = [DataSet(workers=2)]
    assert judge(other, same, lambda *_: varied).same is True
    assert judge(made(np.array(same.losses) + 0.15), same, lambda *_: varied).losses is False


@pytest.mark.parametrize(
    ("trial", "same", "second"),
    [
        (Training(), Training(), None),
        (made(FALLING[:4]), made(FALLING[:4]), None),
        (made(FALLING * 1.06), made(FALLING), None),
        (made(FALLING, start=3.0), made(FALLING), made(FALLING, start=2.0)),
    ],
    ids=["no PyTorch", "few losses", "the second run fails", "another start each time"],
)
def test_what_cannot_be_compared_is_unchecked_and_says_why(trial, same, second):
    found = judge(trial, same, lambda *_: second)

    assert found.same is None and found.reason


def test_a_loader_that_is_read_once_into_a_list_is_unchecked_and_batches_of_another_size_are_not_compared():
    same, listed, regrouped = (made(FALLING) for _ in range(3))
    listed.passes, regrouped.passes = {}, {"0.0": Pass([5], [6], size=16)}

    assert (judge(listed, same, None).same, judge(regrouped, same, None).same) == (None, True)


def test_steps_after_different_cuts_are_not_compared():
    same, trial = made(FALLING), made(np.where(STEPS < 60, FALLING, 9))
    same.skips, trial.skips = [(60, 1, 1, 0, 0, 0)], [(60, 1, 1, 0, 0, 8)]

    assert (judge(trial, same, None).same, judge(trial, same, None).steps) == (True, 60)
