"""The automatic window, on simulated clocks."""

import itertools
import random
from statistics import fmean

import pytest

from profsweep.capture import mean_error, steady
from profsweep.capture.auto_window import timed_window, traced_window
from profsweep.capture.steady import Loader, doubt_about_steps
from profsweep.probe.protocol import notice
from tests.rig.simulated import drive, of_times, with_workers


def jittered(seconds, **options):
    noise = random.Random(0)
    return of_times(lambda step: seconds(step) * noise.gauss(1, 0.01), **options)


# The program, its loader, and its true mean in the long run.
PROGRAMS = {
    "flat": (lambda: jittered(lambda step: 0.05), None, 0.05),
    "a stall in 7 steps": (lambda: jittered(lambda step: 0.03 + 0.7 * (step % 7 == 3)), None, 0.13),
    "a stall in 40 steps": (lambda: jittered(lambda step: 0.05 + 2 * (step % 40 == 39)), None, 0.1),
    "a stall in 150 steps": (lambda: jittered(lambda step: 0.05 + 1.5 * (step % 150 == 149)), None, 0.06),
    "sorted by length": (lambda: jittered(lambda step: 0.2 - 0.15 * (step % 61) / 60), None, 0.125),
    "slower at first": (lambda: jittered(lambda step: 0.06 if step < 60 else 0.05), None, 0.05),
    "warming slowly": (lambda: jittered(lambda step: 0.05 * (1 + 3 * 0.9**step)), None, 0.05),
    "compiled late": (lambda: jittered(lambda step: 20 if step in (2, 40) else 0.05, compiling=(2, 40)), None, 0.05),
    "a starved loader": (lambda: with_workers(8, 0.8, 0.02), Loader(8), 0.1),
    "a loader just too slow": (lambda: with_workers(8, 0.8, 0.09), Loader(8), 0.1),
    "a loader with many workers": (lambda: with_workers(24, 3.6, 0.05, 10), Loader(24), 0.15),
    "a loader that keeps up": (lambda: with_workers(8, 0.1, 0.09), Loader(8), 0.09),
    "short epochs": (lambda: with_workers(1, 0.001, 0.05, 0.05, 20, 1), Loader(1, 20), 0.1),
    "epochs longer than ten seconds": (lambda: with_workers(4, 0.06, 0.06, 0.06, 250, 2), Loader(4, 250), 0.0682),
}


@pytest.mark.parametrize(("program", "loader", "true_s"), PROGRAMS.values(), ids=PROGRAMS)
def test_the_window_has_the_mean_of_a_long_run(program, loader, true_s):
    window, steps, _ = drive(program(), timed_window, loader)
    assert (fmean(step.seconds for step in steps), window.doubt) == (pytest.approx(true_s, rel=0.02), None)
    assert 9.9 < sum(step.seconds for step in steps) < 63


def test_a_steady_program_is_timed_for_ten_seconds_and_a_noisy_one_for_a_minute():
    noise = random.Random(1)
    assert drive(jittered(lambda step: 0.05), timed_window)[2][-1].ended_s < 11
    _, steps, made = drive(of_times(lambda step: 0.05 * noise.lognormvariate(0, 0.6)), timed_window)
    assert 60 < made[-1].ended_s < 63
    assert 2 < mean_error.spread([step.seconds for step in steps]).pct < 5


def test_a_rare_stall_keeps_the_window_open_until_its_period_is_known():
    window, steps, made = drive(jittered(lambda step: 0.03 + 6 * (step % 1000 == 278)), timed_window)
    assert (fmean(step.seconds for step in steps), window.period) == (pytest.approx(0.036, rel=0.005), 1000)
    assert made[-1].ended_s < 100


def test_steps_that_grow_slowly_are_not_called_settled():
    assert drive(jittered(lambda step: 0.03 + 3e-6 * step), timed_window)[0].doubt == notice("still_changing")


def test_long_steps_get_ten_and_a_short_warm_up():
    assert drive(jittered(lambda step: 20), timed_window)[0][:2] == (2, 11)


@pytest.mark.parametrize(("choose", "growth"), [(timed_window, 1e-3), (timed_window, 5e-5), (traced_window, 1e-3)])
def test_a_drift_never_settles_and_is_given_up_on(choose, growth):
    window, _, made = drive(jittered(lambda step: 0.05 + growth * step), choose)
    assert (window.doubt, made[-1].ended_s) == (notice("still_changing"), pytest.approx(72, abs=3))


def test_a_program_that_never_stops_compiling_is_given_up_on():
    window, _, made = drive(of_times(lambda step: 2, compiling=range(0, 1000, 3)), timed_window)
    assert (window.doubt, made[-1].ended_s) == (notice("still_compiling"), pytest.approx(610, abs=12))


@pytest.mark.parametrize(
    ("count", "doubt"), [(40, None), (6, notice("too_few_steps", steps=7)), (1, notice("too_few_steps", steps=2))]
)
def test_a_program_that_ends_by_itself_gives_its_settled_steps(count, doubt):
    window, steps, _ = drive(itertools.islice(jittered(lambda step: 0.5 if step < 3 else 0.05), count), timed_window)
    assert (window.last, window.doubt) == (count, doubt)
    assert count == 1 or max(step.seconds for step in steps) < 0.06


@pytest.mark.parametrize(
    "name", ["a starved loader", "a loader just too slow", "short epochs", "compiled late", "flat"]
)
def test_a_tracer_gets_a_few_steps_with_the_same_mean(name):
    program, loader, true_s = PROGRAMS[name]
    window, _, made = drive(program(), traced_window, loader)
    later = list(itertools.islice(program(), window.first + 1, window.last + 2))
    assert (fmean(step.seconds for step in later), window.doubt) == (pytest.approx(true_s, rel=0.03), None)
    assert 10 <= len(later) <= 20
    assert made[-1].ended_s < 30


def test_a_window_of_the_users_is_doubted_for_queued_batches_and_for_compiling():
    starved, fed = (list(itertools.islice(with_workers(8, load_s, 0.02), 100)) for load_s in (0.8, 0.1))
    assert doubt_about_steps(starved, Loader(8), 5, 14) == notice("queued_batches", queued=10, taken=10)
    assert doubt_about_steps(starved, Loader(8), 50, 59) == doubt_about_steps(fed, Loader(8), 5, 14) is None
    compiling = list(itertools.islice(of_times(lambda step: 1, compiling=[7]), 20))
    assert doubt_about_steps(compiling, Loader(), 5, 14) == notice("still_compiling")


@pytest.mark.parametrize("slow_steps", [0, 3, 40])
def test_the_automatic_window_begins_after_what_the_analysis_calls_warm_up(slow_steps):
    window, _, made = drive(jittered(lambda step: 0.062 if step <= slow_steps else 0.05), timed_window)

    assert steady.warm_up([step.seconds for step in made]) == slow_steps < window.first
