import numpy as np
import pytest
from scipy import signal

from profsweep.analysis.study.change import change, lone_spike, without_spike

PAIRS = 1000

# Steps, their spread, the correlation of neighbours, the spread between jobs, the share of stalled steps, repeats.
NOISES = {
    "ten steps": (10, 0.02, 0.5, 0.01, 0.02, 1),
    "thirty noisy steps": (30, 0.04, 0.5, 0.0, 0.02, 1),
    "fifty slowly wandering steps": (50, 0.04, 0.7, 0.01, 0.0, 1),
    "three repeats on uneven nodes": (10, 0.03, 0.5, 0.02, 0.02, 3),
}


def job(random, mean_ms, steps, spread, correlation, between_jobs, stalls):
    shocks = random.normal(size=steps) * np.sqrt(1 - correlation**2)
    shocks[0] = random.normal()
    wander = signal.lfilter([1], [1, -correlation], shocks)
    stalled = (random.random(steps) < stalls) * random.uniform(0.2, 1, steps)
    return mean_ms * np.exp(spread * wander + between_jobs * random.normal()) * (1 + stalled)


def simulate(noise, new_ms, seed):
    random, (*shape, repeats) = np.random.default_rng(seed), noise
    return [
        change(*([without_spike(job(random, mean, *shape)) for _ in range(repeats)] for mean in (100, new_ms)))
        for _ in range(PAIRS)
    ]


@pytest.mark.parametrize("noise", NOISES.values(), ids=NOISES)
def test_the_gate_spares_equal_pairs_and_catches_a_tenth_slower(noise):
    false_alarms = np.mean([one.slower_by(5) for one in simulate(noise, 100, seed=1)])
    caught = np.mean([one.slower_by(5) for one in simulate(noise, 110, seed=2)])
    print(f"equal pairs {false_alarms:.1%}, slowdowns {caught:.1%}")
    assert false_alarms <= 0.05
    assert caught >= 0.90


@pytest.mark.parametrize("noise", [(30, 0.05, 0.6, 0.02, 0, 1), (30, 0.05, 0, 0.02, 0, 1), (10, 0.03, 0.5, 0.02, 0, 3)])
def test_the_interval_holds_the_true_change_about_as_often_as_it_claims(noise):
    assert 0.87 <= np.mean([one.low_pct < 10 < one.high_pct for one in simulate(noise, 110, seed=3)]) <= 0.95


def test_one_job_a_side_cannot_tell_a_small_change_from_the_noise_between_jobs():
    flat = np.full(1000, 100.0)
    assert not change([flat], [flat * 1.03]).beyond_noise
    assert change([flat], [flat * 1.06]).beyond_noise


def test_repeats_that_disagree_widen_the_interval_and_many_that_agree_narrow_it():
    def width(*means):
        runs = [np.full(10, mean) for mean in means]
        return change(runs, runs).high_pct

    assert width(90, 100, 110) > 2 * width(98, 100, 102) > 4 * width(*[100] * 9)


def test_repeats_of_the_same_data_do_not_average_its_chance_away():
    random = np.random.default_rng(0)
    seeded, unseeded = [random.lognormal(0, 0.6, 200)] * 4, list(random.lognormal(0, 0.6, (4, 200)))
    assert change(seeded, seeded).high_pct > 1.4 * change(unseeded, unseeded).high_pct


def test_correlated_steps_give_a_wider_interval_than_the_same_steps_shuffled():
    drifting = np.linspace(70, 130, 30)
    shuffled = np.random.default_rng(0).permutation(drifting)
    assert change([drifting], [drifting]).high_pct > 2 * change([shuffled], [shuffled]).high_pct


def test_a_sure_but_small_slowdown_and_a_large_but_unsure_one_both_pass():
    flat, wild = np.full(10, 100.0), np.array([60.0, 160, 70, 150])
    assert change([flat] * 5, [flat * 1.03] * 5).beyond_noise
    assert not change([flat] * 5, [flat * 1.03] * 5).slower_by(5)
    assert change([flat], [wild]).pct == pytest.approx(10)
    assert not change([flat], [wild]).slower_by(5)


def test_two_steps_give_a_change_without_an_interval():
    result = change([np.array([10.0, 10.0])], [np.array([20.0, 20.0])])
    assert (result.pct, result.low_pct, result.over, result.slower_by(5)) == (100, None, None, False)


def test_one_stall_is_a_spike_but_a_recurring_one_is_part_of_the_work():
    steps = np.array([10, 10.1, 9.9, 10, 25, 10.2, 9.8, 10, 10.1, 10])
    assert lone_spike(steps) == 4
    steps[9] = 22
    assert lone_spike(steps) is None
