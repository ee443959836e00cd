import json

import pytest

from tests.rig.made_traces import SGEMM, analysed, nsys_export, thread_id
from tests.rig.notices import figures_of

MS = 1_000_000
LOSS = "sparse_categorical_crossentropy/SparseSoftmaxCrossEntropyWithLogits/SparseSoftmaxCrossEntropyWithLogits"


def export(path, steps, *others, **tables):
    """Each step is a list of operators, 2 ms each. An operator is its nested ranges, around the launch of a kernel."""
    ranges, calls, kernels = [{"start": 1, "end": None, "eventType": 75, "text": text} for text in others], [], []
    for number, nested in enumerate((nested for step in steps for nested in step), 1):
        start = 2 * number * MS
        ranges += [
            {"start": start + depth, "end": start + MS - depth, "eventType": 60, "text": text}
            for depth, text in enumerate(nested)
        ]
        calls.append({"start": start + 100, "end": start + 200, "nameId": 2, "correlationId": number})
        where = {"deviceId": 0, "streamId": 7, "globalPid": thread_id(1), "correlationId": number}
        kernels.append({"start": start + 300, "end": start + 300 + MS // 2, "demangledName": 1, **where})
    thread = {"globalTid": thread_id(1, 1)}
    rows = {"RUNTIME": [row | thread for row in calls], "NVTX_EVENTS": [row | thread for row in ranges]}
    return nsys_export(path / "nsys_profile.sqlite", [SGEMM, "cudaLaunchKernel"], KERNEL=kernels, **rows, **tables)


def plug_in(module, op, *args, stack="/Net::forward"):
    outer = {"traceMarker": ["train.py:3", "it's.py:9"], "funcStack": f"{stack}/{op}"}
    return [str(outer), str({"mod": module, "op": op, "args": list(args)})]


def tensor(*shape):
    return {"name": "", "type": "tensor", "shape": shape, "dtype": "float16"}


def types(analysis):
    return dict(analysis.tables["ops"][["name", "type"]].values)


def test_the_plug_ins_ranges_are_operators_with_shapes(tmp_path):
    scalar = {"name": "", "type": "float", "value": 0.5}
    step = [
        plug_in("torch.nn.functional", "conv2d", tensor(1, 3, 32, 32), tensor(6), scalar),
        plug_in("Tensor", "__matmul__", tensor(2, 2)),
        [*plug_in("torch.nn.functional", "linear"), "aten::addmm, seq = 7"],
    ]
    analysis = analysed(export(tmp_path, [step, step], '{"model_config": {"emit_nvtx": true}}'))
    ops = analysis.tables["ops"].set_index("name")
    assert ops[["type", "calls", "gpu_ms"]].T.to_dict("list") == {
        "torch.nn.functional::conv2d": ["convolution", 2, 1],
        "Tensor::matmul": ["matmul", 2, 1],
        "aten::addmm": ["matmul", 2, 1],
        "torch.nn.functional::linear": ["matmul", 2, 0],
    }
    shapes = analysis.tables["op_shapes"].set_index("op").loc["torch.nn.functional::conv2d"]
    assert (shapes["shapes"], shapes["dtypes"]) == ("[[1, 3, 32, 32], [6]]", '["float16", "float16"]')
    assert analysis.tables["ranges"].empty


def test_a_range_that_is_no_literal_or_is_cut_short_still_names_its_operator(tmp_path):
    texts = ["{'mod': 'torch', 'op': 'add', 'args': [{'value': tensor(nan)}]}", "{'mod': 'torch', 'op': 'mul', 'ar"]
    analysis = analysed(export(tmp_path, [[[text] for text in texts] + [["{'epoch': 3}"]]]))
    assert types(analysis) == {
        "torch::add": "elementwise",
        "torch::mul": "elementwise",
        "(no operator)": "(no operator)",
    }
    assert list(analysis.tables["ranges"]["name"]) == ["{'epoch': 3}"]


def test_an_op_name_is_known_as_dlprofs_reports_spell_it(tmp_path):
    step = [plug_in("torch", "relu", stack=f"/<module>/Net::forward{call}") for call in ("", "(2)")]
    metrics = analysed(export(tmp_path, [step] * 5), key_node="/module/Net::forward[2]/relu").metrics
    assert metrics["step_ms"] == 4


@pytest.mark.parametrize("key", ["/Net::forward/relu", "torch::relu", "DataLoader"])
def test_a_plug_ins_operator_can_be_the_key_node(tmp_path, key):
    step = [plug_in("torch.utils.data.dataloader", "DataLoader"), plug_in("torch", "relu"), plug_in("torch", "relu_")]
    metrics = analysed(export(tmp_path, [step] * 5), key_node=key).metrics
    assert (metrics["steps"], metrics["step_ms"]) == (4, 6)
    assert metrics["data_wait_pct"] == pytest.approx(100 * 0.5 / 6, abs=0.01)


TENSORFLOW = {
    "Conv2D: sequential/conv2d/Conv2D": "convolution",
    "BiasAdd: sequential/conv2d/BiasAdd": "elementwise",
    "Relu: sequential/conv2d/Relu": "elementwise",
    "_FusedMatMul: sequential/dense/BiasAdd": "matmul",
    "Transpose: sequential/conv2d/Conv2D-0-TransposeNHWCToNCHW-LayoutOptimizer": "data_movement",
    f"SparseSoftmaxCrossEntropyWithLogits: {LOSS}": "loss",
    f"Identity: {LOSS}/_12": "view",
    "HorovodAllreduce: DistributedAdam_Allreduce/cond/HorovodAllreduce_conv2d": "communication",
}


def test_tensorflows_operators_are_typed_by_their_type_and_keyed_by_their_node(tmp_path):
    path = export(tmp_path, [[[text] for text in TENSORFLOW]] * 6, "tensorflow-core")
    analysis = analysed(path, key_node=LOSS, iter_start=2, iter_stop=4)
    assert types(analysis) == TENSORFLOW
    assert [analysis.metrics[name] for name in ("steps", "step_ms", "kernels")] == [3, 16, 24]


def test_tensorflows_detailed_ranges_give_shapes(tmp_path):
    inputs = [{"name": "x", "shape": [64, 8]}, {"name": "w", "shape": [8, 2]}]
    text = json.dumps({"op": "MatMul", "name": "dense/MatMul", "args": inputs, "attrs": {"T": "float32"}})
    [row] = analysed(export(tmp_path, [[[text]]])).tables["op_shapes"][["op", "shapes", "dtypes"]].values.tolist()
    assert row == ["MatMul: dense/MatMul", "[[64, 8], [8, 2]]", '["float32", "float32"]']


def test_a_users_range_with_a_colon_is_no_operator(tmp_path):
    assert list(analysed(export(tmp_path, [[["Phase: train"]]])).tables["ranges"]["name"]) == ["Phase: train"]


def test_ranges_that_were_open_at_the_end_of_a_duration_are_dropped(tmp_path):
    uptime, thread = 5000_000 * MS, {"globalTid": thread_id(1, 1), "eventType": 59}
    spans = [(0, 10 * MS), (10 * MS, 20 * MS), (20 * MS, uptime + 25 * MS), (uptime, uptime)]
    ranges = [{"start": start, "end": end, "text": f"step {n}", **thread} for n, (start, end) in enumerate(spans)]
    session = {"duration": 25 * MS, "startTime": uptime, "stopTime": uptime + 25 * MS}
    analysis = analysed(nsys_export(tmp_path / "t.sqlite", NVTX_EVENTS=ranges, ANALYSIS_DETAILS=[session]))
    assert (analysis.metrics["steps"], analysis.metrics["window_ms"]) == (2, 20)
    assert figures_of(analysis.warnings, "unfinished_nvtx_ranges") == {"ranges": 2}
