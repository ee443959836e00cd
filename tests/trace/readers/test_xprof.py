import gzip

import pytest

from profsweep.errors import ProfsweepError
from tests.rig.made_traces import SGEMM, analysed, traces_of
from tests.rig.made_xplanes import XPlanes
from tests.rig.notices import figures_of, ids


@pytest.mark.parametrize(
    ("name", "kernels", "total_ms", "operator", "capability"),
    [
        ("v100-tf-bert", 1330, 29.690748, "Cast: replica_", "7.0"),
        ("mi300-jax-conv", 235, 28.137077, "conv_general_dilated: jit(forward_3d_conv)/", None),
    ],
)
def test_real_traces_give_xprofs_own_totals_and_their_operators(shared, name, kernels, total_ms, operator, capability):
    analysis = analysed(shared / f"traces/xprof/{name}.xplane.pb")
    table, ops = analysis.tables["kernels"], analysis.tables["ops"].set_index("name")["kernel_ms"]

    assert (table["calls"].sum(), table["total_ms"].sum()) == (kernels, pytest.approx(total_ms, abs=1e-6))
    assert ops.idxmax().startswith(operator)
    assert ops["(no operator)"] < 0.03 * total_ms
    assert analysis.system["compute_capability"] == capability
    assert table["blocks"].notna().all() == bool(capability), "ROCm's grids have no one unit"
    assert analysis.warnings == []


def training(host="node"):
    """Four steps of 100 µs on the GPU, which the host hands over in 10."""
    made = XPlanes(host)
    for step in range(4):
        made.host.add("python", "train", 10 * step, 10 * step + 10, step_num=step + 7)
        made.launch(10 * step + 1, (100 * step + 5, 100 * step + 65, SGEMM, "custom-call.3"))
        made.launch(10 * step + 5, *((100 * step + at, 100 * step + at + 20, "add", f"fusion.{at}") for at in (65, 85)))
        made.gpu.add("XLA Modules", "jit_step", 100 * step + 5, 100 * step + 105)
    return made


def test_a_step_ends_with_its_kernels_and_a_graphs_kernels_belong_to_their_module(tmp_path):
    analysis = analysed(training().save(tmp_path / "a.xplane.pb"))

    assert (analysis.metrics["step_ms"], analysis.metrics["compute_pct"]) == (0.1, 100)
    ops = analysis.tables["ops"].set_index("name")["kernels"] / analysis.metrics["steps"]
    assert ops.to_dict() == {"custom_call: jit_step/custom-call.3": 1, "XlaModule: jit_step": 2}
    shape = analysis.tables["kernels"][["blocks", "threads", "registers", "shared_bytes"]].iloc[0]
    assert list(shape) == [100, 256, 32, 3072]


def test_the_hosts_of_a_log_folder_are_ranks_and_jaxs_copy_is_passed_over(tmp_path):
    for host in ("n1", "n2"):
        file = training(host).save(tmp_path / f"plugins/profile/2026_01_01/{host}.xplane.pb")
        file.with_name(f"{host}.trace.json.gz").write_bytes(gzip.compress(b'{"traceEvents": []}'))

    for folder in (tmp_path, file.parent):
        assert [(trace.rank, trace.system["host"]) for trace in traces_of(folder)] == [(0, "n1"), (1, "n2")]

    training("n1").save(tmp_path / "plugins/profile/2026_01_02/n1.xplane.pb")
    with pytest.raises(ProfsweepError, match=r"several captures.*2026_01_02"):
        traces_of(tmp_path)


@pytest.mark.parametrize(("step_us", "step_ms"), [(100, 0.1), (5, None)])
def test_on_a_cpu_steps_count_only_if_they_wait_for_their_work(tmp_path, step_us, step_ms):
    made = XPlanes()
    for step in range(4):
        made.host.add("python", "train", step_us * step, step_us * (step + 1), step_num=step)
        made.host.add("XLA", "dot.1", 100 * step + 2, 100 * step + 98, hlo_op="dot.1", hlo_module="jit_f", run_id=step)
    analysis = analysed(made.save(tmp_path / "cpu.xplane.pb"))

    assert analysis.metrics["step_ms"] == step_ms
    assert ("jax_steps_left_out" in ids(analysis.warnings)) == (step_ms is None)
    assert analysis.tables["ops"][["name", "type", "calls"]].to_numpy().tolist() == [["dot: jit_f/dot.1", "matmul", 4]]


@pytest.mark.parametrize(
    ("share", "cause"), [(0, "is empty"), (0.001, "cut short"), (0.5, "cut short"), (0.999, "cut")]
)
def test_a_cut_or_empty_file_is_refused(shared, tmp_path, share, cause):
    whole = (shared / "traces/xprof/mi300-jax-conv.xplane.pb").read_bytes()
    (tmp_path / "cut.xplane.pb").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(ProfsweepError, match=rf"cut\.xplane\.pb.*{cause}"):
        traces_of(tmp_path)


def test_training_steps_are_told_from_a_commoner_series_which_is_a_pause(tmp_path):
    made, at = XPlanes(), 0
    for number, label in enumerate(["train_step"] * 3 + ["eval_step"] * 8 + ["train_step"] * 2):
        made.host.add("python", label, at, at := at + (50 if label == "train_step" else 10), step_num=number)
    analysis = analysed(made.save(tmp_path / "a.xplane.pb"))

    assert (analysis.metrics["steps"], analysis.metrics["step_ms_mean"]) == (5, 0.05)
    assert figures_of(analysis.warnings, "several_step_markers")["chosen"] == "train_step"


@pytest.mark.parametrize(("fetcher", "wait_pct"), [("python", 60), ("tf_Compute", 60), ("prefetching thread", 0)])
def test_a_fetch_is_a_wait_for_data_unless_another_thread_of_the_program_makes_it(tmp_path, fetcher, wait_pct):
    made = XPlanes()
    for at in range(0, 400, 100):
        made.host.add("python", "train", at, at + 100, step_num=at)
        made.host.add(fetcher.replace("tf_Compute", "python"), "EagerExecute", at + 1, at + 99)
        made.host.add(fetcher, "IteratorGetNextOp::DoCompute", at + 10, at + 70)
    assert analysed(made.save(tmp_path / "a.xplane.pb")).metrics["data_wait_pct"] == wait_pct


def test_the_probes_own_clock_is_no_work_and_gzip_changes_nothing(tmp_path):
    made = training()
    made.host.add("python", "tick", 32, 33, correlation_id=99)
    made.gpu.add("Stream #7(Compute)", "tick", 305, 306, correlation_id=99, hlo_module="jit_profsweep_clock")
    file = made.save(tmp_path / "a.xplane.pb")
    (tmp_path / "b.xplane.pb.gz").write_bytes(gzip.compress(file.read_bytes()))

    assert [(len(trace.work), len(trace.calls)) for trace in traces_of(tmp_path)] == [(12, 8)] * 2
