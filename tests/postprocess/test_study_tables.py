import csv

import pandas as pd
import pytest

from profsweep.errors import ProfsweepError
from profsweep.postprocess.study_tables import collect
from profsweep.results.layout import LATEST_ATTEMPT
from profsweep.results.notices import notice
from profsweep.results.tables import read_table
from tests.rig.made_results import finding, run, write_study


def cells(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_summary_has_a_row_for_every_run_with_unknown_figures_empty(tmp_path):
    runs = [
        run({"lr": "1e-4"}, 10, tables={"findings": finding("data_loading", 33.5)}, host="node1"),
        run({"lr": "08"}, None, status="out_of_memory", error="The batch is too large."),
        run({"lr": "no"}, None, status="pending"),
        run({"lr": "NA"}, None),
    ]
    collected = collect(write_study(tmp_path, runs))
    rows = cells(tmp_path / "summary.csv")
    assert list(rows[0])[:5] == ["run", "point", "repeat", "status", "profiler"]
    assert list(rows[0])[-2:] == ["warnings", "error"]
    assert [(row["param.lr"], row["status"], row["steps"], row["tensor_core_pct"]) for row in rows] == [
        ("1e-4", "ok", "10", ""),
        ("08", "out_of_memory", "", ""),
        ("no", "pending", "", ""),
        ("NA", "ok", "", ""),
    ]
    assert (rows[0]["finding"], rows[0]["finding_saving_pct"], rows[0]["host"]) == ("data_loading", "33.5", "node1")
    assert rows[1]["error"] == "The batch is too large."
    assert collected.failed
    assert list(collected.findings["run"]) == [rows[0]["run"]]


def test_partial_and_pending_runs_do_not_fail_the_study(tmp_path):
    runs = [run({"n": 1}, 10, status="partial"), run({"n": 2}, None, status="pending")]
    assert not collect(write_study(tmp_path, runs)).failed


def test_points_aggregate_repeats_with_their_spread_and_never_mix_profilers(tmp_path):
    runs = [run({"n": 1}, step_ms, repeat=repeat) for repeat, step_ms in enumerate([10, 12, 14], 1)]
    runs += [run({"n": 1}, None, repeat=4, status="timeout"), run({"n": 1}, 18, profiler="torch")]
    collect(write_study(tmp_path, runs))
    plain, traced = read_table(tmp_path / "points.csv").to_dict("records")
    figures = [plain[name] for name in ("repeats", "failed", "step_ms", "step_ms_std", "step_ms_low", "step_ms_high")]
    assert figures == pytest.approx([3, 1, 12, 2, 10, 14])
    assert traced["step_ms"] == pytest.approx(18)
    assert pd.isna(traced["step_ms_std"])


def test_overhead_is_against_the_same_point_and_label_without_a_profiler(tmp_path):
    runs = [
        run({"n": 1}, 9),
        run({"n": 1}, 11, repeat=2),
        run({"n": 1}, 12.5, profiler="nsys"),
        run({"n": 2}, 30, profiler="nsys"),
        run({"n": 1}, 30, profiler="nsys", label="after"),
    ]
    overhead = collect(write_study(tmp_path, runs)).summary["overhead_pct"]
    assert list(overhead.isna()) == [True, True, False, True, True]
    assert overhead[2] == pytest.approx(25)


def test_overhead_is_of_means_over_the_same_places_in_the_period(tmp_path):
    bursty = [10, 10, 10, 130]
    runs = [
        run({}, bursty * 50, first_step=8, system={"period": 4}),
        run({}, [11, 11, 143, 11], profiler="torch", first_step=401),
        run({}, [12, 12, 12], profiler="nsys", first_step=400),
    ]
    summary = collect(write_study(tmp_path, runs)).summary
    assert list(summary["overhead_pct"][1:]) == pytest.approx([10, 20])
    assert list(summary["warnings"]) == ["", "", notice("traced_steps_shorter", shorter_pct=75)]


def test_a_damaged_run_is_a_failed_row_and_the_others_are_kept(tmp_path):
    runs = [run({"n": n}, 10 * n) for n in (1, 2, 3, 4)]
    write_study(tmp_path, runs)
    for (record, _, _), name in zip(runs, ("run.json", "analysis.json", "steps.csv"), strict=False):
        (tmp_path / "runs" / record.run / name).write_text("{broken\n1")
    summary = collect(tmp_path).summary
    assert list(summary["status"]) == ["failed", "failed", "failed", "ok"]
    assert all("damaged" in error for error in summary["error"][:3])


def test_a_folder_without_a_study_is_refused(tmp_path):
    with pytest.raises(ProfsweepError, match="not a results folder"):
        collect(tmp_path)


def test_no_text_cell_can_become_a_formula(tmp_path):
    formula = '=HYPERLINK("http://example.invalid")'
    runs = [
        run({"x": formula}, 10, point="a", warnings=[notice("plain_text", text="+1+1")]),
        run({"x": "-1"}, None, point="b", status="failed", error="@SUM(A1)"),
    ]
    collected = collect(write_study(tmp_path, runs))
    first, second = cells(tmp_path / "summary.csv")
    assert (first["param.x"], first["warnings"], second["error"]) == (f"'{formula}", "'+1+1", "'@SUM(A1)")
    assert [row["param.x"] for row in cells(tmp_path / "points.csv")] == [f"'{formula}", "-1"]
    assert collected.summary["param.x"][0] == formula


def test_a_studys_templates_replace_and_add_to_the_pages_files(tmp_path):
    (tmp_path / "templates/report/run").mkdir(parents=True)
    (tmp_path / "templates/report/run/85-guidance.js").write_text("// our own guidance")
    (tmp_path / "templates/report/run/86-extra.js").write_text("// one more panel")
    page = collect(write_study(tmp_path / "results", [run({}, 10)]), tmp_path / "templates").report.read_text()
    assert page.index("// our own guidance") < page.index("// one more panel") < page.index('"Job script"')
    assert 'title: "Guidance"' not in page


def test_a_newer_failed_attempt_hides_the_figures_of_the_capture_it_was_to_replace(tmp_path):
    old, (failed, _, _) = run({}, 10), run({}, None, status="timeout", error="Too slow.")
    write_study(tmp_path, [old])
    failed.save(tmp_path / "runs" / failed.run / LATEST_ATTEMPT)
    collect(tmp_path)
    (row,) = cells(tmp_path / "summary.csv")
    assert (row["status"], row["error"], row["step_ms"]) == ("timeout", "Too slow.", "")
