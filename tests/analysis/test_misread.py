"""Sound traces that are easily misread. Made ones have steps of 10 ms."""

import json

import pytest

from profsweep.postprocess.run_tables import analyse_into
from profsweep.results.record import RunRecord
from profsweep.trace import store
from profsweep.trace.model import Trace
from tests.rig.made_traces import A100, LOADER, TorchTrace, analysed, nsys_export, thread_id
from tests.rig.notices import ids

ADAM = "Optimizer.step#Adam.step"
BACKWARD = "autograd::engine::evaluate_function: MmBackward0"
STEP = 10_000


def training(start=0, length=4000, first=0, device=0, pid=100, **header):
    trace = TorchTrace(pid, **header).steps(*range(start, start + 5 * STEP, STEP), first=first)
    for at in range(start, start + 4 * STEP, STEP):
        trace.op("aten::mm", at + 50, at + 90).kernel(at + 500, at + 500 + length, launch=at + 60, device=device)
    return trace


def check(analysis, warning=None, figures=None, **expected):
    """`warning` is the id of the only one, and `figures` are some of its figures."""
    assert {key: analysis.metrics[key] for key in expected} == expected
    assert ids(analysis.warnings) == ([warning] if warning else [])
    if figures:
        assert {name: analysis.warnings[0].figures[name] for name in figures} == figures


@pytest.mark.parametrize(
    ("name", "warning", "figures", "expected"),
    [
        ("overlong-kernel.json", "gpu_events_shortened", {"longest_ms": 3000}, {"steps": 4, "kernel_ms": 20}),
        ("optimizer-subgroups.json", "calls_taken_for_iterations", {"calls": 12}, {"steps": 3}),
        ("repeat-windows", "later_window_left_out", {}, {"ranks": 1, "gpus": 1}),
        ("merged-ranks.json", "correlation_ids_collide", {"processes": 2}, {"gpus": 2, "kernel_ms": 32}),
        ("overwritten.json", "overwritten_trace", {}, {"steps": 5}),
        ("triton-grid-text.json", None, {}, {"kernels": 8}),
        ("device-id-mismatch.json", "device_not_listed", {"device": 2}, {"gpu_name": "NVIDIA A100-SXM4-80GB"}),
    ],
)
def test_the_samples_are_read_rightly(shared, name, warning, figures, expected):
    check(analysed(shared / "odd-traces/misread" / name), warning, figures, step_ms=10, **expected)


@pytest.mark.parametrize(
    ("category", "places", "length", "warning"),
    [
        ("kernel", [0], 25_000, "gpu_events_shortened"),
        ("kernel", [1, 2], 3e6, "gpu_events_shortened"),
        ("kernel", [3], 3e6, "last_event_shortened"),
        ("user_annotation", [1], 3e6, "step_markers_shortened"),
        ("cuda_runtime", [2], 3e6, "last_event_shortened"),
    ],
)
def test_an_impossible_duration_is_shortened(tmp_path, category, places, length, warning):
    trace = training()
    for place in places:
        [event for event in trace.events if event["cat"] == category][place]["dur"] = length
    check(analysed(trace.save(tmp_path / "t.json")), warning, steps=4, step_ms_max=10, kernel_ms=16)


@pytest.mark.parametrize(
    "add",
    [
        lambda trace: trace.kernel(100, 30_100, "long", stream=8),
        lambda trace: trace.kernel(400, 8400, "branch", correlation=1).kernel(10_400, 32_400, "long", stream=8),
        lambda trace: [trace.kernel(at, at + 10_000, "side by side") for at in (100, 10_200, 20_300)],
    ],
)
def test_work_that_can_overlap_keeps_its_duration(tmp_path, add):
    add(trace := training())
    check(analysed(trace.save(tmp_path / "t.json"), window="gpu"), kernel_ms=46)


def test_a_long_last_kernel_that_the_host_waits_for_is_true(tmp_path):
    trace = training().kernel(41_000, 3_041_000, launch=40_500).call("cudaDeviceSynchronize", 40_600, 3_041_010)
    check(analysed(trace.save(tmp_path / "t.json"), window="gpu"), kernel_ms=3016)


def slices(trace, at):
    trace.op("aten::mm", at, at + 10).op(BACKWARD, at + 20, at + 30)
    for call in range(at + 1000, at + 9000, 2500):
        trace.op("aten::copy_", call - 50, call - 40).range(ADAM, call, call + 100).op("aten::mm", call + 5, call + 9)


def in_backward(trace, at):
    trace.op("aten::mm", at, at + 10)
    for call in range(at + 1000, at + 9000, 3000):
        trace.op(BACKWARD, call, call + 2000).op("aten::mm", call + 5, call + 9).range(ADAM, call + 99, call + 200)


def gan(trace, at):
    trace.range(LOADER, at, at + 5).op("aten::mm", at + 10, at + 20).op("aten::mm", at + 30, at + 40)
    trace.range(ADAM, at + 3000, at + 3100).op("aten::mm", at + 4000, at + 4010).range(ADAM, at + 9000, at + 9100)


def only_kernels(trace, at):
    trace.kernel(at + 10, at + 20, launch=at).range(ADAM, at + 900, at + 950).range(ADAM, at + 990, at + 999)


@pytest.mark.parametrize(("iteration", "cut"), [(slices, 1), (in_backward, 0), (gan, 0), (gan, 1), (only_kernels, 0)])
def test_several_optimizer_calls_make_one_step(tmp_path, iteration, cut):
    trace = TorchTrace()
    for at in range(0, 5 * STEP, STEP):
        iteration(trace, at)
    if cut:
        trace.events.remove([event for event in trace.events if event["name"] == ADAM][-1])
    analysis = analysed(trace.save(tmp_path / "t.json"))
    check(analysis, "calls_taken_for_iterations", {"iterations": 5 - cut}, steps=4 - cut, step_ms_mean=10)


def test_the_calls_of_a_single_iteration_give_no_step(tmp_path):
    slices(trace := TorchTrace(), 0)
    check(analysed(trace.save(tmp_path / "t.json")), "calls_taken_for_iterations", {"iterations": 1}, steps=None)
    assert analysed(tmp_path / "t.json", key_node=ADAM).metrics["step_ms"] == 2.5


@pytest.mark.parametrize("passes", [[1] * 4 + [0] * 8, [1, 2] * 6])
def test_steps_stay_apart_where_records_end_or_each_loads_a_batch(tmp_path, passes):
    trace = TorchTrace()
    for at, number in zip(range(0, 12 * STEP, STEP), passes, strict=True):
        trace.range(LOADER, at, at + 5).range(ADAM, at + 9000, at + 9100).op("aten::add", at + 6, at + 7)
        for start in range(at + 10, at + 10 + number):
            trace.op("aten::mm", start, start + 1)
    check(analysed(trace.save(tmp_path / "t.json")), steps=11, step_ms_max=10)


def test_a_real_trace_of_an_optimizer_stepped_in_slices_has_a_step_for_each_iteration(tmp_path):
    torch = pytest.importorskip("torch")
    model = torch.nn.Sequential(*(torch.nn.Linear(4, 4, bias=False) for _ in range(3)))
    optimizer = torch.optim.SGD(model.parameters())
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        for _ in range(5):
            model(torch.ones(4)).sum().backward()
            for weight in model.parameters():
                optimizer.param_groups[0]["params"] = [weight]
                optimizer.step()
    profile.export_chrome_trace(str(tmp_path / "t.json"))
    assert analysed(tmp_path / "t.json").metrics["steps"] == 4


def test_each_rank_counts_once_however_many_windows_it_wrote(tmp_path):
    for rank in range(2):
        for window in range(3):
            training(window * 10**6, distributedInfo={"rank": rank}).save(tmp_path / f"{window}-{rank}.json")
    analysis = analysed(tmp_path)
    assert (analysis.metrics["ranks"], analysis.metrics["step_ms"], len(analysis.warnings)) == (2, 10, 4)


def test_workers_that_only_share_a_pid_are_ranks(tmp_path):
    for node in range(2):
        training(node * 10**6).save(tmp_path / f"node{node}_100.1700000000000.pt.trace.json")
    check(analysed(tmp_path), ranks=2)


def test_capture_ranges_that_nsys_repeats_are_one_rank(tmp_path):
    kernel = {"start": 10, "end": 20, "deviceId": 0, "streamId": 7, "globalPid": thread_id(5), "demangledName": 1}
    for window in (1, 2):
        host = [{"name": "Hostname", "value": "node"}]
        nsys_export(tmp_path / f"report.{window}.sqlite", ["k"], KERNEL=[kernel], TARGET_INFO_SYSTEM_ENV=host)
    check(analysed(tmp_path), "later_window_left_out", ranks=1)


def test_the_time_between_windows_in_one_file_is_in_no_step(tmp_path):
    trace, later = training(), training(10**6, first=12)
    for event in later.events:
        event["args"] = {key: value + 9 * (key == "correlation") for key, value in event["args"].items()}
    trace.events += later.events
    check(
        analysed(trace.save(tmp_path / "t.json")),
        "step_numbers_jump",
        {"jumps": 1},
        steps=8,
        step_ms_max=10,
        idle_pct=60,
    )


@pytest.mark.parametrize(
    ("devices", "offsets", "by_time"),
    [
        ([2, 0, 1], [40, 0, 20], False),
        ([0, 1, 0, 1], [30, 0, 10, 20], False),
        ([0, 1, 2], [0, 20, 40], True),
        ([0, 0], [0, 20], True),
        ([1, 0], [0, 3000], True),
    ],
)
def test_merged_ranks_and_nodes_keep_their_own_kernels(tmp_path, devices, offsets, by_time):
    merged = TorchTrace()
    for rank, (device, offset) in enumerate(zip(devices, offsets, strict=True)):
        merged.events += training(offset, 1000 * (rank + 1), device=device, pid=100 + rank).events
    merged.events.sort(key=lambda event: by_time and event["ts"])
    table = analysed(merged.save(tmp_path / "t.json")).tables["devices"]
    assert table[["device", "kernel_ms"]].values.tolist() == [[own, 4 * n] for n, own in enumerate(devices, 1)]


def test_merged_processes_that_share_a_pid_are_pointed_out(tmp_path):
    trace = training()
    trace.events += training(20, device=1).events
    assert "processes_share_pid" in ids(analysed(trace.save(tmp_path / "t.json")).warnings)


@pytest.mark.parametrize(("gpu", "header"), [(False, {}), (True, {"distributedInfo": {"rank": 0}})])
def test_a_helper_beside_the_ranks_is_left_out(tmp_path, gpu, header):
    TorchTrace(7, **header).range(LOADER, 0, 900).op("aten::stack", 5, 9).save(tmp_path / "a.json")
    for rank in range(2):
        trace = training(pid=rank, distributedInfo={"rank": rank})
        trace.events = [event for event in trace.events if gpu or event["cat"] == "user_annotation"]
        trace.save(tmp_path / f"worker{rank}.json")
    analysis = analysed(tmp_path)
    check(analysis, "helper_process_left_out", {"file": "a.json", "process": "7"}, ranks=2, step_ms=10)
    assert list(analysis.tables["ranks"]["source"]) == ["worker0.json", "worker1.json"]


def test_a_rank_without_gpu_work_is_no_helper(tmp_path):
    training(distributedInfo={"rank": 0}).save(tmp_path / "a.json")
    TorchTrace(7, distributedInfo={"rank": 1}).op("aten::stack", 5, 9).save(tmp_path / "b.json")
    check(analysed(tmp_path), ranks=2)


def test_a_window_once_stored_as_a_rank_goes_and_its_warning_outlives_the_raw_files(tmp_path):
    raw = [training(window * 10**6).save(tmp_path / f"raw/{window}.json") for window in range(2)]
    for rank in range(2):
        store.save(Trace("torch", rank=rank), tmp_path / f"trace-rank{rank}.h5")
    for gone in ([], [], raw):
        for file in gone:
            file.unlink()
        analysis = analyse_into(tmp_path, RunRecord("r", "p", "torch", "ok"), {})
        check(analysis, "later_window_left_out", {"file": "1.json", "first": "0.json"}, ranks=1, steps=4)


@pytest.mark.parametrize("bare", [False, True])
def test_what_remains_of_an_overwritten_trace_gives_neither_events_nor_a_rank(tmp_path, bare):
    text = json.dumps(training().events) if bare else training().text()
    (tmp_path / "t.json").write_text(text + 'ur": 5}], "distributedInfo": {"rank": 3}}')
    analysis = analysed(tmp_path / "t.json")
    check(analysis, "overwritten_trace", kernels=4)
    assert list(analysis.tables["ranks"]["rank"]) == [0]


@pytest.mark.parametrize("args", [{"grid": "grid(8,)"}, {"grid": [8]}, {"device": "cuda:0"}])
def test_an_operator_may_have_any_arguments(tmp_path, args):
    analysis = analysed(training().op("triton_poi_0", 5, 9, **args).save(tmp_path / "t.json"))
    check(analysis, kernels=4)
    assert "triton_poi_0" in set(analysis.tables["ops"]["name"])


def test_an_unlisted_gpu_stays_nameless_among_different_models(tmp_path):
    trace = training(device=2, deviceProperties=[A100 | {"id": 0}, {"id": 1, "name": "T4"}])
    check(analysed(trace.save(tmp_path / "t.json")), gpu_name=None)
