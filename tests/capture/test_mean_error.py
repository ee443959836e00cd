"""How often the interval of a mean holds the truth, on simulated steps."""

import random
from statistics import fmean

import pytest
from scipy import stats

from profsweep.capture import growth, mean_error, steady


def held(steps, true_s, runs=300):
    noise = random.Random(2)
    series = [steps(noise) for _ in range(runs)]
    return fmean(abs(fmean(times) - true_s) < mean_error.spread(times).pct / 100 * fmean(times) for times in series)


def test_the_interval_holds_the_true_mean_as_often_as_it_says():
    assert 0.93 < held(lambda noise: [noise.lognormvariate(-0.18, 0.6) for _ in range(400)], 1) < 0.995


@pytest.mark.parametrize("stalls", [4, 12])
def test_it_allows_for_rare_stalls(stalls):
    def steps(noise):
        return [noise.gauss(1, 0.01) + 50 * (noise.random() < stalls / 600) for _ in range(600)]

    assert held(steps, 1 + 50 * stalls / 600, runs=150) > 0.9


@pytest.mark.parametrize("place", [0, 150, 299])
def test_one_stall_leaves_the_mean_wide_open_wherever_it_falls(place):
    assert mean_error.spread([0.03 + 6 * (step == place) for step in range(300)]).pct > 100


def test_stalls_that_come_evenly_are_sure_over_whole_periods():
    times = [0.03 + 6 * (step % 1000 == 278) for step in range(3000)]
    assert (steady.gap_of_stalls(times), steady.gap_of_stalls(times[:2000])) == (1000, 0)
    assert mean_error.spread(times[:2000], period=1000).pct < 0.1 < 5 < mean_error.spread(times[:2400], 1000).pct


def test_a_speed_that_wanders_is_not_averaged_away():
    noise = random.Random(1)
    times = [noise.gauss(level, 0.01) for level in (1.0, 1.1, 0.95, 1.05) for _ in range(2000)]
    assert mean_error.spread(times).pct > 12


@pytest.mark.parametrize("count", [3, 4, 6, 10, 30])
def test_the_interval_of_few_steps_is_about_students(count):
    times = [100 + (-1) ** step for step in range(count)]
    variance, freedom = steady.uncertainty(times, 1)
    expected = 100 * stats.t.ppf(0.975, freedom) * variance**0.5
    assert mean_error.spread(times, 1).pct == pytest.approx(expected, rel=0.03)


def test_neither_a_wandering_speed_nor_warming_up_is_taken_for_growth():
    noise, numbers, taken = random.Random(0), range(1200), 0
    for _ in range(300):
        level, times = 0.05, []
        for _ in range(30):
            times += [level := level + noise.gauss(0, 0.0005)] * 40
        taken += bool((line := growth.of_steps(numbers, times)) and line.is_clear)
    assert taken <= 6
    assert not growth.of_steps(numbers, [0.055 - 0.005 * 0.998**step for step in numbers]).is_clear
