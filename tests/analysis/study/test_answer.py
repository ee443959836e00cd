import pytest

from profsweep.analysis.compare.why import why_it_wins
from profsweep.analysis.study.answer import answers, cautions
from profsweep.analysis.study.ranking import rankings
from profsweep.postprocess.load_results import load_study
from profsweep.postprocess.study_tables import collect
from tests.rig.made_results import finding, run, write_study
from tests.rig.notices import figures_of, ids, told


@pytest.fixture
def ask(tmp_path):
    def ask(runs, **options):
        study = load_study(write_study(tmp_path, runs, **options))
        ranked = rankings(study)
        return study, answers(study, ranked), cautions(study, ranked)

    return ask


def test_throughput_decides_even_where_the_step_is_longer(ask):
    _, (answer,), notes = ask([run({"batch": 2}, 10, samples_per_step=2), run({"batch": 8}, 25, samples_per_step=8)])
    assert answer.headline == "batch=8 is fastest: 320 samples/s at 25.0 ms a step on average, 60.0% more than batch=2."
    assert answer.certainty.startswith("That is beyond noise (95% interval 51.")
    assert answer.certainty.endswith("over steps).")
    assert figures_of(notes, "ran_once")["which"] == "Each"
    assert "samples_unknown" not in ids(notes)


def test_without_samples_step_times_rank_equal_work_only(ask):
    _, (answer,), notes = ask([run({"batch": 2}, 10), run({"batch": 8}, 25)])
    assert answer.headline == "batch=2 is fastest: 10.0 ms a step on average, 60.0% shorter than batch=8."
    assert "samples_unknown" in ids(notes)


def test_a_lead_within_the_noise_of_repeats_is_called_a_tie(ask):
    times = {"a": [10, 12, 11], "b": [9.5, 12, 10.5]}
    _, (answer,), notes = ask([run({"x": x}, ms, repeat=n) for x in times for n, ms in enumerate(times[x], 1)])
    assert answer.headline.startswith("No clear winner: a tie of x=b; x=a. x=b leads: 10.7 ms a step")
    assert "within noise" in answer.certainty
    assert "over repeats" in answer.certainty
    assert "ran_once" not in ids(notes)


def test_a_close_runner_up_is_named(ask):
    _, (answer,), _ = ask([run({"x": 1}, 20), run({"x": 2}, 10), run({"x": 3}, 10.01)])
    assert answer.headline.startswith("No clear winner: a tie of x=2; x=3. x=2 leads")
    assert answer.headline.endswith("50.0% shorter than x=1.") and "beyond noise" in answer.certainty


def test_unprofiled_runs_decide_and_a_different_profiled_winner_is_warned_of(ask, tmp_path):
    runs = [
        run({"x": 1}, 12),
        run({"x": 2}, 10),
        run({"x": 1}, 13, profiler="torch"),
        run({"x": 2}, 19, profiler="torch"),
    ]
    _, (answer,), notes = ask(runs)
    assert answer.headline.startswith("x=2 is fastest")
    assert told(notes)[0] == ("profiling_changes_winner", {"profiled": "x=1", "profiler": "torch", "unprofiled": "x=2"})
    assert list(collect(tmp_path).summary["warnings"]) == ["", "", notes[0], ""]


def test_a_tie_that_falls_the_other_way_under_a_profiler_is_no_change_of_winner(ask):
    runs = [run({"x": 1}, 10.1), run({"x": 2}, 10)]
    runs += [run({"x": 1}, 11, profiler="torch"), run({"x": 2}, 11.1, profiler="torch")]
    _, (answer,), notes = ask(runs)
    assert answer.headline.startswith("No clear winner")
    assert "profiling_changes_winner" not in ids(notes)


def test_a_stall_counts_in_the_ranking_though_the_median_hides_it(ask):
    _, (answer,), _ = ask([run({"x": "stalls"}, ([50] * 24 + [1050]) * 5), run({"x": "flat"}, [70] * 150)])
    assert answer.headline == "x=flat is fastest: 70.0 ms a step on average, 22.2% shorter than x=stalls."


def test_a_fixed_window_is_not_ranked_against_a_chosen_one_without_a_warning(ask):
    chosen = {"window_chosen": True}
    assert "mixed_windows" not in ids(ask([run({"x": 1}, 9, system=chosen), run({"x": 2}, 8, system=chosen)])[2])
    notes = ask([run({"x": 1}, 9, system=chosen), run({"x": 2}, 8)])[2]
    assert figures_of(notes, "mixed_windows") == {"runs": ["x-2_none_1"]}


def test_a_point_that_only_failed_under_the_profiler_is_no_change_of_winner(ask):
    runs = [run({"x": x}, ms) for x, ms in ((1, 12), (2, 11), (3, 10))]
    runs += [run({"x": 1}, 14, profiler="torch"), run({"x": 2}, 13, profiler="torch")]
    notes = ask([*runs, run({"x": 3}, None, profiler="torch", status="failed")])[2]
    assert "profiling_changes_winner" not in ids(notes)


def test_points_are_never_ranked_across_profilers(ask):
    runs = [run({"x": 1}, 20, profiler="torch"), run({"x": 2}, 15, profiler="torch"), run({"x": 3}, 5, profiler="nsys")]
    _, (answer,), notes = ask(runs)
    assert answer.headline.startswith("x=2 is fastest")
    assert figures_of(notes, "settings_under_other_profiler") == {"settings": ["x=3"]}


def test_a_setting_without_a_place_is_told_why(ask):
    runs = [run({"x": 1}, 20), run({"x": 2}, 15), run({"x": 3}, None, status="failed")]
    runs += [run({"x": 4}, None, status="pending"), run({"x": 5}, None, profiler="ncu")]
    notes = ask(runs)[2]
    assert told(note for note in notes if "settings" in note.figures) == [
        ("settings_failed", {"settings": ["x=3"]}),
        ("settings_unfinished", {"settings": ["x=4"]}),
    ]


def test_an_axis_that_changes_the_arithmetic_is_warned_of_and_a_larger_batch_is_not(ask):
    def notes(samples):
        runs = [run({"x": 1}, 10, samples_per_step=8, metrics={"gflop_per_step": 5})]
        return ask([*runs, run({"x": 2}, 15, samples_per_step=samples, metrics={"gflop_per_step": 20})])[2]

    assert figures_of(notes(8), "unequal_work") == {"most": "x=2", "least": "x=1", "ratio": 4, "unit": "sample"}
    assert "unequal_work" not in ids(notes(32))


def test_each_value_of_a_compare_within_axis_has_its_own_winner(ask):
    times = {(1, "a"): 10, (1, "b"): 12, (2, "a"): 30, (2, "b"): 20}
    runs = [run({"model.depth": depth, "x": x}, ms) for (depth, x), ms in times.items()]
    _, said, _ = ask(runs, compare_within=["model"])
    assert [answer.headline.partition(":")[0] for answer in said] == [
        "For model.depth=1, the fastest is x=a",
        "For model.depth=2, the fastest is x=b",
    ]


def test_a_label_competes_as_a_point_of_its_own(ask):
    _, (answer,), _ = ask([run({"x": 1}, 20), run({"x": 1}, 10, label="after")])
    assert answer.headline == "x=1 [after] is fastest: 10.0 ms a step on average, 50.0% shorter than x=1."


def test_mixed_gpus_and_unfinished_warm_up_are_warned_of(ask):
    warming = {"findings": finding("warm_up", 20)}
    notes = ask(
        [run({"x": 1}, 9, metrics={"gpu_name": "A100"}), run({"x": 2}, 8, metrics={"gpu_name": "H100"}, tables=warming)]
    )[2]
    assert figures_of(notes, "mixed_gpus") == {"gpus": ["A100", "H100"]}
    assert figures_of(notes, "runs_in_warm_up") == {"runs": ["x-2_none_1"]}


def test_the_win_is_explained_from_traced_runs_for_the_same_number_of_samples(ask):
    runs = [
        run({"batch": batch}, ms + extra, profiler=profiler, data_ms=wait, samples_per_step=batch)
        for batch, ms, wait in ((4, 20, 10), (8, 22, 2))
        for profiler, extra in (("none", 0), ("torch", 2))
    ]
    study, (answer,), _ = ask(runs)
    why = why_it_wins(study, answer)
    assert (why.profiler, why.samples, why.sentence) == ("torch", 4, "90% of the gain is in data loading.")
    assert {cause.name: cause.change_ms for cause in why.explanation.causes} == pytest.approx(
        {"data_loading": -9, "rest": -1}
    )
