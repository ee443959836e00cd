"""Lines and modules from the stacks in a trace."""

import pytest

from profsweep.analysis.findings import find
from profsweep.analysis.options import Options
from profsweep.analysis.run import analyse
from profsweep.trace.readers.probe import ProbeRecord, Sample, add_samples, as_trace
from tests.rig.made_traces import TorchTrace, analysed, traces_of

WITH_STACKS = {
    "h100-bert-small": "moca/",
    "h100-qwen": "moca/",
    "mi300-resnet-ddp": "train_ddp.py",
    "v100-resnet50-workers0-2021": "resnet50_profiler_api.py",
}


def real(shared, name, **options):
    return analysed(next(shared.glob(f"traces/*/{name}.pt.trace.json.gz")), **options)


@pytest.mark.parametrize("window", [None, "gpu"])
@pytest.mark.parametrize(("name", "own"), WITH_STACKS.items())
def test_in_real_traces_the_lines_gpu_time_and_the_remainder_add_up(shared, name, own, window):
    analysis = real(shared, name, window=window)

    lines, metrics = analysis.tables["lines"], analysis.metrics
    assert lines["gpu_ms"].sum() == pytest.approx(metrics["kernel_ms"] + metrics["copy_ms"])
    assert lines.dropna(subset="line")["file"].str.startswith(own).all()
    assert lines.dropna(subset="line")["gpu_ms"].sum() > 0.3 * lines["gpu_ms"].sum()


def test_a_real_trace_gives_its_modules_with_both_passes(shared):
    analysis = real(shared, "mi300-resnet-ddp")

    modules = analysis.tables["modules"]
    assert list(modules["class"][:3]) == ["DistributedDataParallel", "ResNet", "Conv2d"]
    convolutions = analysis.tables["roofline"].query("op == 'aten::convolution_backward'")["gpu_ms"].sum()
    backward = modules.query("`class` == 'Conv2d'")["gpu_backward_ms"].sum() * analysis.metrics["steps"]
    assert convolutions <= backward < 1.5 * convolutions


@pytest.fixture
def step(tmp_path):
    """100 ms: 40 of preparation, a kernel of 50 that `train` launches and `log` waits for, and 10 more in `log`."""
    made = TorchTrace().steps(0, 100_000).range("profsweep:synced", -2, -1)
    for name, start, end in [
        ("train.py(1): <module>", -10, 100_010),
        ("train.py(3): prepare", 0, 40_000),
        ("numpy/core/fromnumeric.py(9): sum", 10, 39_000),
        ("train.py(6): train", 40_000, 40_010),
        ("nn.Module: Model_0", 40_001, 40_009),
        ("train.py(9): log", 40_010, 100_000),
    ]:
        made.add("python_function", name, start, end)
    made.kernel(40_010, 90_010, launch=40_002).call("cudaStreamSynchronize", 40_010, 90_010)
    return made.save(tmp_path / "step.json")


def test_a_line_that_waits_for_the_gpu_is_not_charged_for_its_work(step):
    analysis = analysed(step)

    table = analysis.tables["lines"][["function", "host_ms", "gpu_ms", "gpu_idle_ms", "gpu_wait_ms"]].round(1)
    assert table.to_numpy().tolist() == [["train", 0, 50, 0, 0], ["prepare", 40, 0, 40, 0], ["log", 10, 0, 10, 50]]
    lines = dict(analysis.tables["findings"][["id", "lines"]].to_numpy())
    assert lines["host_code"] == "train.py:3 in prepare"
    assert lines["tensor_cores"] == "train.py:6 in train"
    assert lines["host_synchronisation"] == "train.py:9 in log"


def sampled(behind):
    stacks = ["./train.py(4): prepare", "./train.py(10): log"]
    samples = [
        Sample(1, n * 10**7 + 10**6, n * 10**7 + 2 * 10**6, 10**7, "", int(n >= 4), behind(n)) for n in range(10)
    ]
    return ProbeRecord(1, 0, steps=[(1, 0, 10**8)], samples=samples, stacks=stacks)


def test_samples_are_held_against_the_traces_gpu_and_take_the_place_of_its_functions(step):
    trace = add_samples(traces_of(step)[0], sampled(lambda n: None))

    table = analyse([trace], Options()).tables["lines"].set_index("line")

    assert table.loc[[4, 10], ["host_ms", "gpu_idle_ms", "gpu_wait_ms"]].to_numpy().tolist() == [
        [40, 40, 0],
        [10, 10, 50],
    ]


def test_without_a_trace_the_time_in_which_the_device_is_behind_is_waiting():
    record = sampled(lambda n: float(4 <= n < 9))

    table = analyse([add_samples(as_trace(record), record)], Options()).tables["lines"]

    assert table[["function", "host_pct", "gpu_wait_ms"]].to_numpy().tolist() == [["prepare", 40, 0], ["log", 10, 50]]


def test_samples_that_all_miss_the_phases_do_not_claim_the_phases_time():
    record = sampled(lambda n: None)
    record.phases = [("forward", 93 * 10**6, 10**8)]

    findings = find(analyse([add_samples(as_trace(record), record)], Options())).set_index("id")

    assert findings.loc["host_code", "saving_pct"] == pytest.approx(93 * 0.6)


def test_what_the_autograd_thread_computes_again_goes_to_the_checkpointed_module(tmp_path):
    node = "autograd::engine::evaluate_function: "
    made = (
        TorchTrace().add("python_function", "nn.Module: Stem_0", 0, 10).op("aten::mm", 1, 9, **{"Sequence number": 0})
    )
    made.add("python_function", "nn.Module: Body_0", 10, 20).op("CheckpointFunction", 11, 19, **{"Sequence number": 1})
    made.op(f"{node}CheckpointFunctionBackward", 30, 90, 2, **{"Sequence number": 1})
    made.op(f"{node}MmBackward0", 50, 80, 2, **{"Sequence number": 0}).kernel(60, 1060, launch=55, tid=2)

    table = analysed(made.kernel(5, 6, launch=2).save(tmp_path / "a.json")).tables["modules"]

    assert table[["class", "gpu_backward_ms"]].to_numpy().tolist() == [["Stem", 0], ["Body", 1]]
