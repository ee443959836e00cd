"""Each instant is in at most one phase, and every table gives a phase the same time."""

import pytest

import profsweep
from profsweep.analysis.study import breakdown
from profsweep.postprocess.load_results import load_run
from tests.rig.made_traces import LOADER, TorchTrace, analysed

NODE = "autograd::engine::evaluate_function: MmBackward0"


@pytest.fixture
def tables_of(tmp_path):
    return lambda trace: analysed(trace.save(tmp_path / "t.json"), iter_start=0).tables


def phases(tables):
    """Calls, and microseconds on the host and on the GPU."""
    rows = tables["phases"].fillna(0).itertuples()
    return {row.phase: (row.calls, round(1000 * row.host_ms), round(1000 * row.gpu_ms)) for row in rows}


def test_an_optimizer_within_the_backward_range_counts_only_as_the_optimizer(tables_of):
    trace = TorchTrace().steps(0, 100).range("backward", 10, 90).range("Optimizer.step#SGD.step", 60, 80)
    tables = tables_of(trace.kernel(20, 50, launch=15).kernel(65, 72, launch=61).kernel(88, 90, launch=85))

    assert phases(tables) == {"backward": (1, 60, 32), "optimizer": (1, 20, 7)}
    assert tables["steps"][["backward_ms", "optimizer_ms"]].values.tolist() == [[0.06, 0.02]]
    assert tables["timeline"].query("kind == 'phase'").groupby("name")["duration_ms"].sum().to_dict() == pytest.approx(
        {"backward": 0.06, "optimizer": 0.02}
    )


@pytest.mark.parametrize(
    ("forward", "backward", "expected"),
    [
        ((10, 90), (30, 50), (60, 20)),
        ((30, 50), (10, 90), (20, 60)),
        ((10, 30), (10, 90), (20, 60)),
        ((10, 50), (40, 90), (30, 50)),
        ((10, 90), (10, 90), (80, 0)),
    ],
)
def test_of_two_phases_the_inner_or_the_later_has_the_instant(tables_of, forward, backward, expected):
    found = phases(tables_of(TorchTrace().steps(0, 100).range("forward", *forward).range("backward", *backward)))
    assert (found["forward"][1], found["backward"][1]) == expected


def test_a_validation_keeps_the_loading_within_it(tables_of):
    trace = TorchTrace().steps(0, 100).range(LOADER, 0, 5).range("profsweep:validation", 40, 90).range(LOADER, 45, 60)
    assert phases(tables_of(trace)) == {"data": (1, 5, 0), "validation": (1, 50, 0)}


@pytest.mark.parametrize("thread", [1, 2])
def test_a_backward_pass_lasts_from_its_first_operator_to_its_last_and_never_takes_in_a_forward(tables_of, thread):
    trace = TorchTrace().steps(0, 200)
    for start in (0, 100):
        trace.op("aten::mm", start + 1, start + 9).kernel(start + 5, start + 15, launch=start + 2)
        trace.op(NODE, start + 20, start + 30, thread).op(NODE, start + 50, start + 60, thread)
        trace.kernel(start + 42, start + 45, launch=start + 40, tid=thread)
    tables = tables_of(trace)

    assert phases(tables) == {"backward": (2, 80, 6)}
    assert list(tables["timeline"].query("kind == 'phase'")["duration_ms"]) == [0.04, 0.04]


def test_the_time_between_two_of_the_programs_own_ranges_is_in_neither(tables_of):
    trace = TorchTrace().steps(0, 100).range("backward", 10, 20).range("backward", 50, 60)
    assert phases(tables_of(trace)) == {"backward": (2, 20, 0)}


def test_the_phases_of_a_real_trace_whose_backward_range_encloses_its_optimizer(shared):
    table = analysed(shared / "traces/nsys/a100-mnist-amp-gpumetrics.sqlite").tables["phases"].set_index("phase")
    assert table["gpu_ms"].round(2).to_dict() == {"data": 0, "forward": 86.3, "backward": 158.5, "optimizer": 24.9}


def test_the_terminals_phases_add_up_to_the_gpus_work(tmp_path):
    trace = TorchTrace().steps(0, 10_000, 20_000)
    for start in (0, 10_000):
        trace.kernel(start + 100, start + 3100, launch=start + 1)
        trace.range("backward", start + 4000, start + 9000).kernel(start + 4100, start + 8100, launch=start + 4001)
    folder = profsweep.analyze(trace.save(tmp_path / "t.json"), tmp_path / "out").folder
    (line,) = breakdown.sentences(load_run(folder / "runs/t"))
    assert line == "Phases:  backward 4.00 ms of GPU work, the rest 3.00 ms of GPU work"
