"""Figures that others worked out for the real traces."""

import csv
import io
import shutil
import subprocess
from functools import cache

import pandas as pd
import pytest

from tests.conftest import SHARED
from tests.rig.made_traces import analysed

TRACES = SHARED / "traces"
LISTED = (TRACES / "expected.csv").read_text() if TRACES.is_dir() else "trace\nnone"
EXPECTED = list(csv.DictReader(LISTED.splitlines()))
NAMES = list(dict.fromkeys(row["trace"] for row in EXPECTED))
pytestmark = pytest.mark.usefixtures("shared")


@cache
def result(name, **options):
    return analysed(next(TRACES.glob(f"*/{name}*")) if "/" not in name else TRACES / name, **options)


def needs_nsys(name, request):
    if name.endswith(".nsys-rep"):
        request.getfixturevalue("nsys")


@pytest.mark.parametrize("name", NAMES)
def test_every_expected_row_is_matched(name, request):
    needs_nsys(name, request)
    devices = result(name, window="gpu").tables["devices"].set_index("device")
    rows = [row for row in EXPECTED if row["trace"] == name]
    assert sorted(devices.index) == [int(row["device"]) for row in rows]
    for row in rows:
        ours = devices.loc[int(row["device"])]
        assert ours["kernels"] == int(row["kernels"])
        for column in list(row)[3:]:
            within = {"abs": 0.05} if column.endswith("_pct") else {"rel": 1e-4}
            assert ours[column] == pytest.approx(float(row[column] or "nan"), nan_ok=True, **within), column


@pytest.mark.parametrize("name", NAMES)
def test_the_tables_add_up(name, request):
    needs_nsys(name, request)
    analysis = result(name, window="gpu") if name.startswith("nsys") else result(name)
    metrics, tables = analysis.metrics, analysis.tables
    stepped = ["step_kernels"] if analysis.system["window"] == "steps" else []
    for table in ("kernels", "families", "op_kernels", *stepped):
        assert tables[table]["calls"].sum() == metrics["kernels"]
        assert tables[table]["total_ms"].sum() == pytest.approx(metrics["kernel_ms"], abs=1e-3)
    for table in (tables["ops"], tables["op_types"]):
        assert (table["kernels"].sum(), table["kernel_ms"].sum()) == pytest.approx(
            (metrics["kernels"], metrics["kernel_ms"])
        )
        classes = table[["using_tc_ms", "eligible_unused_ms", "ineligible_ms"]]
        assert classes.sum().sum() == pytest.approx(table["gpu_ms"].sum())
    assert tables["transfers"]["total_ms"].sum() == pytest.approx(metrics["copy_ms"], abs=1e-3)
    steps = tables["steps"]
    for parts in (["tensor_core", "other_gpu", "non_gpu"], ["compute", "exposed_comm", "exposed_copy", "idle"]):
        assert list(steps[[f"{part}_ms" for part in parts]].sum(axis=1)) == pytest.approx(
            list(steps["step_ms"]), abs=1e-4
        )


@pytest.mark.parametrize("name", [name for name in NAMES if name.endswith(".sqlite")])
def test_kernel_and_transfer_tables_equal_those_of_nsys_stats(name, nsys, tmp_path):
    # nsys may add indexes to the file that it is given.
    copy = shutil.copyfile(TRACES / name, tmp_path / "copy.sqlite")
    reports = "cuda_gpu_kern_sum,cuda_gpu_mem_time_sum,cuda_gpu_mem_size_sum"
    subprocess.run(
        [nsys, "stats", "-r", reports, "-f", "csv:mem=B", "-o", tmp_path / "s", copy], check=True, capture_output=True
    )
    kernels, times, sizes = ((tmp_path / f"s_{report}.csv").read_text() for report in reports.split(","))
    tables = result(name, window="gpu").tables

    theirs, ours = pd.read_csv(io.StringIO(kernels)).set_index("Name"), tables["kernels"].set_index("name")
    assert sorted(ours.index) == sorted(theirs.index)
    ours = ours.loc[theirs.index]
    assert list(ours["calls"]) == list(theirs["Instances"])
    assert list(ours["total_ms"] * 1e6) == pytest.approx(list(theirs["Total Time (ns)"]), abs=0.5)
    for column, heading in {"mean": "Avg", "median": "Med", "min": "Min", "max": "Max"}.items():
        assert list(ours[f"{column}_us"] * 1e3) == pytest.approx(list(theirs[f"{heading} (ns)"]), abs=0.1)

    ours = tables["transfers"].groupby("kind")[["calls", "total_ms", "bytes"]].sum()
    if not times:  # there are no copies, or the export is too old for this report
        assert ours.empty or "2022" in name
        return
    theirs = pd.read_csv(io.StringIO(times)).merge(pd.read_csv(io.StringIO(sizes)), on=["Operation", "Count"])
    kinds = theirs["Operation"].str.replace(r"\[CUDA (memcpy )?(\w)\w*-to-(\w).*", r"\2to\3", regex=True)
    theirs = theirs.set_index(kinds.replace("[CUDA memset]", "memset")).sort_index()
    assert list(ours.index) == list(theirs.index)
    assert list(ours["calls"]) == list(theirs["Count"])
    assert list(ours["total_ms"] * 1e6) == pytest.approx(list(theirs["Total Time (ns)"]), abs=2)
    assert list(ours["bytes"]) == list(theirs["Total (B)"])


@pytest.mark.parametrize(
    ("name", "period"),
    [("v100-ns-resolution", 95.6), ("a100-16rank-cudagraph", 216), ("mi300-resnet-ddp", 19), ("a100-mnist-nvtx", 153)],
)
def test_step_time_is_the_true_period_however_far_the_host_runs_ahead(name, period):
    assert result(name).metrics["step_ms"] == pytest.approx(period, rel=0.015)


@pytest.mark.parametrize(
    ("name", "step", "running", "efficiency", "occupancy", "loading"),
    [
        ("v100-resnet50-workers0", 177.592, 55.51, 54.68, 49.13, 59.262),
        ("v100-resnet50-workers4", 141.068, 70.27, 69.22, 48.91, 1.186),
    ],
)
def test_with_the_first_step_the_figures_are_those_of_the_tensorboard_plugin(
    name, step, running, efficiency, occupancy, loading
):
    metrics = result(name, iter_start=0).metrics
    # The plugin counts the gap between two markers in no step.
    assert metrics["step_ms_mean"] == pytest.approx(step, abs=0.025)
    shares = [metrics[column] for column in ("gpu_util_pct", "sm_efficiency_pct", "occupancy_pct", "tensor_core_pct")]
    assert shares == pytest.approx([running, efficiency, occupancy, 0], abs=0.05)
    assert metrics["data_wait_pct"] / 100 * step == pytest.approx(loading, abs=0.1)


def test_a_loader_bound_run_is_shown_as_one():
    analysis = result("a100-mnist-nvtx")
    assert (len(analysis.tables["steps"]), analysis.metrics["steps"]) == (59, 58)
    assert analysis.metrics["data_wait_pct"] == pytest.approx(100 * 11.2 / 11.8, abs=1)
    kernels = result("nsys/a100-mnist-nvtx.sqlite", window="gpu").tables["kernels"]
    conversions = kernels[kernels["family"] == "layout_conversion"]
    assert list(conversions["short_name"]) == ["nchwToNhwcKernel", "nhwcToNchwKernel"]
    assert conversions["share_pct"].sum() > 13


def test_tensor_cores_are_right_where_lists_of_names_go_wrong():
    assert result("nsys/2gpu-h100-1s.sqlite", window="gpu").metrics["tensor_core_pct"] == 0
    metrics = result("nsys/2gpu-nccl-before.sqlite", window="gpu").metrics
    assert 100 * metrics["tensor_core_ms"] / metrics["kernel_ms"] == pytest.approx(61.7, abs=0.05)


def test_estimates_stand_beside_hardware_counters_and_bound_them():
    metrics = result("nsys/a100-mnist-amp-gpumetrics.sqlite", window="gpu").metrics
    assert metrics["counter_sm_active_pct"] == pytest.approx(metrics["sm_efficiency_pct"], rel=0.2)
    estimate = metrics["occupancy_pct"] * metrics["compute_pct"] / 100
    assert 0.7 * estimate < metrics["counter_warps_in_flight_pct"] < estimate
    assert 0 < metrics["counter_tensor_active_pct"] < metrics["tensor_core_pct"] * metrics["compute_pct"] / 100


def test_the_straggler_of_eight_ranks_has_the_shortest_step():
    analysis = result("dlrm-8rank")
    ranks = analysis.tables["ranks"].set_index("rank")
    assert analysis.metrics["straggler_rank"] == ranks["step_ms"].idxmin() == 7
    assert (ranks.loc[7, "comm_ms"], ranks["comm_ms"].max()) == pytest.approx((1.7, 11.3), abs=0.06)


def test_graphs_that_hide_their_kernels_are_compute_with_no_kernel_figures():
    analysis = result("nsys/a100-compile-cudagraph.sqlite", window="gpu")
    assert analysis.metrics["gpu_util_pct"] > 99.9
    assert [analysis.metrics[key] for key in ("tensor_core_pct", "occupancy_pct", "sm_efficiency_pct")] == [None] * 3
    assert analysis.warnings[0].id == "graph_kernels_not_traced"
    assert result("kineto/a100-16rank-cudagraph.pt.trace.json.gz").warnings[0].id == "graph_kernels_may_be_missing"


@pytest.mark.parametrize("name", ["negative-no-kernels", "negative-cpu-only", "a100-cupti-counters"])
def test_without_gpu_activity_gpu_figures_are_empty(name):
    figures = ("kernels", "kernel_ms", "idle_pct", "gpu_util_pct", "occupancy_pct", "gpu_name")
    assert {result(name).metrics[key] for key in figures} == {None}


def test_convolutions_backward_pass_counts_as_convolution():
    types = result("nsys/a100-mnist-amp-gpumetrics.sqlite").tables["op_types"].set_index("type")["gpu_ms"]
    assert types["convolution"] == pytest.approx(70.7 + 33.2, abs=0.1)
    assert types["autograd"] < 1
