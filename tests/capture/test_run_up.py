"""A tracer that takes three seconds to start, on simulated clocks."""

from functools import partial
from itertools import islice
from statistics import fmean

import pytest

from profsweep.capture import run_up
from profsweep.capture.auto_window import traced_window
from profsweep.capture.steady import Loader
from profsweep.probe.protocol import notice
from tests.rig.simulated import drive, with_workers


def traced(workers, ahead, waiting, spare_s):
    """The window's mean step, and the doubt about it. The true step is 0.1 s."""
    program = partial(with_workers, workers, 0.1 * workers, 0.1 * (1 - waiting), ahead=ahead)
    loader = Loader(workers, 0, ahead * workers)
    window, _, made = drive(program(), traced_window, loader)
    sooner = run_up.length(made, loader, True, spare_s)
    first, last = window.first + sooner, window.last + sooner
    steps = list(islice(program(pause_at=window.first), last))
    mean_s = fmean(step.seconds for step in steps[first - 1 :])
    return mean_s, run_up.doubt(run_up.pace_before(made, loader), steps, first, last)


@pytest.mark.parametrize("waiting", [0.9, 0.5, 0.3, 0.15])
@pytest.mark.parametrize(("workers", "ahead"), [(1, 2), (4, 1), (3, 4), (8, 2), (12, 2)])
def test_the_batches_queued_meanwhile_are_used_up_before_the_window(workers, ahead, waiting):
    assert traced(workers, ahead, waiting, spare_s=600) == (pytest.approx(0.1, rel=0.01), None)


@pytest.mark.parametrize(("ahead", "spare_s"), [(4, 2.2), (8, 600)], ids=["by the time limit", "at 100 steps"])
def test_a_window_after_a_run_up_that_was_cut_short_is_doubted(ahead, spare_s):
    assert traced(4, ahead, 0.2, spare_s) == (pytest.approx(0.08), notice("living_on_queue"))


def test_a_tracer_that_slows_the_steps_until_the_loader_keeps_up_is_not_doubted():
    slowed = list(islice(with_workers(8, 0.8, 0.11), 50))
    assert run_up.doubt(run_up.Pace(0.1, 0.3), slowed, 30, 45) is None


@pytest.mark.parametrize(
    ("load_s", "step_s", "is_alone", "spare_s", "steps"),
    [
        pytest.param(0.1, 0.1, True, 600, 1, id="a loader that keeps up"),
        pytest.param(0.1, 0.1, False, 600, 25, id="another rank's may not"),
        pytest.param(0.8, 0.094, True, 600, 100, id="at most 100 steps"),
        pytest.param(72, 2, True, 600, 6, id="at most a minute"),
        pytest.param(8, 0.2, True, 5.5, 5, id="near the time limit"),
        pytest.param(8, 0.2, True, -1, 1, id="no time"),
    ],
)
def test_a_tracer_starts_no_sooner_than_it_must_or_may(load_s, step_s, is_alone, spare_s, steps):
    before = list(islice(with_workers(8, load_s, step_s), 800))
    assert run_up.length(before, Loader(8, 0, 16), is_alone, spare_s) == steps
