"""GPU work that was taken for compute, and advice for other frameworks than PyTorch."""

import subprocess
import sys

import pytest

import profsweep
from profsweep.analysis.gpu.kernel_names import classify
from profsweep.postprocess.run_tables import analyse_paths
from profsweep.report.terminal import print_study
from tests.analysis.findings.test_rules import found, kernel


def written(shared, folder, writer):
    subprocess.run([sys.executable, shared / "programs/misread" / writer], cwd=folder, check=True)
    return analyse_paths(list(folder.iterdir()), {})


def test_kernels_that_carry_tokens_between_experts_are_communication(shared, tmp_path):
    analysis = written(shared, tmp_path, "expert_parallel_trace.py")
    assert (analysis.metrics["comm_kernel_ms"], analysis.metrics["tensor_core_pct"]) == (36, 100)
    assert analysis.tables["findings"].empty


@pytest.mark.parametrize(
    ("name", "is_communication"),
    [
        ("void deep_ep::internode_ll::dispatch<true, 3>(void*)", True),
        ("a2a_dispatch_send_kernel<512>", True),
        ("moe_all_to_all_kernel", True),
        ("void deep_ep::layout::get_dispatch_layout<256>(long*)", False),
        ("void flash::flash_fwd_splitkv_combine_kernel<int>(int)", False),
    ],
)
def test_other_all_to_all_kernels_are_too(name, is_communication):
    assert (classify(name).family == "communication") == is_communication


def test_rocms_copies_in_xprof_are_no_kernels(shared, tmp_path):
    analysis = written(shared, tmp_path, "rocm_copies_xplane.py")
    assert [analysis.metrics[name] for name in ("kernels", "kernel_ms", "copy_ms")] == [5, 5, 1]
    assert analysis.tables["transfers"]["kind"].tolist() == ["DtoD"]


@pytest.mark.parametrize("family", ["other", "matmul"])
def test_no_finding_rests_on_a_kernel_that_is_not_recognised(family):
    mystery = kernel("mystery", 900, family=family, tensor_cores="unknown", occupancy_pct=3, limiter="grid")
    assert not found({"sm_efficiency_pct": 15}, kernels=[mystery])


def test_the_terminal_shows_the_unknown_share_beside_the_tensor_cores(shared, tmp_path, capsys, monkeypatch):
    written(shared, tmp_path, "expert_parallel_trace.py")
    trace = tmp_path / "expert_parallel.json"
    trace.write_text(trace.read_text().replace("dpsk::ep::internode::combine", "mystery"))
    monkeypatch.setenv("COLUMNS", "200")
    print_study(profsweep.analyze(trace, out=tmp_path / "out"))
    assert "52.6 (47 unknown)" in capsys.readouterr().out


@pytest.mark.parametrize(("name", "word"), [("loop_add_fusion", "jax"), ("tensorflow::functor::Add", "tf.")])
def test_advice_is_in_the_terms_of_the_framework_that_made_the_trace(name, word):
    shares = ("data_wait_pct", "idle_launch_pct", "idle_sync_pct", "exposed_comm_pct", "exposed_copy_pct")
    kernels = [
        kernel("sgemm", 200, tensor_cores="no", precision="fp32"),
        kernel("align1", 200),
        *(kernel(name, 200, family=family) for family in ("layout_conversion", "data_movement")),
    ]
    copies = [{"kind": "PtoP", "total_ms": 30, "exposed_ms": 30, "bytes": 3e8, "host_memory": "pageable"}]
    result = found(dict.fromkeys(shares, 50), kernels=kernels, transfers=copies)

    said = " ".join(f"{row.evidence} {row.advice} {row.sweep}" for row in result.values())
    assert len(result) >= 10
    assert not [one for one in ("torch", "DataLoader", "DDP", "DataParallel", "pin_memory", "apply:") if one in said]
    assert word in result["launch_bound"].advice


@pytest.mark.parametrize("name", ["mi300-jax-conv", "v100-tf-bert"])
def test_real_traces_of_jax_and_tensorflow_are_not_told_to_use_pytorch(shared, name):
    findings = analyse_paths([shared / f"traces/xprof/{name}.xplane.pb"], {}).tables["findings"]
    assert len(findings)
    assert "torch" not in findings.to_csv()
