import pytest

from profsweep.analysis.compare.why import why_it_wins
from profsweep.analysis.study.answer import answers
from profsweep.analysis.study.cautions import cautions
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
    conclusion, speed, lead, certainty, next_step = answer.lines
    assert (conclusion, next_step) == ("batch=8 is fastest.", "Use batch=8.")
    assert speed == "It runs at 320 samples/s, or 25.0 ms a step on average."
    assert lead == "It is 60.0% faster than batch=2."
    assert certainty.startswith("That lead is beyond noise: 51.") and certainty.endswith("(95% interval, over steps).")
    assert figures_of(notes, "ran_once")["which"] == "Each"
    assert "samples_unknown" not in ids(notes)


def test_without_samples_step_times_rank_equal_work_only(ask):
    _, (answer,), notes = ask([run({"batch": 2}, 10), run({"batch": 8}, 25)])
    assert (answer.headline, answer.details[1]) == ("batch=2 is fastest.", "It takes 60.0% less time than batch=8.")
    assert answer.next_step == "If a step does the same work in each, use batch=2."
    assert "samples_unknown" in ids(notes)


def test_a_lead_within_the_noise_of_repeats_is_called_a_tie(ask):
    times = {"a": [10, 12, 11], "b": [9.5, 12, 10.5]}
    _, (answer,), notes = ask([run({"x": x}, ms, repeat=n) for x in times for n, ms in enumerate(times[x], 1)])
    assert answer.lines[:2] == ["No single setting is fastest.", "x=b and x=a tie, at 10.7 and 11.0 ms a step."]
    assert "within noise" in answer.details[1] and "over repeats" in answer.details[1]
    assert (len(answer.winners), answer.rival) == (2, None)
    assert "ran_once" not in ids(notes)


def test_a_close_runner_up_is_named(ask):
    _, (answer,), _ = ask([run({"x": 1}, 20), run({"x": 2}, 10), run({"x": 3}, 10.01)])
    tie, gap, lead, certainty = answer.details
    assert tie.startswith("x=2 and x=3 tie") and "within noise" in gap
    assert lead == "x=2 takes 50.0% less time than x=1." and "beyond noise" in certainty


def test_what_the_tied_settings_share_is_the_winner(ask):
    rates = {(2, 16): 570, (2, 32): 580, (0, 16): 250, (0, 32): 260}
    runs = [run({"workers": w, "batch": b}, 1000 * b / rate, samples_per_step=b) for (w, b), rate in rates.items()]
    study, (answer,), _ = ask(runs)
    assert answer.lines[:2] == ["workers=2 is fastest.", "batch=32 and batch=16 tie, at 580 and 570 samples/s."]
    assert answer.rival.name(study.free) == "workers=0, batch=32", "the sweep's first point is one of the winners"


def test_many_that_tie_are_counted(ask):
    _, (answer,), _ = ask([run({"x": x}, 10 + x / 100) for x in range(6)])
    assert answer.details[0] == "6 settings tie, at 10.0 to 10.1 ms a step: x=0; x=1; x=2; x=3 and 2 more."


def test_with_too_few_steps_a_setting_only_seems_fastest(ask):
    _, (answer,), _ = ask([run({"x": 1}, [20, 20]), run({"x": 2}, [10, 10])])
    assert (answer.headline, answer.next_step) == ("x=2 seems fastest.", "Record more steps to be sure.")


def test_the_advice_follows_the_whole_epoch_where_that_has_another_winner(ask):
    def epoch(seconds):
        return {"epoch_s": seconds, "epoch_low_s": seconds - 1, "epoch_high_s": seconds + 1}

    _, (answer,), _ = ask([run({"x": 1}, 20, metrics=epoch(50)), run({"x": 2}, 10, metrics=epoch(90))])
    assert answer.headline == "x=2 is fastest." and answer.next_step.startswith("Use x=1 all the same")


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
    assert len(answer.winners) == 2
    assert "profiling_changes_winner" not in ids(notes)


def test_a_stall_counts_in_the_ranking_though_the_median_hides_it(ask):
    _, (answer,), _ = ask([run({"x": "stalls"}, ([50] * 24 + [1050]) * 5), run({"x": "flat"}, [70] * 150)])
    assert (answer.headline, answer.details[1]) == ("x=flat is fastest.", "It takes 22.2% less time than x=stalls.")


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
    assert [answer.headline for answer in said] == [
        "For model.depth=1, x=a is fastest.",
        "For model.depth=2, x=b is fastest.",
    ]


def test_a_label_competes_as_a_point_of_its_own(ask):
    _, (answer,), _ = ask([run({"x": 1}, 20), run({"x": 1}, 10, label="after")])
    assert (answer.headline, answer.details[1]) == ("x=1 [after] is fastest.", "It takes 50.0% less time than x=1.")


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


@pytest.mark.parametrize(
    ("waits", "operators", "kind", "savers"),
    [
        ((50, 0), {"mm": (20, 26), "add": (10, 14), "relu": (5, 4)}, "parts of the step", ["data loading"]),
        (
            (0, 0),
            {"add": (5, 60), "mm": (50, 5), "conv": (45, 5), "relu": (12, 2)},
            "operators",
            ["mm", "conv", "relu"],
        ),
    ],
)
def test_only_what_got_faster_explains_a_win_and_only_if_it_accounts_for_the_gain(ask, waits, operators, kind, savers):
    def side(x, step_ms):
        ops = [{"name": name, "self_host_ms": 10 * times[x]} for name, times in operators.items()]
        return run({"x": x}, step_ms, profiler="torch", data_ms=waits[x], tables={"ops": ops})

    study, (answer,), _ = ask([side(0, 120), side(1, 80)])
    why = why_it_wins(study, answer)
    assert (why.kind, [move.name for move in why.savers]) == (kind, savers)
