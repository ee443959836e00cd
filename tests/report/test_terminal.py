import os

import pytest

from profsweep.postprocess.study_tables import collect
from profsweep.report import terminal
from profsweep.results.notices import notice
from tests.rig.made_results import finding, run, write_study


def printed(folder, runs, capsys):
    terminal.print_study(collect(write_study(folder, runs)))
    return capsys.readouterr().out


def test_it_prints_the_runs_the_answer_the_first_finding_and_each_failures_cause(tmp_path, capsys):
    waits = {"findings": finding("data_loading", 41.2, "It waits for data.", "Add workers.")}
    runs = [
        run({"w": 0}, 17, tables=waits),
        run({"w": 4}, 10),
        run({"w": 8}, None, status="timeout", error="Too slow."),
    ]
    out = printed(tmp_path, runs, capsys)
    assert ["w-0_none_1", "ok", "10", "17.0", "0.0", "data_loading"] in [line.split() for line in out.splitlines()]
    for text in (
        "w=4 is fastest",
        "data_loading, saves up to 41.2%",
        "It waits for data.",
        "Add workers.",
        "timeout: Too slow.",
    ):
        assert text in out
    assert "tensor core" not in out


def test_each_warning_has_a_line_of_its_own(tmp_path, capsys):
    warnings = [notice("several_trainings"), notice("held_back", program="sbatch")]
    lines = printed(tmp_path, [run({}, 10, warnings=warnings)], capsys).splitlines()
    assert {f"  default_none_1: {text}" for text in warnings} <= set(lines)


@pytest.mark.parametrize(
    ("ranks", "asked_mb", "margin", "reasons"),
    [(1, 576, "25%", []), (4, 768, "67%", ["launcher"]), (1, 4608, "902%", ["page cache"])],
)
def test_the_margin_of_memory_is_that_of_the_request(tmp_path, capsys, ranks, asked_mb, margin, reasons):
    peak = {"job_host_memory_mb": 460, "total_host_memory_mb": 460, "request_mem_gb": asked_mb / 1024, "ranks": ranks}
    out = " ".join(printed(tmp_path, [run({}, 10, ranks=ranks, metrics=peak)], capsys).split())
    assert f"The memory is {margin} above a node's measured peak of 460 MB." in out
    assert [reason for reason in ("launcher", "page cache") if reason in out] == reasons


def test_a_sweep_begins_with_its_conclusion_and_gives_each_sentence_a_line(tmp_path, capsys):
    whole = {"total_s": 600, "total_low_s": 590, "total_high_s": 610, "total_steps": 60_000}
    runs = [run({"w": w}, ms, samples_per_step=8, metrics=whole) for w, ms in ((0, 20), (4, 10))]
    lines = printed(tmp_path, runs, capsys).strip().splitlines()
    assert (lines[0], lines[4]) == ("w=4 is fastest.", "Use w=4.")
    assert "60,000 steps will take" in lines[6]


def test_a_small_share_is_not_shown_as_none_and_a_saving_from_one_step_says_so(tmp_path, capsys):
    made = run({}, [10], metrics={"mfu_pct": 0.019}, tables={"findings": finding("data_loading", 40)})
    out = printed(tmp_path, [made], capsys)
    assert "0.019" in out.split() and "saves up to 40.0% (from only 1 step)" in out


def test_repeats_share_a_row_with_their_mean(tmp_path, capsys):
    runs = [run({"w": w}, ms + n, repeat=n) for w, ms in ((0, 20), (4, 10)) for n in (1, 2, 3)]
    runs += [run({"w": 4}, None, repeat=4, status="timeout", error="Too slow.")]
    rows = [line.split() for line in printed(tmp_path, runs, capsys).splitlines() if line.startswith(" w-")]
    assert rows == [
        ["w-0_none_1", "x3", "ok", "10", "22.0", "0.0"],
        ["w-4_none_1", "x4", "ok/timeout", "10", "12.0", "0.0"],
    ]


def test_the_first_fix_is_that_of_the_unprofiled_run_and_a_profiled_one_says_its_overhead(tmp_path, capsys):
    runs = [
        run({"w": 0}, 10, tables={"findings": finding("data_loading", 37)}),
        run({"w": 0}, 16.9, profiler="torch", tables={"findings": finding("data_loading", 14)}),
        run({"w": 4}, 10),
        run({"w": 4}, 15, profiler="torch", tables={"findings": finding("launch_bound", 20)}),
    ]
    out = printed(tmp_path, runs, capsys)
    assert "w-0_none_1: data_loading, saves up to 37.0%" in out
    assert "14.0%" not in out
    assert "saves up to 20.0%\n    The evidence.\n    The profiler made this run 50% slower" in out


def test_markup_and_escape_sequences_in_a_cause_stay_harmless_text(tmp_path, capsys):
    out = printed(tmp_path, [run({}, None, status="failed", error="[/bold] :smile: \x1b[2J")], capsys)
    assert "[/bold] :smile:  [2J" in out


def test_a_narrow_terminal_loses_columns_and_never_digits(tmp_path, capsys, monkeypatch):
    figures = dict.fromkeys(["gpu_util_pct", "tensor_core_pct", "occupancy_pct", "peak_memory_mb", "kernel_ms"], 55.5)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setattr("shutil.get_terminal_size", lambda **_: os.terminal_size((60, 24)))
    out = printed(tmp_path, [run({"a_rather_long_axis": 1}, 1234, samples_per_step=123_400, metrics=figures)], capsys)
    (row,) = (line for line in out.splitlines() if "a_rather_long_axis-1" in line)
    assert "1,234" in row
    assert "100,000" in row
    assert "…" not in out
