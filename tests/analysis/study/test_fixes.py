from profsweep.analysis.study.fixes import first_fixes, fixes
from profsweep.postprocess.load_results import load_study
from tests.rig.made_results import finding, run, write_study


def fixed(folder, *runs):
    made = [run({}, 10, profiler=p, repeat=n, tables={"findings": rows}) for n, (p, rows) in enumerate(runs) if rows]
    made += [run({}, 10, profiler=p, repeat=n) for n, (p, rows) in enumerate(runs) if not rows]
    return [(row["id"], row["saving_pct"], row["run"]) for row in fixes(load_study(write_study(folder, made)).runs)]


def test_a_saving_comes_from_the_unprofiled_run_and_a_trace_adds_what_only_it_sees(tmp_path):
    traced = finding("launch_bound", 20) + finding("data_loading", 14)
    assert fixed(tmp_path, ("torch", traced), ("none", finding("data_loading", 37))) == [
        ("data_loading", 37, "default_none_1"),
        ("launch_bound", 20, "default_torch_0"),
    ]


def test_a_wait_that_only_the_profiler_causes_is_no_fix(tmp_path):
    assert fixed(tmp_path, ("torch", finding("data_loading", 14)), ("none", [])) == []


def test_the_middle_repeat_speaks_and_a_finding_of_one_in_three_does_not(tmp_path):
    repeats = [
        finding("data_loading", 50) + finding("unsteady_steps", 60),
        *map(finding, ["data_loading"] * 2, (9, 30)),
    ]
    assert fixed(tmp_path, *(("none", rows) for rows in repeats)) == [("data_loading", 30, "default_none_2")]


def test_a_traced_runs_saving_is_scaled_to_the_whole_training_and_a_busy_node_hides_no_cause(tmp_path):
    plain = run(
        {}, 10, tables={"findings": finding("busy_node", 12) + finding("checkpoints", 40)}, metrics={"steps_pct": 60}
    )
    traced = run({}, 10, profiler="torch", tables={"findings": finding("launch_bound", 50)})
    runs = load_study(write_study(tmp_path, [plain, traced])).runs

    savings = [(row["id"], row["saving_pct"]) for row in fixes(runs)]
    assert savings == [("busy_node", 12), ("checkpoints", 40), ("launch_bound", 30)]
    assert [row["id"] for row in first_fixes(runs)] == ["busy_node", "checkpoints"]
