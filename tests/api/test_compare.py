import json

import numpy as np
import pytest
from click.testing import CliRunner

import profsweep
from profsweep.cli.main import main
from tests.rig.made_results import run, steady, write_study
from tests.rig.made_traces import LOADER, TorchTrace
from tests.rig.notices import figures_of, told


def cli(*arguments):
    return CliRunner().invoke(main, ["compare", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def sides(tmp_path):
    return lambda base, new: (write_study(tmp_path / "base", base), write_study(tmp_path / "new", new))


@pytest.fixture(scope="module")
def resnets(shared):
    return [shared / f"traces/kineto/v100-resnet50-workers{workers}-2021.pt.trace.json.gz" for workers in (0, 4)]


def test_loader_workers_gain_is_put_on_data_loading(resnets):
    (point,) = profsweep.compare(*resnets).points
    assert (point.verdict, point.interval_over) == ("faster", "steps")
    assert -30 < point.change_pct < -15
    assert point.causes[0].name == "data_loading"
    assert point.causes[0].change_ms == pytest.approx(-58, abs=4)
    assert sum(cause.change_ms for cause in point.causes) == pytest.approx(point.new_ms - point.base_ms, abs=0.01)
    assert abs(next(cause.change_ms for cause in point.causes if cause.name == "compute")) < 1


def test_traces_and_the_runs_made_from_them_compare_alike(resnets, tmp_path):
    results = profsweep.analyze(resnets, tmp_path / "results")
    (analysed,) = profsweep.compare(*(results.folder / "runs" / name for name in results.summary["run"])).points
    (direct,) = profsweep.compare(*resnets).points
    assert analysed.change_pct == pytest.approx(direct.change_pct, abs=0.001)
    assert [move.name for move in analysed.causes] == [move.name for move in direct.causes]


def test_different_gpus_and_profilers_are_warned_of(resnets, shared):
    (point,) = profsweep.compare(resnets[0], shared / "traces/nsys/a100-mnist-nvtx.sqlite").points
    differences = {one.figures["what"]: one.figures for one in point.warnings if one.id == "sides_differ"}
    assert "V100" in differences["GPU"]["base"][0] and "A100" in differences["GPU"]["new"][0]
    assert differences["profiler"] == {"what": "profiler", "base": ["torch"], "new": ["nsys"]}
    assert point.kernels
    assert point.operators


def test_traces_without_steps_compare_as_windows_and_cannot_trip_the_gate(resnets, shared):
    bare = shared / "traces/kineto/mi210-gpu-only.pt.trace.json.gz"
    (point,) = profsweep.compare(bare, bare, fail_over=0).points
    assert (point.measure, point.change_pct, point.verdict, point.regression) == ("window", 0, "noise unknown", False)
    with pytest.raises(profsweep.ProfsweepError, match=r"mi210.* has no steps.*--key-node"):
        profsweep.compare(bare, resnets[0])


@pytest.mark.parametrize(
    ("new_ms", "limit", "status"),
    [(110, 5, 1), (103, 5, 0), (80, 5, 0), (110, None, 0), (100, 0, 0), ([70, 170, 60, 180], 5, 0)],
)
def test_the_gate_needs_a_slowdown_that_is_both_large_and_sure(sides, new_ms, limit, status):
    gate = [] if limit is None else ["--fail-over", limit]
    assert cli(*sides([run({}, 100)], [run({}, new_ms)]), *gate).exit_code == status


def test_repeats_decide_the_noise_where_there_are_any(sides):
    base, new = ([run({}, ms, repeat=n) for n, ms in enumerate(side, 1)] for side in ([90, 110, 100], [120, 95, 109]))
    (point,) = profsweep.compare(*sides(base, new), fail_over=5).points
    assert (round(point.change_pct), point.interval_over, point.verdict) == (8, "repeats", "within noise")


def test_a_lone_stall_neither_trips_nor_hides_and_is_named(sides):
    stalled = np.append(steady(100), 400)
    (point,) = profsweep.compare(*sides([run({}, stalled)], [run({}, 110)]), fail_over=5).points
    assert point.regression
    assert point.change_pct == pytest.approx(10)
    assert figures_of(point.warnings, "slow_step_set_aside") == {
        "steps": ["400 ms in default_none_1 (base)"],
        "change_pct": pytest.approx(-13.6, abs=0.05),
    }


def test_studies_are_matched_by_point_and_the_unmatched_are_named(sides):
    base = [run({"n": n}, 100) for n in (1, 2, 3)]
    new = [run({"n": 2}, 120), run({"n": 1}, 100), run({"n": 3}, None, status="failed")]
    comparison = profsweep.compare(*sides(base, new), fail_over=5)
    assert [(point.point, point.regression, point.confidence_pct) for point in comparison.points] == [
        ("n-1", False, 95),
        ("n-2", True, 95),
    ]
    assert told(comparison.warnings) == [("points_not_compared", {"side": "new", "points": ["n-3"]})]


def test_two_labels_of_one_folder_take_the_change_unprofiled_and_its_causes_from_the_trace(tmp_path):
    def labelled(label, ms, wait, mm):
        ops = [{"name": "aten::mm", "self_host_ms": 10 * mm}, {"name": "aten::add", "self_host_ms": 7.0}]
        traced = run({"n": 1}, ms + 5, label=label, profiler="torch", data_ms=wait, tables={"ops": ops})
        return [run({"n": 1}, ms, label=label), traced]

    write_study(tmp_path, labelled("", 100, 40, 30) + labelled("after", 60, 5, 25))
    (point,) = profsweep.compare(tmp_path, f"{tmp_path}@after").points
    assert (point.point, point.change_pct) == ("n-1", pytest.approx(-40))
    assert [(move.name, round(move.change_ms)) for move in point.causes] == [("data_loading", -35), ("rest", -5)]
    assert [(move.name, move.change_ms) for move in point.operators] == [("aten::mm", -5)]


def test_json_and_markdown_carry_the_same_change_and_names_stay_text(sides):
    name = "<img src=x>|`k`_[a](b)"
    folders = sides(
        *([run({}, ms, profiler="torch", tables={"ops": [{"name": name, "self_host_ms": ms}]})] for ms in (100, 125))
    )
    result = cli(*folders, "--format", "json", "--fail-over", 5)
    data = json.loads(result.stdout)
    assert (result.exit_code, data["regression"], data["points"][0]["change_pct"]) == (1, True, pytest.approx(25))
    assert data["points"][0]["operators"][0]["name"] == name
    markdown = cli(*folders, "--format", "markdown").stdout
    assert "from 100 ms to 125 ms: +25.0% (90% interval" in markdown
    assert r"| \<img src=x\>\|\`k\`\_\[a\](b) | 10.0 | 12.5 | +2.50 |" in markdown
    assert name in cli(*folders).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["base", "nowhere"], "nowhere does not exist"),
        (["base", "base@typo"], "no runs labelled 'typo'"),
        (["base", "new"], "no point in common"),
        (["base", "new/runs/n-4_none_1"], "no run to compare. n-4_none_1: It crashed."),
        (["base", "base", "--fail-over", "nan"], "percentage of 0 or more"),
        (["base", "base", "--iter-start", "2"], "apply to traces only"),
        (["base", "base/runs/n-1_none_1/steps.csv"], "steps.csv"),
    ],
)
def test_bad_input_gets_exit_2_and_its_cause(sides, tmp_path, monkeypatch, arguments, cause):
    sides(
        [run({"n": 1}, 10), run({"n": 2}, 10)],
        [run({"n": 3}, 10), run({"n": 4}, None, status="failed", error="It crashed.")],
    )
    monkeypatch.chdir(tmp_path)
    result = cli(*arguments)
    assert result.exit_code == 2
    assert cause in result.stderr


def test_a_loader_that_only_one_trace_marks_is_not_taken_for_a_gain(tmp_path):
    def trace(marked):
        made = TorchTrace().steps(*range(0, 4001, 1000))
        for start in range(0, 4000, 1000):
            made.kernel(start + 800, start + 1000, launch=start + 790)
            if marked:
                made.range(LOADER, start, start + 700)
        return made.save(tmp_path / f"{marked}.json")

    (point,) = profsweep.compare(trace(True), trace(False)).points
    assert {move.name: (move.base_ms, move.new_ms) for move in point.causes} == {
        "compute": pytest.approx((0.2, 0.2)),
        "idle": pytest.approx((0.8, 0.8)),
    }


def test_a_stall_in_every_repeat_trips_the_gate(tmp_path):
    base, new = (
        write_study(tmp_path / name, [run({}, times, repeat=repeat) for repeat in (1, 2, 3)])
        for name, times in (("flat", 51), ("stalls", [51] * 4 + [551] + [51] * 5))
    )
    (point,) = profsweep.compare(base, new, fail_over=5).points
    assert (point.regression, point.new_ms, point.warnings) == (True, pytest.approx(101), [])


@pytest.mark.parametrize("points", [(1,), (1, 2)], ids=["the only point", "one of two"])
def test_the_gate_fails_when_a_point_of_the_new_side_has_crashed(sides, points):
    base = [run({"n": n}, 100) for n in points]
    new = [run({"n": 1}, None, status="failed", error="A KeyError."), *base[1:]]
    folders = sides(base, new)

    comparison = profsweep.compare(*folders, fail_over=5)

    assert (comparison.regression, comparison.failed) == (True, {"n-1_none_1": "A KeyError."})
    assert cli(*folders, "--fail-over", 5).exit_code == 1


def test_a_point_that_fails_on_both_sides_does_not_trip_the_gate(sides):
    runs = [run({"n": 1}, 100), run({"n": 2}, None, status="out_of_memory")]

    assert not profsweep.compare(*sides(runs, runs), fail_over=5).regression


def test_a_gate_that_passes_says_when_the_work_differs_and_what_it_does_not_check(sides):
    base, new = ([run({}, ms), run({}, ms, profiler="torch", metrics={"gflop_per_step": ms})] for ms in (100, 55))

    comparison = profsweep.compare(*sides(base, new), fail_over=5)

    assert figures_of(comparison.points[0].warnings, "work_differs") == {
        "what": "GFLOP per step",
        "base": 100,
        "new": 55,
    }
    assert "does not check that the training is the same" in comparison.to_markdown()


@pytest.mark.parametrize(("neighbours_pct", "trips"), [(0, True), (2, True), (25, False)])
def test_a_slowdown_that_the_neighbours_can_explain_does_not_trip_the_gate(sides, neighbours_pct, trips):
    folders = sides([run({}, 100)], [run({}, 140, metrics={"neighbours_pct": neighbours_pct})])

    assert profsweep.compare(*folders, fail_over=5).regression == trips
