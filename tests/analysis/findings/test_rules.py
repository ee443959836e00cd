"""Each rule on a healthy run of one second, changed in one respect."""

import math

import pandas as pd
import pytest

import profsweep
from profsweep.analysis.findings import find
from profsweep.analysis.result import Analysis
from profsweep.results.record import RunRecord

HEALTHY = {
    "gpus": 1,
    "ranks": 1,
    "steps": 10,
    "window_ms": 1000,
    "timing_source": "trace",
    "gpu_memory_mb": 40_000,
    "kernels": 2000,
    "kernel_ms": 950,
    "compute_kernel_ms": 950,
    "peak_memory_mb": 4000,
    "occupancy_pct": 30,
    "compute_pct": 95,
    "gpu_util_pct": 95,
    "sm_efficiency_pct": 93,
    "graph_pct": 0,
    "exposed_comm_pct": 0,
    "exposed_copy_pct": 1,
    "data_wait_pct": 1,
    "idle_launch_pct": 2,
    "idle_sync_pct": 1,
}


def kernel(name="gemm", total_ms=950, **changes):
    usual = {
        "family": "matmul",
        "tensor_cores": "yes",
        "precision": "bf16",
        "occupancy_pct": 12.5,
        "limiter": "registers",
    }
    return {"name": name, "short_name": name, "calls": 100, "total_ms": total_ms, **usual, **changes}


def steps(*times):
    return [{"step": step, "selected": True, "step_ms": time} for step, time in enumerate(times)]


def found(metrics=(), record=None, capability="8.0", **tables):
    usual = {"devices": [{"window_ms": 1000, "idle_pct": 4}], "kernels": [kernel()], "steps": steps(*[99, 101] * 5)}
    tables = {name: pd.DataFrame(rows) for name, rows in (usual | tables).items()}
    table = find(
        Analysis(HEALTHY | dict(metrics), tables, [], {"window": "steps", "compute_capability": capability}), record
    )
    return {row.id: row for row in table.itertuples()}


def test_a_healthy_run_has_no_findings_though_its_tensor_core_kernels_have_low_occupancy():
    assert not found()


def test_a_run_of_which_nothing_is_known_has_no_findings():
    assert list(find(Analysis()).columns)[:4] == ["id", "saving_pct", "evidence", "advice"]
    assert find(Analysis()).empty


def test_findings_are_ranked_by_saving_with_the_unmeasurable_last():
    result = found({"data_wait_pct": 12, "idle_sync_pct": 30, "exposed_comm_pct": 20, "graph_pct": 90})
    assert list(result) == ["host_synchronisation", "exposed_communication", "data_loading", "hidden_kernels"]
    assert [row.saving_pct for row in result.values()][:3] == [30, 20, 12]


def test_fp32_matrix_work_is_a_finding_only_on_a_gpu_that_has_tensor_cores():
    slow = [kernel("sgemm", 400, tensor_cores="no", precision="fp32", occupancy_pct=50)]
    assert found(kernels=slow)["tensor_cores"].saving_pct == 35
    assert "TF32" in found(kernels=slow)["tensor_cores"].advice
    assert "TF32" not in found(kernels=slow, capability="7.0")["tensor_cores"].advice
    assert not found(kernels=slow, capability="6.0")


def test_half_precision_off_the_fast_kernels_blames_the_shape():
    shapes = [{"op": "aten::mm", "shapes": "[[64, 768], [768, 50257]]", "gpu_ms": 200}]
    result = found(
        kernels=[kernel("cutlass_75_tensorop_bf16_s1688gemm_tn_align1", 200), kernel("align16", 700)], op_shapes=shapes
    )
    assert list(result) == ["tensor_core_shapes"]
    assert result["tensor_core_shapes"].saving_pct == 15
    assert "50257 is no multiple of 8" in result["tensor_core_shapes"].evidence
    assert list(found(kernels=[kernel(tensor_cores="no", occupancy_pct=50)])) == ["tensor_core_shapes"]


@pytest.mark.parametrize("family", ["layout_conversion", "data_movement"])
def test_kernels_that_only_move_data_are_a_finding(family):
    assert found(kernels=[kernel("move", 150, family=family)])[family].saving_pct == 15


def test_a_small_exposed_copy_matters_only_if_it_is_pageable():
    copy = {"kind": "HtoD", "total_ms": 30, "exposed_ms": 30, "bytes": 3e8}
    assert not found({"exposed_copy_pct": 3}, transfers=[copy | {"host_memory": "pinned"}])
    result = found({"exposed_copy_pct": 3}, transfers=[copy | {"host_memory": "pageable"}])["exposed_copies"]
    assert "10.0 GB/s" in result.evidence
    assert "pin_memory" in result.advice


def test_the_rank_that_the_others_wait_for_is_named_with_its_cause():
    def ranks(*waits):
        rows = [
            {"rank": rank, "host": "n1", "wait_ms": wait, "straggler": wait == min(waits)}
            for rank, wait in enumerate(waits)
        ]
        return [row | {"compute_ms": 700, "data_wait_ms": 250 - row["wait_ms"]} for row in rows]

    result = found(ranks=ranks(210, 10, 210))["rank_imbalance"]
    assert result.saving_pct == 20
    assert "rank 1 on n1" in result.evidence
    assert "200 ms longer for data" in result.evidence
    assert not found(ranks=ranks(240, 170, 235))


def test_a_launch_bound_run_with_free_memory_is_told_to_try_a_larger_batch():
    assert list(found({"idle_launch_pct": 40})) == ["launch_bound", "unused_memory"]
    assert list(found({"idle_launch_pct": 40, "peak_memory_mb": 30_000})) == ["launch_bound"]


def test_low_occupancy_names_its_limiter():
    result = found(
        kernels=[kernel("mine", 400, family="other", tensor_cores="no", occupancy_pct=25, limiter="shared_memory")]
    )
    assert result["low_occupancy"].saving_pct == 20
    assert "limiter is shared memory, as in mine (25%)" in result["low_occupancy"].evidence


def test_gpus_that_were_asked_for_and_left_idle_are_a_finding_unless_they_cannot_be_seen():
    def asking(ranks):
        return RunRecord("r", "p", "nsys", ranks=ranks, resources={"gpus": 4})

    assert found(record=asking(1))["unused_gpus"].saving_pct == 75
    assert not found(record=asking(4))
    assert not found({"timing_source": "device_events"}, record=asking(1))


def test_slow_first_steps_are_warm_up_and_later_ones_unsteadiness():
    warm = found(steps=steps(400, 200, *[100] * 8))
    assert list(warm) == ["warm_up"]
    assert "--iter-start 2 --iter-stop 9" in warm["warm_up"].advice
    unsteady = found(steps=steps(100, 100, 300, 100, 101, 99, 100, 100, 300, 100))
    assert list(unsteady) == ["unsteady_steps"]
    # Stalls that recur are part of the result, and warm-up is no part of it.
    assert "--iter-start" not in unsteady["unsteady_steps"].advice
    assert unsteady["unsteady_steps"].saving_pct == pytest.approx(28.57) and math.isnan(warm["warm_up"].saving_pct)
    assert not found(steps=steps(100, 108, 93, 104, 97, 110, 95, 102, 91, 100))


def test_a_wait_on_one_rank_counts_in_full_because_the_others_wait_for_it():
    devices = [{"rank": rank, "window_ms": 1000, "idle_pct": 9, "data_wait_pct": 16 * (rank == 3)} for rank in range(4)]
    result = found({"data_wait_pct": 4, "ranks": 4, "gpus": 4}, devices=devices)["data_loading"]
    assert result.saving_pct == 16
    assert "4.0% of step time (16.0% on the worst rank)" in result.evidence


def test_gaps_far_longer_than_a_launch_are_not_blamed_on_launching():
    assert "torch.compile" in found({"idle_launch_pct": 40})["launch_bound"].advice
    assert "torch.compile" not in found({"idle_launch_pct": 40, "kernels": 100})["launch_bound"].advice


def test_a_run_on_the_cpu_wastes_a_gpu_only_where_a_scheduler_holds_one():
    def on_cpu(job):
        record = RunRecord("r", "p", "torch", resources={"gpus": 1}, slurm_job=job)
        return found({"gpus": None}, record, devices=[{"window_ms": 1000, "idle_pct": float("nan")}])

    assert list(on_cpu("42")) == ["unused_gpus"]
    assert not on_cpu("")


def test_every_suggested_sweep_is_a_study_that_can_be_planned(tmp_path):
    shares = ("data_wait_pct", "idle_launch_pct", "idle_sync_pct", "exposed_comm_pct", "exposed_copy_pct", "graph_pct")
    kernels = [
        kernel("sgemm", 200, tensor_cores="no", precision="fp32", limiter="grid"),
        kernel("align1", 200),
        *(kernel(family, 200, family=family) for family in ("layout_conversion", "data_movement")),
    ]
    result = found(
        dict.fromkeys(shares, 50),
        RunRecord("r", "p", "nsys", resources={"gpus": 2}),
        kernels=kernels,
        transfers=[{"kind": "HtoD", "total_ms": 30, "exposed_ms": 30, "bytes": 3e8, "host_memory": "pageable"}],
        steps=steps(400, *[100] * 9),
    )
    assert len(result) == 14
    for row in result.values():
        flags = row.sweep.partition("# in command: ")[2].partition("\n")[0]
        (tmp_path / "config.yaml").write_text(f'command: "python train.py {flags}"\nprofilers: [nsys]\n{row.sweep}\n')
        assert len(profsweep.plan(tmp_path)) >= (2 if "sweep:" in row.sweep else 1), row.id


def test_steps_that_vary_wildly_are_unsteady_though_none_stands_out():
    assert list(found(steps=steps(97, 520, 347, 269, 100, 216, 525, 114, 95, 544, 175, 90))) == ["unsteady_steps"]


def test_a_loader_that_runs_dry_every_few_steps_is_one_finding():
    bursts = [step | {"data_wait_ms": step["step_ms"] - 100} for step in steps(*[100, 100, 100, 400] * 3)]
    assert list(found({"data_wait_pct": 43}, steps=bursts)) == ["data_loading"]


def test_much_idle_time_without_a_cause_is_not_passed_over():
    assert not found({"idle_other_pct": 10})
    assert found({"idle_other_pct": 60})["unexplained_idle"].saving_pct == 60


def test_a_few_long_gaps_among_many_kernels_are_not_blamed_on_launching_or_the_batch():
    result = found({"idle_launch_pct": 40, "idle_stall_pct": 30})
    assert list(result) == ["launch_bound"]
    assert "75% of that is in gaps of over 5 ms" in result["launch_bound"].evidence
    assert "torch.compile" not in result["launch_bound"].advice


def test_kernels_that_run_side_by_side_save_no_more_than_the_time_they_fill():
    slow = [kernel("sgemm", 1600, tensor_cores="no", precision="fp32", occupancy_pct=50)]
    assert found({"compute_kernel_ms": 1600, "compute_pct": 80}, kernels=slow)["tensor_cores"].saving_pct == 70


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_depthwise_convolutions_are_not_sent_to_the_tensor_cores(precision):
    traits = {"family": "convolution", "tensor_cores": "no", "precision": precision, "occupancy_pct": 60}
    assert not found(kernels=[kernel("conv_depthwise2d_forward_kernel", 400, **traits)])
