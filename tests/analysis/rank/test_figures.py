import random

import pandas as pd
import pytest

from profsweep.analysis.arrays import grouping
from tests.rig.made_traces import A100, ALL_REDUCE, LOADER, SGEMM, TENSOR_GEMM, TorchTrace, analysed
from tests.rig.notices import told

TRANSPOSE, COPY = "nchwToNhwcKernel", "Memcpy DtoH (Device -> Pageable)"
SHARES = ["compute_pct", "exposed_comm_pct", "exposed_copy_pct", "idle_pct"]
CAUSES = ["data_wait_pct", "idle_sync_pct", "idle_launch_pct", "idle_other_pct"]


def random_trace(chance):
    """Overlapping work on two devices, and the instants that each kind of it covers."""
    trace = TorchTrace(deviceProperties=[{"id": 0, **A100}, {"id": 1, **A100}]).steps(0, 90, 210, 300)
    covered = {(device, name): set() for device in (0, 1) for name in (SGEMM, TRANSPOSE, ALL_REDUCE, COPY)}
    for _ in range(chance.randint(20, 60)):
        (device, name), start = chance.choice(list(covered)), chance.randrange(300)
        end, launch = start + chance.choice([1, 2, 5, 9, 30]), start - chance.choice([1, 3, 40])
        shape = {"grid": [chance.randint(1, 200), 1, 1], "block": [64, 1, 1], "registers per thread": 32}
        trace.kernel(start, end, name, launch=chance.choice([launch] * 5 + [None]), device=device, **shape)
        trace.op(chance.choice(["aten::mm", "aten::add", "aten::to"]), launch - 1, launch + 3)
        covered[device, name] |= set(range(start, end))
    for _ in range(4):
        start = chance.randrange(300)
        trace.range(LOADER, start, start + 12).call("cudaStreamSynchronize", start - 25, start - 5)
    return trace, covered


@pytest.mark.parametrize("seed", range(12))
def test_shares_equal_a_count_of_instants_whatever_the_order_of_events(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    trace, covered = random_trace(chance)
    window = "gpu" if seed % 3 else "steps"
    analysis = analysed(trace.save(tmp_path / "t.json"), window=window, iter_start=0)
    tables = analysis.tables

    for row in tables["devices"].itertuples() if window == "gpu" else ():
        gemm, moving, comm, copy = (covered[row.device, name] for name in (SGEMM, TRANSPOSE, ALL_REDUCE, COPY))
        compute = gemm | moving
        busy = compute | comm | copy
        length = max(busy) + 1 - min(busy)
        expected = [compute, comm - compute, copy - comm - compute, compute | comm, gemm]
        found = [row.compute_pct, row.exposed_comm_pct, row.exposed_copy_pct, row.gpu_util_pct, row.useful_gpu_pct]
        assert found == pytest.approx([100 * len(instants) / length for instants in expected], abs=1e-5)
        for share, instants in ((row.comm_overlap_pct, comm), (row.copy_overlap_pct, copy)):
            assert share == pytest.approx(100 * len(instants & compute) / len(instants)) if instants else pd.isna(share)
    for table in (tables["devices"], tables["device_steps"]):
        table = table[table["window_ms"] > 0]
        assert list(table[SHARES].sum(axis=1)) == pytest.approx([100] * len(table), abs=1e-4)
        assert list(table[CAUSES].sum(axis=1)) == pytest.approx(list(table["idle_pct"]), abs=1e-4)
        assert (table[SHARES + CAUSES] >= 0).all().all()

    # Slices this small cut the trace everywhere that a long one could be cut.
    monkeypatch.setattr(grouping, "SLICE_ROWS", 1 + seed % 5)
    chance.shuffle(trace.events)
    shuffled = analysed(trace.save(tmp_path / "t.json"), window=window, iter_start=0)
    assert shuffled.metrics == pytest.approx(analysis.metrics, abs=1e-5)
    for name in tables.keys() - {"timeline"}:
        pd.testing.assert_frame_equal(shuffled.tables[name], tables[name], atol=1e-5, obj=name)


def test_idle_time_is_put_down_to_its_cause(tmp_path):
    trace = TorchTrace().kernel(0, 100, launch=-5)
    trace.range(LOADER, 50, 130).kernel(150, 300, launch=145)  # 30 of data loading, then 20 of a slow host
    trace.op("aten::item", 259, 303).op("aten::_local_scalar_dense", 260, 302).call("cudaStreamSynchronize", 260, 300)
    trace.kernel(400, 500, launch=395)  # having waited 40, the host is 40 behind; the other 60 are its own
    trace.kernel(510, 1000, launch=398)  # queued long before
    trace.range(LOADER, 300, 400, tid=9)  # a prefetching thread, which nothing waits for
    analysis = analysed(trace.save(tmp_path / "t.json"))
    idle = dict(analysis.tables["idle"][["cause", "idle_ms"]].values)
    assert idle == {"data_loading": 0.03, "synchronisation": 0.04, "launch": 0.08, "other": 0.01}
    assert analysis.tables["syncs"].values.tolist() == [["cudaStreamSynchronize", "aten::item", 1, 0.04, 0.04]]


def test_figures_over_kernels_leave_out_communication(tmp_path):
    def shape(blocks, registers, shared):
        return {
            "grid": [blocks, 1, 1],
            "block": [256, 1, 1],
            "registers per thread": registers,
            "shared memory": shared,
        }

    trace = TorchTrace(deviceProperties=[{"id": 0, **A100}])
    trace.op("aten::mm", 0, 9).kernel(10, 40, TENSOR_GEMM, launch=1, **shape(5000, 128, 60_000))
    trace.kernel(40, 50, "splitKreduce_kernel", launch=5, **shape(5000, 32, 0))
    trace.op("aten::bmm", 10, 14).kernel(50, 70, SGEMM, launch=11, **shape(5000, 64, 0))
    trace.op("mine::op", 15, 19).kernel(70, 110, "mystery", launch=16, **shape(5000, 32, 0))
    trace.kernel(110, 210, ALL_REDUCE, launch=21, **shape(27, 96, 1000))
    analysis = analysed(trace.save(tmp_path / "t.json"))
    expected = {"tensor_core_pct": 30, "tensor_core_unknown_pct": 40, "tensor_core_efficiency_pct": 50}
    expected |= {"occupancy_pct": 67.5, "shared_memory_pct": 30, "sm_efficiency_pct": 62.5, "data_wait_pct": None}
    assert {key: analysis.metrics[key] for key in expected} == expected
    classes = analysis.tables["ops"][["using_tc_ms", "eligible_unused_ms", "ineligible_ms"]].sum()
    assert list(classes) == pytest.approx([0.04, 0.02, 0.14])


def test_a_run_adds_counts_and_averages_shares_over_its_devices(tmp_path):
    trace = TorchTrace().kernel(0, 100).kernel(0, 50, device=3).kernel(150, 200, device=3)
    metrics = analysed(trace.save(tmp_path / "t.json")).metrics
    expected = {
        "gpus": 2,
        "kernels": 3,
        "kernel_ms": 0.2,
        "window_ms": 0.2,
        "compute_pct": 75,
        "comm_overlap_pct": None,
    }
    assert {key: metrics[key] for key in expected} == expected


def test_peak_memory_is_that_of_the_device_in_each_period(tmp_path):
    trace = TorchTrace().steps(0, 100, 200, 300).kernel(5, 6, launch=1)
    for time, mb, kind in [(10, 900, 1), (90, 100, 1), (150, 300, 1), (160, 5000, 0), (190, 200, 1)]:
        sizes = {"Total Allocated": mb << 20, "Total Reserved": 1000 << 20, "Device Type": kind, "Device Id": kind - 1}
        trace.add("cpu_instant_event", "[memory]", time, time, **sizes)
    analysis = analysed(trace.save(tmp_path / "t.json"), iter_start=1, iter_stop=2)
    assert list(analysis.tables["device_steps"]["peak_memory_mb"]) == [900, 300, 200]
    assert (analysis.metrics["peak_memory_mb"], analysis.metrics["reserved_memory_mb"]) == (300, 1000)


def test_the_tensor_core_share_is_empty_if_no_kernels_name_tells(tmp_path):
    trace = TorchTrace().kernel(0, 30, "triton_tem_fused_mm_3")
    metrics = analysed(trace.save(tmp_path / "t.json")).metrics
    assert (metrics["tensor_core_pct"], metrics["tensor_core_efficiency_pct"]) == (None, None)
    assert metrics["tensor_core_unknown_pct"] == 100
    assert analysed(trace.kernel(30, 40, TENSOR_GEMM).save(tmp_path / "t.json")).metrics["tensor_core_pct"] == 25


def test_without_any_calls_launching_and_synchronisation_are_unknown(tmp_path):
    metrics = analysed(TorchTrace().kernel(0, 10).kernel(90, 100).save(tmp_path / "t.json")).metrics
    assert [metrics[name] for name in (*CAUSES, "idle_stall_pct")] == [None, None, None, 80, None]


def test_a_long_wait_for_the_host_is_a_stall_and_a_short_one_is_not(tmp_path):
    trace = TorchTrace().kernel(0, 1000, launch=-5).kernel(2000, 3000, launch=1990).kernel(9000, 10_000, launch=8990)
    metrics = analysed(trace.save(tmp_path / "t.json")).metrics
    assert (metrics["idle_launch_pct"], metrics["idle_stall_pct"]) == (70, 60)


def test_launches_whose_kernels_are_missing_are_a_warning_unless_a_graph_took_them(tmp_path):
    trace = TorchTrace().kernel(5, 8, launch=0).kernel(15, 18, launch=10)
    for start in range(20, 100, 10):
        trace.call("cudaLaunchKernel", start, start + 2, correlation=start)
    warnings = analysed(trace.save(tmp_path / "t.json")).warnings
    assert told(warnings) == [("kernels_missing", {"kernels": 2, "launches": 10})]
    assert not analysed(trace.call("cudaStreamBeginCapture", 18, 19).save(tmp_path / "t.json")).warnings
