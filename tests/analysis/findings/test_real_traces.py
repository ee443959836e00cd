"""The diagnoses that a performance engineer would give for the shared traces."""

from functools import cache

import pytest

from profsweep.postprocess.run_tables import analyse_paths


@pytest.fixture(scope="module")
def diagnosis(shared):
    @cache
    def diagnosis(name):
        (path,) = (shared / "traces").glob(f"*/{name}*")
        analysis = analyse_paths([path], {})
        return {row.id: row for row in analysis.tables["findings"].itertuples()}, analysis.metrics

    return diagnosis


def test_resnet_without_workers_waits_a_third_of_each_step_and_leaves_tensor_cores_unused(diagnosis):
    found, _ = diagnosis("v100-resnet50-workers0")
    assert set(list(found)[:2]) == {"data_loading", "tensor_cores"}
    assert found["data_loading"].saving_pct == pytest.approx(33, abs=2)
    assert found["tensor_cores"].evidence.startswith("FP32 convolutions")


def test_resnet_with_workers_has_no_data_wait_worth_fixing(diagnosis):
    found, _ = diagnosis("v100-resnet50-workers4")
    assert next(iter(found)) == "tensor_cores"
    assert "data_loading" not in found


@pytest.mark.parametrize("name", ["a100-mnist-nvtx", "a100-mnist-amp-gpumetrics"])
def test_mnist_is_starved_of_data_and_converts_layouts(diagnosis, name):
    found, _ = diagnosis(name)
    assert next(iter(found)) == "data_loading"
    assert found["data_loading"].saving_pct > 90
    assert "layout_conversion" in found
    assert "launch_bound" not in found


def test_copies_fill_the_h100s_and_their_ffma_kernels_use_no_tensor_cores(diagnosis):
    found, _ = diagnosis("2gpu-h100-1s")
    assert list(found) == ["exposed_copies", "tensor_cores"]
    assert found["exposed_copies"].saving_pct == pytest.approx(97, abs=1)
    assert "xmma_gemm_f32f32" in found["tensor_cores"].evidence


def test_flash_attention_and_nvjet_are_not_told_to_use_tensor_cores(diagnosis):
    found, _ = diagnosis("2gpu-nccl-before")
    assert not {"tensor_cores", "tensor_core_shapes", "low_occupancy"} & set(found)


def test_dlrm_is_dominated_by_communication_and_waits_for_rank_7(diagnosis):
    found, _ = diagnosis("dlrm-8rank")
    assert next(iter(found)) == "exposed_communication"
    assert "wait for rank 7" in found["rank_imbalance"].evidence


def test_a_ranks_share_is_of_its_own_window_as_in_the_table_of_devices(shared):
    analysis = analyse_paths([shared / "traces/kineto/dlrm-8rank"], {})
    found, devices = analysis.tables["findings"].set_index("id"), analysis.tables["devices"]
    for name, metric in {"launch_bound": "idle_launch_pct", "exposed_communication": "exposed_comm_pct"}.items():
        evidence, saving = found.loc[name, ["evidence", "saving_pct"]]
        assert f"{analysis.metrics[metric]:.1f}% of step time ({devices[metric].max():.1f}% on the worst" in evidence
        assert f"{saving:.1f}% on" in evidence
        assert (devices[metric] - saving).abs().min() < 0.01


def test_a_gpu_busy_inside_cuda_graphs_is_told_only_that_they_hide_its_kernels(diagnosis):
    assert list(diagnosis("a100-compile-cudagraph")[0]) == ["hidden_kernels"]


@pytest.mark.parametrize("name", ["a100-resnet-ddp-ncclmeta", "h100-qwen"])
def test_much_shared_memory_is_not_taken_for_zero_occupancy(diagnosis, name):
    found, metrics = diagnosis(name)
    assert metrics["occupancy_pct"] > 50
    assert "low_occupancy" not in found


def test_a_host_that_pauses_between_long_kernels_is_not_told_to_launch_fewer(diagnosis):
    assert diagnosis("a100-transformer-nvtx")[0]["launch_bound"].title == "The host is busy elsewhere"
