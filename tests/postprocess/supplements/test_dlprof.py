"""`profsweep analyze` on DLProf's output folders."""

import csv
import io
import itertools
import shutil
import sqlite3

import pytest

import profsweep
from profsweep import ProfsweepError
from profsweep.results.tables import read_table
from tests.rig.dlprof import reports
from tests.rig.made_traces import analysed
from tests.rig.notices import figures_of, told

EVERY = list(reports.texts())
TOTALS = [report for report in EVERY if report != "iteration"]


def known(metrics):
    return {name: value for name, value in metrics.items() if value is not None}


def rows(analysis, table, *columns):
    return analysis.tables[table][list(columns)].values.tolist()


@pytest.fixture
def whole(tmp_path, shared):
    """A real export among DLProf's other files."""
    folder = reports.write(tmp_path / "Prof1", *EVERY)
    shutil.copyfile(shared / "traces/nsys/a100-mnist-nvtx.sqlite", folder / "nsys_profile.sqlite")
    (folder / "nsys_profile.qdrep").write_bytes(b"NVIDIA Tegra Profiler Report")
    (folder / "dlprof_summary.json").write_text("{}")
    for name in ("dlprof_dldb.sqlite", "dlprof_dldb_1.sqlite", "renamed.sqlite"):
        sqlite3.connect(folder / name).execute("CREATE VIEW view_performance_summary AS SELECT 1")
    return folder


def test_beside_a_trace_dlprofs_figures_are_added_and_change_none_of_ours(whole, tmp_path):
    ours, both = analysed(whole / "nsys_profile.sqlite"), analysed(whole)
    assert both.metrics == ours.metrics | {
        "dlprof_iterations": "iterations 200 to 239 of 939",
        "dlprof_step_ms_mean": 10,
        "dlprof_gpu_util_pct": 25,
        "dlprof_tensor_core_efficiency_pct": 37.5,
    }
    assert both.warnings == ours.warnings

    result = profsweep.analyze(whole, tmp_path / "out")
    assert result.summary[["status", "profiler", "ranks"]].values.tolist() == [["ok", "dlprof", 1]]
    advice = read_table(tmp_path / "out/runs/Prof1/dlprof_advice.csv")
    assert list(advice["recommendation"]) == ["Try AMP.\nIt has two lines.", "Consider DALI"]
    assert "'=No DALI" in (tmp_path / "out/runs/Prof1/dlprof_advice.csv").read_text()


def test_the_reports_stand_in_for_a_trace_that_cannot_be_read_but_not_for_a_wrong_key_node(whole):
    with pytest.raises(ProfsweepError, match="no range or operator is named 'nothing'"):
        analysed(whole, key_node="nothing")
    export = whole / "nsys_profile.sqlite"
    export.write_bytes(export.read_bytes()[:5000])
    analysis = analysed(whole)
    assert analysis.metrics["kernels"] == 10
    assert "nsys_profile.sqlite is truncated" in figures_of(analysis.warnings, "dlprof_file_unread")["error"]


def test_the_summary_alone_gives_its_figures_and_no_others(tmp_path):
    analysis = analysed(reports.write(tmp_path, "summary", gpus=4) / "dlprof_summary.csv", samples_per_step=64)
    assert {name: value for name, value in known(analysis.metrics).items() if "dlprof" not in name} == {
        "ranks": 1,
        "gpu_name": "NVIDIA A100-SXM4-40GB",
        "timing_source": "trace",
        "steps": 40,
        "step_ms_mean": 10,
        "samples_per_s": 6400,
        "samples_per_step": 64,
        "window_ms": 400,
        "gpu_util_pct": 25,
        "kernel_ms": 100,
        "tensor_core_ms": 30,
        "copy_ms": 4,
        "data_wait_pct": 40,
        "tensor_core_pct": 30,
        "tensor_core_efficiency_pct": 37.5,
    }
    assert told(analysis.warnings) == [("dlprof_only_totals", {}), ("dlprof_averages_gpus", {"gpus": 4})]
    assert analysis.system["cpu"] == "Some CPU, 24 cores"


def test_a_run_without_a_key_node_has_no_steps(tmp_path):
    metrics = analysed(reports.write(tmp_path, "summary", first=0, last=0, total=1), samples_per_step=8).metrics
    assert [metrics[name] for name in ("steps", "step_ms_mean", "samples_per_s", "dlprof_step_ms_mean")] == [None] * 4
    assert (metrics["window_ms"], metrics["dlprof_iterations"]) == (400, "the whole recording")


def test_with_no_eligible_operator_the_tensor_core_efficiency_is_unknown(tmp_path):
    text = reports.summary().replace(",40000000,", ",0,").replace("Utilization %,37.5", "Utilization %,0.0")
    (tmp_path / "dlprof_summary.csv").write_text(text)
    metrics = analysed(tmp_path).metrics
    assert (metrics["tensor_core_efficiency_pct"], metrics["dlprof_tensor_core_efficiency_pct"]) == (None, 0)


def test_totals_fill_the_tables_of_kernels_and_operators_and_give_findings(tmp_path):
    analysis = analysed(reports.write(tmp_path, *TOTALS))
    assert rows(analysis, "kernels", "name", "calls", "total_ms", "min_us", "max_us", "tensor_cores") == [
        ["ampere_sgemm_128x64_nn", 40, 40, 900, 1100, "no"],
        ["Kernel", 40, 30, 700, 800, "yes"],
        ["vectorized_elementwise_kernel", 120, 30, 100, 600, "no"],
    ]
    assert rows(analysis, "ops", "name", "type", "calls", "gpu_ms", "host_ms", "tensor_cores") == [
        ["conv2d: /Net::forward/conv2d", "convolution", 40, 40, 20, "using"],
        ["linear: /Net::forward/linear", "matmul", 40, 40, 30, "eligible"],
        ["relu: /Net::forward/relu", "elementwise", 40, 20, 40, "ineligible"],
    ]
    assert rows(analysis, "dlprof_groups", "name", "eligible_ops", "gpu_ms") == [["/Net::forward", 2, 100]]
    assert (analysis.metrics["kernels"], analysis.metrics["tensor_core_pct"]) == (200, 30)
    assert rows(analysis, "findings", "id", "saving_pct") == [["data_loading", 40], ["tensor_cores", 8.75]]
    with pytest.raises(ProfsweepError, match="holds only totals, so no key node or range can be chosen"):
        analysed(tmp_path, iter_start=3)


def test_the_iteration_report_gives_our_own_analysis_of_its_kernels(tmp_path):
    analysis = analysed(reports.write(tmp_path, *EVERY))
    names = ("steps", "step_ms", "kernels", "kernel_ms", "gpu_util_pct", "tensor_core_ms")
    assert [analysis.metrics[name] for name in names] == [5, 10, 10, 15, 30, 10]
    assert not {"exposed_copy_pct", "idle_pct", "idle_launch_pct", "idle_stall_pct", "copy_ms"} & set(
        known(analysis.metrics)
    )
    assert rows(analysis, "ops", "name", "gpu_ms")[0] == ["conv2d: /Net::forward/conv2d", 10]
    assert analysis.tables["ops"]["host_ms"].isna().all()


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({"iter_start": 202, "iter_stop": 204}, 3),
        ({"iter_start": 204}, 2),
        ({"iter_stop": 202}, 2),
        ({"key_node": "/Net::forward/conv2d"}, 5),
        ({"key_node": "CONV2D_1", "iter_start": 4}, 2),
    ],
)
def test_the_iteration_report_can_be_cut_again_in_dlprofs_terms(tmp_path, options, steps):
    metrics = analysed(reports.write(tmp_path, *EVERY), **options).metrics
    assert (metrics["steps"], metrics["step_ms"]) == (steps, 10)
    assert metrics["dlprof_iterations"] == "iterations 200 to 239 of 939"


def test_a_range_outside_the_iteration_report_is_refused(tmp_path):
    with pytest.raises(ProfsweepError, match="lists only iterations 200 to 205"):
        analysed(reports.write(tmp_path, "iteration"), iter_start=1, iter_stop=3)


def test_each_report_alone_gives_a_run(tmp_path):
    folders = [reports.write(tmp_path / report, report) for report in EVERY]
    summary = profsweep.analyze(folders, tmp_path / "out").summary
    assert list(summary["status"]) == ["ok"] * len(EVERY)
    assert summary.set_index("run")["kernel_ms"].dropna().to_dict() == {"summary": 100, "kernel": 100, "iteration": 15}


def test_columns_are_read_by_name_whatever_a_spreadsheet_did_to_the_file(tmp_path):
    folder = reports.write(tmp_path / "saved", "summary", "detail", "kernel", name="my run")
    for path in folder.iterdir():
        title, *table = csv.reader(io.StringIO(path.read_text()))
        if "summary" not in path.name:
            # A report from 2020 has neither of the first two.
            kept = [place for place, name in enumerate(table[0]) if name not in ("Op ID", "Direction", "Data Type")]
            table = [[*(row[place] for place in reversed(kept)), "new"] for row in table]
        width = max(map(len, table))
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows([*row, *itertools.repeat("", width - len(row))] for row in [title, *table])
    saved, plain = analysed(folder), analysed(reports.write(tmp_path / "plain", "summary", "detail", "kernel"))
    assert saved.metrics == plain.metrics
    assert all(saved.tables[name].equals(plain.tables[name]) for name in ("ops", "kernels", "dlprof_figures"))


def test_the_reports_of_several_ranks_are_one_run(tmp_path):
    reports.write(tmp_path, "summary", "expert_systems", name="dlprof_rank3", wall_ns=800_000_000)
    reports.write(tmp_path, "summary", "expert_systems", name="dlprof_rank10")
    analysis = analysed(tmp_path)
    assert rows(analysis, "dlprof_figures", "rank", "step_ms_mean") == [[3, 20], [10, 10]]
    assert [analysis.metrics[name] for name in ("ranks", "step_ms_mean", "kernel_ms")] == [2, 20, 200]
    assert len(analysis.tables["dlprof_advice"]) == 2


def test_a_damaged_report_costs_only_its_own_figures(tmp_path):
    reports.write(tmp_path, "summary")
    (tmp_path / "dlprof_detailed.csv").write_text(reports.DETAILED[: reports.DETAILED.index("train.py:12")])
    (tmp_path / "dlprof_op_type.csv").write_text("")
    (tmp_path / "dlprof_kernel.csv").write_text(reports.KERNEL[: reports.KERNEL.index("40000000")])
    analysis = analysed(tmp_path)
    assert (analysis.metrics["steps"], analysis.metrics["kernel_ms"]) == (40, 100)
    detailed, op_type = (one.figures["error"] for one in analysis.warnings if one.id == "dlprof_file_unread")
    assert "detailed.csv is cut short" in detailed and "op_type.csv is empty" in op_type
    assert figures_of(analysis.warnings, "dlprof_damaged_rows") == {"rows": 1, "file": "dlprof_kernel.csv"}
    assert figures_of(analysis.warnings, "dlprof_report_cut_short") == {"file": "dlprof_kernel.csv"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("dlprof_dldb.sqlite", "x", "DLProf Viewer's database"),
        ("dlprof_summary.json", "{}", "--formats=csv"),
        ("dlprof_summary.csv", "", "is empty or damaged"),
        ("dlprof_summary.csv", reports.summary()[:200], "gives no wall clock time"),
        ("dlprof_iteration.csv", reports.iteration(1, 0), "has no rows"),
        ("losses.csv", "epoch,loss\n1,0.5\n", "holds no trace"),
    ],
)
def test_a_folder_with_nothing_to_read_says_why(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ProfsweepError, match=message):
        analysed(tmp_path)
