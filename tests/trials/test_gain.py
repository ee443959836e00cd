"""The gain of a whole training, and its interval."""

import math

import numpy as np
import pytest

from profsweep.capture.course import Pause
from profsweep.capture.recurrence import Series
from profsweep.trials.gain import Costs, Pair, Timed, estimate
from profsweep.trials.sequential import FOR_RUNS, FOR_TURNS, ratio_of


@pytest.mark.parametrize("precision", [FOR_TURNS, FOR_RUNS])
def test_the_interval_holds_the_truth_though_it_is_looked_at_after_every_pair(precision):
    random, misses = np.random.default_rng(0), 0
    for _ in range(200):
        load = np.exp(0.3 * random.normal(size=120))
        new, base = (load * np.exp(0.15 * random.standard_t(5, 120)) for _ in range(2))
        looks = (ratio_of(new[:count], base[:count], precision) for count in range(1, 121))
        misses += any(abs(math.log(one.value)) > math.log1p(one.error) for one in looks)

    assert misses <= 10
    assert ratio_of(new, base, precision).error < 0.12


def pairs(base_s, new_s, reading="first", count=10):
    return [Pair(*(Timed(seconds, reading=reading) for seconds in (base_s, new_s)))] * count


def validations(seconds, times=3):
    return [Series("validation", [[Pause("validation", "", 100, False, seconds)]] * times, 100, 100, 100, 100, True)]


def test_validation_the_workers_restart_and_the_start_up_count():
    base = Costs(10, 32, 100, 1000, [(2, 0.2)] * 3, validations(10))
    new = Costs(40, 32, 100, 1000, [(2, 1.1)] * 3, validations(10))
    found = estimate(pairs(0.1, 0.05), base, new, in_step=True)

    assert found.times == pytest.approx((100 + 100 + 10) / (50 + 9 + 100 + 40))
    assert found.parts_s["epoch_starts"] == pytest.approx((0, 9)) and found.low < 1 and found.has_length


def test_without_a_length_the_start_up_is_left_out():
    found = estimate(pairs(0.1, 0.05), Costs(1), Costs(1000), in_step=True)

    assert (found.times, found.has_length, found.is_gain) == (pytest.approx(2), False, True)


def test_a_start_with_cold_files_is_no_gain_of_the_side_that_starts_second():
    assert not estimate(pairs(0.1, 0.1), Costs(60, total_steps=500), Costs(5, total_steps=500), in_step=True).is_gain


def test_the_time_that_neighbours_took_is_evened_out_only_where_it_is_known_of_both_sides():
    shares = np.random.default_rng(0).uniform(0, 0.6, (10, 2))
    busy = [
        Pair(Timed(1.1 / (1 - one), kept_waiting=one), Timed(1 / (1 - two), kept_waiting=two)) for one, two in shares
    ]
    evened = estimate(busy, Costs(), Costs(), in_step=True)
    with_workers = estimate([Pair(one.base, Timed(one.new.step_s)) for one in busy], Costs(), Costs(), in_step=True)

    assert evened.is_gain and evened.times == pytest.approx(1.1)
    assert with_workers.low < 1 < 1.1 < with_workers.high


def test_too_few_pairs_give_no_interval():
    found = estimate(pairs(0.1, 0.05, count=3), Costs(), Costs(), in_step=True)

    assert (found.low, found.high, found.is_gain) == (None, None, False)


def test_a_pause_that_only_the_older_side_has_reached_is_no_gain():
    base = Costs(series=validations(10))

    assert estimate(pairs(0.1, 0.1), base, Costs(), in_step=False).times == pytest.approx(1)
    assert estimate(pairs(0.1, 0.1), base, Costs(), in_step=True).times == pytest.approx(2)


def test_a_larger_batch_gains_by_its_samples():
    assert estimate(pairs(0.1, 0.2), Costs(samples=8), Costs(samples=32), in_step=True).times == pytest.approx(2)


def test_workers_that_lose_a_cache_are_no_gain_and_after_a_whole_epoch_a_loss():
    base, new = Costs(epoch_steps=500, cached=5 / 85), Costs(epoch_steps=500)
    unproved = estimate(pairs(0.085, 0.011), base, new, in_step=True)
    proved = estimate(pairs(0.085, 0.011) + pairs(0.005, 0.011, "warm"), base, new, in_step=True)

    assert unproved.awaits_cache and unproved.low < 0.53 and unproved.high > 7.7
    assert proved.is_loss and proved.times == pytest.approx((85 + 99 * 5) / 1100)
    own = estimate(pairs(0.085, 0.011), Costs(epoch_steps=500, cached=5 / 85, has_own_cache=True), new, in_step=True)
    assert own.is_loss and min(min(seconds) for seconds in own.parts_s.values()) >= 0
