import json

import pytest

from profsweep.trace.model import RangeKind
from tests.rig.made_traces import TorchTrace, analysed, traces_of
from tests.rig.notices import figures_of, ids, told


def test_microseconds_since_1970_keep_their_nanoseconds(tmp_path):
    text = TorchTrace().kernel(0, 1.5).kernel(2, 3).text()
    text = text.replace("1000000000,", "1712195495505583.123,").replace("1000000002,", "1712195495505585.5,")
    (tmp_path / "t.json").write_text(text)
    (trace,) = traces_of(tmp_path / "t.json")
    assert (trace.work.start_ns[0], trace.work.end_ns[0]) == (1712195495505583123, 1712195495505584623)


def test_the_forms_of_2021_are_read(tmp_path):
    made = TorchTrace().add("Kernel", "k", 5, 9, tid="stream 13", pid=2, correlation=4)
    made.add("Operator", "aten::mm", 0, 4, tid="77").add("Operator", "my own block", 0, 9, tid="77")
    made.add("Operator", "ProfilerStep#1", 0, 9, tid="77").add("Runtime", "cudaLaunchKernel", 1, 2, 77, correlation=4)
    (trace,) = traces_of(made.save(tmp_path / "t.json"))
    assert (trace.work.device[0], trace.work.stream[0]) == (2, 13)
    assert list(trace.ranges.kind) == [RangeKind.OPERATOR, RangeKind.USER, RangeKind.USER]
    assert list(analysed(tmp_path / "t.json").tables["op_kernels"]["op"]) == ["aten::mm"]


@pytest.mark.parametrize(
    "times", [{"ts": 0, "dur": 1e9}, {"dur": -5}, {"ts": None}, {"dur": "soon"}, {"ts": 1e300}, {"dur": 1e12}]
)
def test_an_impossible_time_drops_its_event_only(tmp_path, times):
    made = TorchTrace().kernel(0, 10).kernel(20, 30).kernel(40, 50)
    made.events[1] |= times
    analysis = analysed(made.save(tmp_path / "t.json"))
    assert (analysis.metrics["kernels"], analysis.metrics["window_ms"]) == (2, 0.05)
    assert figures_of(analysis.warnings, "lost_timestamps") == {"events": 1}


def test_gpu_events_that_come_twice_are_pointed_out(tmp_path):
    made = TorchTrace().kernel(0, 10).kernel(20, 30).kernel(20, 30, stream=8).kernel(40, 41)
    assert analysed(made.save(tmp_path / "once.json")).warnings == []
    made.events *= 2
    assert told(analysed(made.save(tmp_path / "twice.json")).warnings) == [("repeated_gpu_events", {"events": 3})]


@pytest.mark.parametrize("bare", [False, True])
def test_a_second_trace_in_the_file_is_pointed_out(tmp_path, bare):
    made = TorchTrace().kernel(0, 10).kernel(20, 30)
    (tmp_path / "t.json").write_text(2 * (json.dumps(made.events) if bare else made.text()))
    analysis = analysed(tmp_path / "t.json")
    assert analysis.metrics["kernels"] == 2
    assert "second_trace_in_file" in ids(analysis.warnings)


def test_a_clock_that_starts_at_zero_loses_nothing(tmp_path):
    made = TorchTrace().kernel(0, 10).kernel(20, 30)
    made.events[0]["ts"], made.events[1]["ts"] = 0, 20
    analysis = analysed(made.save(tmp_path / "t.json"))
    assert (analysis.metrics["kernels"], analysis.warnings) == (2, [])


def test_merged_processes_keep_their_own_kernels_though_ids_repeat(tmp_path):
    first = TorchTrace(pid=1).op("aten::mm", 0, 10).kernel(20, 30, "a", launch=2, device=0)
    second = TorchTrace(pid=2).op("aten::add", 50, 60).kernel(70, 90, "b", launch=52, device=1)
    first.events += second.events
    tables = analysed(first.save(tmp_path / "t.json")).tables
    assert tables["devices"][["rank", "device", "kernel_ms"]].values.tolist() == [[0, 0, 0.01], [1, 1, 0.02]]
    assert dict(tables["op_kernels"][["kernel", "op"]].values) == {"a": "aten::mm", "b": "aten::add"}


def test_a_real_capture_on_a_cpu_gives_the_self_times_that_pytorch_reports(tmp_path):
    torch = pytest.importorskip("torch")
    model = torch.nn.Sequential(torch.nn.Linear(64, 128), torch.nn.ReLU(), torch.nn.Linear(128, 8))
    batches = torch.utils.data.DataLoader(torch.randn(160, 64), batch_size=32)
    with torch.profiler.profile(record_shapes=True, activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        for number, batch in enumerate(batches):
            with torch.profiler.record_function(f"step {number}"):
                model(batch).sum().backward()
    profile.export_chrome_trace(str(tmp_path / "t.json"))

    analysis = analysed(tmp_path / "t.json", iter_start=0)
    ops, theirs = analysis.tables["ops"].set_index("name"), {row.key: row for row in profile.key_averages()}
    for name in ("aten::addmm", "aten::mm", "aten::relu"):
        assert ops.loc[name, "calls"] == theirs[name].count
        assert 1000 * ops.loc[name, "self_host_ms"] == pytest.approx(theirs[name].self_cpu_time_total, rel=0.01)
    assert ops["gpu_ms"].isna().all()
    assert "[[128], [32, 64], [64, 128], [], []]" in set(analysis.tables["op_shapes"]["shapes"])
    assert (analysis.metrics["steps"], analysis.metrics["kernels"], analysis.metrics["idle_pct"]) == (5, None, None)
    assert 0 < analysis.metrics["data_wait_pct"] < 100
