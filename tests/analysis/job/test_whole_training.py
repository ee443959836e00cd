"""From the window, through skipping ahead, to the total: on simulated clocks, against the same program run whole."""

import random

import numpy as np
import pandas as pd
import pytest

from profsweep.analysis.job import request
from tests.rig.notices import figures_of, ids
from tests.rig.simulated_course import Program, SimulatedJob

EPOCHS = 40


def every(period, phase, seconds, offset=0):
    return lambda count: (phase, seconds) if count % period == offset else None


VALIDATES, SAVES = every(1, "validation", 8), every(100, "checkpoint", 1)
SEEN_WHOLE = {
    "validation after each epoch": Program(after_epoch=VALIDATES, after_step=SAVES),
    "validation by steps": Program(after_step=every(200, "validation", 6), after_epoch=every(1, "checkpoint", 2)),
    "rare validation by steps": Program(after_step=every(500, "validation", 15), after_epoch=every(1, "checkpoint", 1)),
    "validation by the place in the epoch": Program(
        after_step=every(500, "validation", 3), counts_within_epoch=True, after_epoch=every(1, "checkpoint", 1)
    ),
    "validation in every fifth epoch": Program(after_epoch=every(5, "validation", 10), after_step=SAVES),
    "the same from the first on": Program(after_epoch=every(5, "validation", 10, offset=1), after_step=SAVES),
    "other work between epochs": Program(after_epoch=VALIDATES, after_step=SAVES, turn_s=12),
    "short epochs": Program(epoch=60, after_epoch=every(1, "validation", 1), after_step=SAVES, turn_s=0.5),
    "a first validation that compiles": Program(
        after_epoch=lambda epochs: ("validation", 30 if epochs == 1 else 5), after_step=SAVES
    ),
    "a cache of its own": Program(
        lambda *_: 0.005, 500, every(100, "checkpoint", 0.1), every(1, "validation", 1), load_s=0.08, cache_room=500
    ),
    "a cache that is too small": Program(
        lambda *_: 0.005, 500, every(20, "checkpoint", 0.1), every(1, "validation", 1), load_s=0.08, cache_room=300
    ),
}


def project(program, **options):
    job = SimulatedJob(program)
    analysis = job.analysis(EPOCHS, **options)
    assert job.now_s < 180
    return analysis


@pytest.mark.parametrize("program", SEEN_WHOLE.values(), ids=SEEN_WHOLE)
def test_the_total_is_that_of_the_whole_training(program):
    metrics, true_s = project(program).metrics, program.true_s(EPOCHS)

    assert (metrics["total_s"], metrics["at_least"]) == (pytest.approx(true_s, rel=0.03), False)
    assert metrics["total_low_s"] < true_s < metrics["total_high_s"] < 60 * metrics["request_minutes"]


def random_stalls():
    chance = random.Random(3)
    return lambda *_: 0.03 + 1.5 * (chance.random() < 0.004)


# Each with the reason, and whether the interval's upper end must hold the truth all the same.
PARTLY_SEEN = {
    "validation too rare to see": (Program(after_step=every(20_000, "validation", 600)), "pause_not_seen", False),
    "validation seen once": (Program(after_step=every(4000, "validation", 9, offset=250)), "period_unknown", True),
    "random stalls": (Program(random_stalls()), "rare_stalls", True),
    "growing steps": (Program(lambda step, _: 0.03 + 3e-6 * step), "steps_grow", True),
    "steps that grow in each epoch": (
        Program(lambda _, place: 0.03 + 3e-6 * place, epoch=20_000),
        "steps_grow_in_each_epoch",
        True,
    ),
    "a cache in a long epoch": (Program(epoch=5000, load_s=0.08, cache_room=500), "data_may_not_stay", True),
}


@pytest.mark.parametrize(("program", "reason", "is_bounded"), PARTLY_SEEN.values(), ids=PARTLY_SEEN)
def test_what_was_not_seen_whole_gives_a_lower_bound_and_its_reason(program, reason, is_bounded):
    analysis, true_s = project(program), program.true_s(EPOCHS)

    assert analysis.metrics["at_least"] and reason in ids(analysis.caveats)
    assert analysis.metrics["total_low_s"] < true_s
    assert (true_s < analysis.metrics["total_high_s"]) == is_bounded
    if "grow" in reason:
        assert analysis.metrics["total_s"] == pytest.approx(true_s, rel=0.05)


def warmed_by_its_first_epoch(later_s):
    """Its steps change once an epoch has ended, whether or not that was cut short."""
    begun = set()

    def step_s(step, place):
        if step == 0:
            begun.clear()
        if place == 0:
            begun.add(step)
        return 0.03 if len(begun) == 1 else later_s

    return Program(step_s, after_epoch=VALIDATES, after_step=SAVES)


@pytest.mark.parametrize("later_s", [0.023, 0.04])
def test_later_epochs_are_counted_at_their_own_pace(later_s):
    program = warmed_by_its_first_epoch(later_s)
    analysis = project(program)
    assert analysis.metrics["total_s"] == pytest.approx(program.true_s(EPOCHS), rel=0.01)
    figures = figures_of(analysis.caveats, "later_epochs_differ")
    assert figures == pytest.approx({"first_ms": 30, "later_ms": 1000 * later_s}, rel=0.01)


def test_steps_that_are_short_at_each_epochs_start_are_no_new_pace():
    program = Program(lambda _, place: 0.02 if place < 600 else 0.03, after_epoch=VALIDATES, after_step=SAVES)
    assert "later_epochs_differ" not in ids(project(program).caveats)


def test_a_total_makes_the_job_wait_for_a_validation_that_it_has_not_seen():
    program = Program(after_step=every(1000, "validation", 5))
    assert SimulatedJob(program).analysis(EPOCHS).metrics.get("validation_s") is None
    metrics = SimulatedJob(program, has_total=True).analysis(EPOCHS).metrics
    assert metrics["total_s"] == pytest.approx(program.true_s(EPOCHS), rel=0.01)


def samples(memory_mb, read_mb=lambda step: 0):
    """Of one rank, after each step."""

    def frames(course):
        starts = np.array([epoch.step for epoch in course.epochs])
        begun = [starts[starts <= step.number] for step in course.steps]
        places = [(step.number, step.number - own[-1], len(own)) for step, own in zip(course.steps, begun, strict=True)]
        own = [memory_mb(*place) for place in places]
        columns = {"time_unix": [step.ended_s for step in course.steps], "host": "node"}
        columns |= {
            "own_memory_mb": own,
            "memory_mb": own,
            "peak_memory_mb": own,
            "read_mb": [read_mb(n) for n, *_ in places],
        }
        return {0: pd.DataFrame(columns)}

    return frames


@pytest.mark.parametrize(
    ("memory_mb", "needed_mb", "warnings"),
    [
        (lambda step, place, epoch: 1000 + 5000 * (step == 3), 6000, []),
        (lambda step, place, epoch: 1000 + 50 * (1 - 0.98**step), 1050, []),
        (lambda step, place, epoch: 1000 + 0.1 * step, 9000, ["memory_grows"]),
        (lambda step, place, epoch: 1000 + 0.5 * place, 2000, ["memory_grows_for_an_epoch"]),
        (lambda step, place, epoch: 900 + 100 * epoch, 5000, ["memory_grows_with_epochs"]),
        (lambda step, place, epoch: 1000 + 500 * (epoch > 1), 1500, []),
    ],
    ids=[
        "a peak at the start",
        "warming up",
        "a leak",
        "emptied with each epoch",
        "a leak by epochs",
        "a first validation",
    ],
)
def test_memory_is_projected_as_far_as_it_grows(memory_mb, needed_mb, warnings):
    analysis = project(Program(), hosts=samples(memory_mb))

    assert analysis.metrics["total_host_memory_mb"] == pytest.approx(needed_mb, rel=0.03)
    assert 1.19 < 1024 * analysis.metrics["request_mem_gb"] / needed_mb < 1.27
    assert ids(analysis.warnings) == warnings


def test_what_the_probe_allocates_after_the_window_is_not_the_programs():
    def frames(course):
        return samples(lambda step, *_: 1000 + 300 * (step >= course.going_on))(course)

    assert project(Program(), hosts=frames).metrics["total_host_memory_mb"] == pytest.approx(1000, rel=0.01)


def test_a_leak_beside_a_cache_goes_on_when_the_cache_is_full():
    program = Program(epoch=5000, load_s=0.08, cache_room=5000)

    def frames(course):
        return samples(lambda step, *_: 1000 + 0.1 * step + min(step, course.end_of(0)))(course)

    metrics = project(program, hosts=frames).metrics
    assert metrics["total_host_memory_mb"] == pytest.approx(1000 + 0.1 * 5000 * EPOCHS + 5000, rel=0.03)


@pytest.mark.parametrize(
    ("mem_gb", "room", "remark"), [(16, 5000, "stays_in_page_cache"), (8, 0, "too_large_to_cache")]
)
def test_later_epochs_count_as_cached_only_if_the_job_has_room_for_the_data(mem_gb, room, remark):
    analysis = project(
        Program(epoch=5000, load_s=0.08, cache_room=500), hosts=samples(lambda *_: 1000, lambda n: 2 * n), mem_gb=mem_gb
    )

    true_s = Program(epoch=5000, load_s=0.08, cache_room=room).true_s(EPOCHS)
    assert analysis.metrics["total_s"] == pytest.approx(true_s, rel=0.02)
    assert figures_of(analysis.caveats, f"data_{remark}")["data_gb"] == pytest.approx(9.8, rel=0.03)
    assert (analysis.metrics["request_mem_gb"] > 10) == bool(room)


def test_a_training_beyond_the_partitions_limit_takes_several_jobs():
    analysis = project(Program(), nodes=3, job_limit={"minutes": 20, "of": "partition short"})

    assert (analysis.metrics["request_minutes"], analysis.metrics["request_jobs"]) == (20, 3)
    assert analysis.metrics["node_hours"] == pytest.approx(3 * 2405 / 3600, rel=0.01)
    assert figures_of(analysis.caveats, "takes_several_jobs")["of"] == "partition short"


@pytest.mark.parametrize("seconds", [400, 3000, 37_200, 10**6])
def test_rounding_adds_little_to_the_margin(seconds):
    assert 1.15 <= 60 * request.minutes(seconds, 1.02 * seconds) / seconds < 1.25
