import pytest

from profsweep.analysis.rank.model import operator_type
from profsweep.analysis.tables import timeline
from tests.rig.made_traces import ALL_REDUCE, TorchTrace, analysed


def rows(table, *columns):
    return table[list(columns)].values.tolist()


def test_kernels_are_tied_through_every_kind_of_launch_and_across_the_autograd_thread(tmp_path):
    trace = TorchTrace().steps(0, 100, 200).range("backward", 40, 90)
    trace.op("aten::linear", 1, 20).op("aten::addmm", 2, 9).kernel(10, 18, "driver", launch=3, call="cuLaunchKernelEx")
    trace.op("aten::relu", 21, 29).kernel(30, 37, "hip", launch=22, call="hipExtModuleLaunchKernel")
    trace.op("aten::mm", 50, 60, tid=2).op("aten::other_thread", 50, 60).kernel(95, 101, "grad", launch=52, tid=2)
    trace.op("Replay", 110, 120).kernel(121, 126, "node", launch=111, call="cudaGraphLaunch", correlation=50)
    trace.kernel(126, 130, "node", correlation=50).kernel(140, 143, "bare", launch=130).kernel(150, 152, "orphan")
    tables = analysed(trace.save(tmp_path / "t.json"), iter_start=0).tables
    assert rows(tables["step_kernels"], "step", "op", "kernel", "calls") == [
        [0, "aten::addmm", "driver", 1],
        [0, "aten::relu", "hip", 1],
        [0, "aten::mm", "grad", 1],
        [1, "Replay", "node", 2],
        [1, "(no operator)", "bare", 1],
        [1, "(no launch record)", "orphan", 1],
    ]
    assert ["backward", 1, 0.006] in rows(tables["ranges"], "name", "kernels", "gpu_ms")
    assert ["aten::linear", 0.019, 0.012, 0] in rows(tables["ops"], "name", "host_ms", "self_host_ms", "gpu_ms")


def test_transfers_give_kind_host_memory_bandwidth_and_exposed_time(tmp_path):
    trace = TorchTrace().kernel(0, 100)
    trace.kernel(80, 180, "Memcpy HtoD (Pageable -> Device)", bytes=1_000_000)
    trace.kernel(170, 220, "Memcpy DtoH (Device -> Pinned)", bytes=1_000_000).kernel(300, 310, "Memset (Device)")
    table = analysed(trace.save(tmp_path / "t.json")).tables["transfers"]
    assert rows(table[:2], "kind", "host_memory", "bytes", "gb_per_s", "exposed_ms") == [
        ["HtoD", "pageable", 1_000_000, 10, 0.08],
        ["DtoH", "pinned", 1_000_000, 20, 0.04],
    ]
    assert table.loc[2, "kind"] == "memset"
    assert table.loc[2, ["bytes", "gb_per_s"]].isna().all()


def test_the_timeline_is_the_median_step_with_every_event_accounted_for(tmp_path):
    trace = TorchTrace().steps(0, 1000, 61_000, 200_000).kernel(5, 6, launch=1).kernel(61_005, 61_006, launch=61_001)
    for start in range(1000, 41_000, 4):
        trace.kernel(start, start + 1, "tiny")
    trace.kernel(45_000, 55_000, "long", launch=2000)
    table = analysed(trace.save(tmp_path / "t.json")).tables["timeline"]
    on_gpu = table[table["lane"] == "GPU 0 stream 7"]
    assert set(table["step"]) == {1}
    assert len(table) <= timeline.MAX_ROWS < on_gpu["events"].sum() == 10_001
    assert rows(on_gpu[-1:], "name", "start_ms", "duration_ms", "events") == [["long", 44, 10, 1]]


def test_the_timeline_names_each_events_thread_and_each_kernels_operator(tmp_path):
    trace = TorchTrace().range("ahead", 0, 50, tid=3).op("aten::mm", 1, 9).kernel(10, 20, "a", launch=2)
    trace.kernel(30, 40, "b", launch=22, tid=2)
    table = analysed(trace.save(tmp_path / "t.json"), window="gpu").tables["timeline"].fillna({"thread": 0})
    assert rows(table, "kind", "name", "thread", "op") == [
        ["range", "ahead", 3, ""],
        ["call", "cudaLaunchKernel", 2, ""],
        ["kernel", "a", 0, "aten::mm"],
        ["kernel", "b", 0, "(no operator)"],
    ]


def test_the_timeline_has_the_first_ranks_and_the_straggler(tmp_path):
    for rank in range(11):
        trace = TorchTrace(distributedInfo={"rank": rank}).steps(0, 100, 200, 300)
        for start in (0, 100, 200):
            trace.kernel(start + (80 if rank == 9 else 10), start + 90, ALL_REDUCE, launch=start + 1)
        trace.save(tmp_path / f"{rank}.json")
    assert list(analysed(tmp_path).tables["timeline"]["rank"].unique()) == [*range(timeline.FIRST_RANKS), 9]


def test_what_a_line_launched_adds_up_to_its_gpu_time_and_to_each_kernels(shared):
    tables = analysed(shared / "traces/kineto/mi300-resnet-ddp.pt.trace.json.gz").tables
    launched, lines = tables["line_kernels"], tables["lines"].query("gpu_ms > 0")
    by_line = launched.groupby(["file", "function"])["gpu_ms"].sum()
    assert dict(by_line) == pytest.approx(dict(lines.groupby(["file", "function"])["gpu_ms"].sum()), abs=1e-3)
    assert list(launched.groupby("kernel_id")["gpu_ms"].sum()) == pytest.approx(list(tables["kernels"]["total_ms"]))


def test_an_operator_encloses_the_work_of_those_within_it_once_and_a_product_by_its_shapes(tmp_path):
    inputs = {"Input Dims": [[8, 4], [4, 2]], "Input type": ["float", "float"]}
    trace = TorchTrace().op("aten::linear", 0, 90).op("aten::mm", 10, 80, **inputs).op("aten::mm", 40, 70, **inputs)
    trace.op("aten::copy_", 15, 30).kernel(20, 23, "cast", launch=16).kernel(50, 60, "gemm", launch=45)
    table = analysed(trace.kernel(100, 110, "bare", launch=95).save(tmp_path / "t.json")).tables["enclosed_kernels"]
    assert sorted(rows(table.assign(shaped=table["shapes"] != ""), "op", "kernel", "shaped", "calls", "gpu_ms")) == [
        ["aten::copy_", "cast", False, 1, 0.003],
        ["aten::linear", "cast", False, 1, 0.003],
        ["aten::linear", "gemm", False, 1, 0.01],
        ["aten::mm", "cast", False, 1, 0.003],
        ["aten::mm", "gemm", True, 1, 0.01],
    ]


@pytest.mark.parametrize("name", ["mi300-resnet-ddp", "h100-qwen"])
def test_each_row_of_a_real_roofline_has_the_time_of_the_kernels_that_it_encloses(shared, name):
    tables = analysed(shared / f"traces/kineto/{name}.pt.trace.json.gz").tables
    roofline, enclosed = (
        tables[one].groupby(["op", "shapes"])["gpu_ms"].sum() for one in ("roofline", "enclosed_kernels")
    )
    assert len(roofline) > 3 and list(enclosed[roofline.index]) == pytest.approx(list(roofline), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("aten::convolution_backward", "convolution"),
        ("aten::cudnn_batch_norm_backward", "normalisation"),
        ("aten::_scaled_dot_product_flash_attention_backward", "attention"),
        ("aten::linear_backward", "matmul"),
        ("aten::threshold_backward", "elementwise"),
        ("ConvolutionBackward0", "autograd"),
        ("autograd::engine::evaluate_function: MmBackward0", "autograd"),
        ("ReduceScatterBase_Req", "communication"),
        ("aten::scatter_reduce", "indexing"),
    ],
)
def test_an_operator_is_typed_by_its_work_and_only_a_graph_node_as_autograd(name, expected):
    assert operator_type(name) == expected


def test_nested_operators_of_one_type_count_their_host_time_once(tmp_path):
    trace = TorchTrace().op("aten::conv2d", 0, 100).op("aten::convolution", 5, 95)
    types = analysed(trace.save(tmp_path / "t.json")).tables["op_types"]
    assert types.filter(like="host_ms").values.tolist() == [[pytest.approx(0.1)]]
