"""The rules that name a cause, each on made records of the probe's."""

import math
import random

import msgspec
import pandas as pd
import pytest

from profsweep.analysis.findings import find
from profsweep.analysis.outlook import Outlook, Part
from profsweep.analysis.result import Analysis
from profsweep.capture.growth import Line
from profsweep.trace.readers.probe import ProbeRecord

SPOT = ["train.py", 7, "main", "work()"]
EVEN = [10.0] * 400
OUTLOOK = {
    "steps": 10_000,
    "is_length_known": True,
    "step_s": 0.01,
    "seen_steps": 400,
    "growth": None,
    "growing_for": 10_000,
    "memory_mb": 1000,
    "memory_mb_a_step": 0,
    "memory_growing_for": 10_000,
    "memory_limit_mb": 4096,
}


def found(times=EVEN, metrics=(), parts=(), outlook=(), ranks=(), **record):
    """Of a training of 10,000 steps, which take 100 s. `ranks` are the records' fields of further ranks."""
    steps = pd.DataFrame({"step": range(len(times)), "selected": True, "step_ms": times})
    steps["marker"] = [f"profsweep:step#{100 + step}" for step in steps["step"]]
    every = {"steps": (10_000, 100), "startup": (1, 0), "validation": (0, 0), "checkpoint": (0, 0)} | dict(parts)
    own = Outlook(parts={name: Part(*part) for name, part in every.items()}, **OUTLOOK | dict(outlook))
    figures = {"steps": len(times), "step_ms": 10, "window_ms": sum(times), "steps_pct": own.pct("steps")}
    analysis = Analysis(figures | dict(metrics), {"steps": steps}, system={"window": "steps"}, outlook=own)
    usual = {"format_version": 2, "collections": [], "facts": {"cores": 4}, "steps": [(0, 0, 0)] * len(times)}
    fields = enumerate([record, *ranks])
    analysis.records = {rank: msgspec.convert(usual | {"rank": rank} | one, ProbeRecord) for rank, one in fields}
    return {row.id: row for row in find(analysis).itertuples()}


def stalled(places, ms):
    return [10.0 + ms * (step in places) for step in range(400)]


SCATTERED = random.Random(0).sample(range(20, 400), 20)


def test_even_steps_have_no_finding():
    assert not found()


def test_stalls_without_a_cause_are_unsteady_steps():
    assert list(found(stalled(SCATTERED, 200))) == ["unsteady_steps"]


def test_a_few_milliseconds_lost_here_and_there_are_no_finding():
    assert not found(stalled(random.Random(0).sample(range(20, 400), 120), 4.9))


def test_stalls_at_even_gaps_are_periodic_work_even_among_lesser_ones():
    times = [time + 9 * (step in SCATTERED) for step, time in enumerate(stalled(range(15, 400, 16), 160))]
    (periodic,) = found(times).values()
    assert (periodic.id, periodic.saving_pct) == ("periodic_work", pytest.approx(49, abs=1))


def test_full_collections_explain_their_stalls_on_whichever_rank_and_point_at_what_they_walk():
    first, other = ([(100 + step, 200e6, 200e6) for step in part] for part in (SCATTERED[:5], SCATTERED[5:]))
    first, other = ([tuple(map(int, one)) for one in part] for part in (first, other))
    holder = {"name": "index", "spot": SPOT, "objects": 900, "grown_mb": 0, "keeps_graph": False}
    record = {"collections": first, "holders": [holder], "tracked_objects": 1000}
    (garbage,) = found(stalled(SCATTERED, 200), ranks=[{"collections": other}], **record).values()
    assert (garbage.id, garbage.saving_pct, garbage.lines) == ("garbage_collection", 50, "train.py:7 in main")


def test_one_full_collection_is_no_finding():
    assert not found(stalled([50], 900), collections=[(150, 9 * 10**8, 9 * 10**8)])


@pytest.mark.parametrize(("phase", "name"), [("checkpoint", "checkpoints"), ("validation", "validation")])
def test_pauses_count_as_their_share_of_the_whole_and_shrink_that_of_the_steps(phase, name):
    result = found(metrics={"data_wait_pct": 50}, parts={phase: (100, 60)}, pauses=[(phase, [SPOT], 1.2)])
    assert {row.id: row.saving_pct for row in result.values()} == {name: 37.5, "data_loading": 31.25}
    assert result[name].lines == "train.py:7 in main"
    assert not found(parts={phase: (100, 8)})


def test_a_validation_that_waits_for_its_loader_points_at_the_flag_for_its_workers():
    loader = {"spot": ["data.py", 3, "make", ""], "by_trainer": False, "workers": 0}
    record = {"pauses": [("validation", [SPOT], 2)], "validation_loader": loader | {"origin": {"name": "--workers"}}}
    (validation,) = found(parts={"validation": (10, 100)}, validations_waits_s={"1": 1.5}, **record).values()
    assert (validation.saving_pct, validation.lines) == (37.5, "data.py:3 in make, train.py:7 in main")
    assert "--workers" in validation.advice


def test_compilations_before_the_window_count_once():
    record = {"compiling_steps": [(step, 2.01) for step in range(21)], "compiler": {"spots": [SPOT]}}
    assert found(parts={"startup": (1, 60)}, **record)["recompiling"].saving_pct == 25
    assert not found(parts={"steps": (10**6, 10**4)}, **record)
    assert math.isnan(found(outlook={"is_length_known": False}, **record)["recompiling"].saving_pct)
    assert not found(compiling_steps=[(0, 30), (1, 30)])


def test_compilations_that_go_on_are_no_unsteady_steps():
    record = {"compiling_steps": [(0, 1), *((100 + step, 0.21) for step in sorted(SCATTERED))]}
    (recompiling,) = found(stalled(SCATTERED, 200), **record).values()
    assert (recompiling.id, recompiling.saving_pct) == ("recompiling", 50)


def suspect(finding, name, side, **figures):
    return {"finding": finding, "name": name, "spot": SPOT, "side": side, **figures}


def test_a_debugging_aid_has_the_saving_that_was_tried_or_else_comes_before_any_saving():
    aid = [suspect("debugging_on", "anomaly_detection", "debugging_on")]
    turns = {"": [0.01, 0.011, 0.009], "debugging_on": [0.004, 0.004, 0.5]}
    assert found(suspects=aid, tried_without=turns)["debugging_on"].saving_pct == 60
    assert not found(suspects=aid, tried_without={"": [0.01] * 3, "debugging_on": [0.01] * 3})
    assert list(found(metrics={"data_wait_pct": 50}, suspects=aid)) == ["debugging_on", "data_loading"]


def test_threads_are_too_many_only_if_fewer_were_faster_or_they_wait_for_each_other():
    threads = [suspect("too_many_threads", "torch_threads", str(n), threads=64, fewer=n) for n in (4, 1)]
    result = found(suspects=threads, tried_without={"": [0.01] * 2, "4": [0.002] * 2, "1": [0.005] * 2})
    assert (result["too_many_threads"].saving_pct, "[4, 64]" in result["too_many_threads"].sweep) == (80, True)
    assert not found(suspects=threads, tried_without={"": [0.01] * 2, "4": [0.01] * 2, "1": [0.02] * 2})
    assert not found(suspects=threads, metrics={"cpu_wait_pct": 3, "neighbours_pct": 0})
    assert list(found(suspects=threads, metrics={"cpu_wait_pct": 70, "neighbours_pct": 1})) == ["too_many_threads"]


def test_growing_memory_comes_first_and_says_when_it_hits_the_limit():
    holder = {"name": "total", "spot": SPOT, "objects": 1, "grown_mb": 0, "keeps_graph": True}
    result = found(metrics={"data_wait_pct": 50}, outlook={"memory_mb_a_step": 0.86}, holders=[holder])
    assert list(result) == ["growing_memory", "data_loading"]
    assert ("step 4,000" in result["growing_memory"].evidence, result["growing_memory"].lines) == (
        True,
        "train.py:7 in main",
    )


@pytest.mark.parametrize(
    "outlook",
    [
        {"memory_mb_a_step": 0.01},
        {"memory_mb_a_step": 0.01, "is_length_known": False, "memory_growing_for": 10**7},
        {"memory_mb_a_step": 1, "memory_growing_for": 2000},
    ],
    ids=["slight", "an allocator's creep", "a cache that fits"],
)
def test_some_growth_of_memory_is_harmless(outlook):
    assert not found(outlook=outlook)


def test_the_gpus_memory_grows_too():
    peaks = [(step, (2000 + 5 * step) * 2**20) for step in range(0, 400, 20)]
    assert "step 1,200" in found(gpu={"peaks": peaks, "total_bytes": 8000 * 2**20})["growing_memory"].evidence
    assert not found(gpu={"peaks": [(step, 2**31) for step in range(0, 400, 20)], "total_bytes": 2**32})


def test_growing_steps_save_what_they_add_to_the_whole_training():
    line = Line(0.005, 1e-6, 0, 0, True, True)
    assert found(outlook={"growth": line})["growing_steps"].saving_pct == 50
    assert found(outlook={"growth": line, "growing_for": 2500})["growing_steps"].saving_pct == 20


def test_a_busy_node_comes_first_and_withholds_only_what_it_could_have_caused():
    busy = {"neighbours_pct": 30, "cpu_wait_pct": 31}
    result = found(stalled(SCATTERED, 200), busy | {"data_wait_pct": 25}, parts={"checkpoint": (9, 20)})
    assert list(result) == ["busy_node", "checkpoints"]
    assert list(found(metrics=busy | {"data_wait_pct": 80})) == ["busy_node", "data_loading"]
    assert not found(metrics={"neighbours_pct": 4, "cpu_wait_pct": 60})


@pytest.mark.parametrize(
    ("metrics", "title"),
    [
        ({"cpu_throttled_pct": 90, "cpu_wait_pct": 40, "neighbours_pct": 0}, "Held to a CPU quota"),
        ({"gpu_other_processes": 1}, "A shared GPU"),
        ({"gpu_throttled_pct": 50}, "A throttled GPU"),
    ],
)
def test_a_quota_and_the_gpus_state_are_the_nodes_fault_too(metrics, title):
    assert found(metrics=metrics)["busy_node"].title == title


@pytest.mark.parametrize(
    ("computing_s", "workers", "advice"), [(1, 4, "node-local"), (9, 2, "raise"), (9, 4, "more CPUs")]
)
def test_advice_on_a_loader_follows_what_it_does(computing_s, workers, advice):
    lines = [(["data.py", 30, "__getitem__", ""], 8), (["data.py", 31, "__getitem__", ""], 1)]
    loader = {"spot": SPOT, "by_trainer": False, "workers": workers, "origin": None, "lines": lines}
    analysis = Analysis(
        {"data_wait_pct": 50, "window_ms": 1000}, setup={"workers": workers, "cores": 4, "persistent": True}
    )
    record = {
        "format_version": 2,
        "rank": 0,
        "facts": {"cores": 4},
        "loader": loader | {"fetching_s": 10, "computing_s": computing_s},
    }
    analysis.records = {0: msgspec.convert(record, ProbeRecord)}
    (waiting,) = find(analysis).itertuples()
    assert (advice in waiting.advice, waiting.lines) == (True, "train.py:7 in main, data.py:30 in __getitem__")


def test_a_stream_is_not_told_to_add_workers_without_dividing_it():
    loader = {"spot": SPOT, "by_trainer": False, "workers": 1, "origin": None, "kind": "stream"}
    waiting = found(metrics={"data_wait_pct": 50}, loader=loader)["data_loading"]
    assert ("get_worker_info" in waiting.advice, waiting.sweep) == (True, "")
