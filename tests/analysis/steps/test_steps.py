import pytest

from profsweep import ProfsweepError
from tests.rig.made_traces import LOADER, TorchTrace, analysed
from tests.rig.notices import figures_of


@pytest.fixture
def steps_of(tmp_path):
    """Each step's microseconds, negative if it does not count."""

    def find(trace, **options):
        steps = analysed(trace.save(tmp_path / "t.json"), **options).tables["steps"]
        return [round(1000 * row.step_ms) * (1 if row.selected else -1) for row in steps.itertuples()]

    return find


def running_ahead():
    """The host takes 10 for a step and the GPU 100."""
    trace = TorchTrace().steps(0, 10, 20, 30)
    for step in range(3):
        trace.kernel(50 + 100 * step, 150 + 100 * step, launch=10 * step + 1)
    return trace


def test_a_step_ends_with_the_work_it_launched_and_a_first_with_unknown_backlog_is_left_out(steps_of):
    assert steps_of(running_ahead()) == [-150, 100, 100]


def test_the_first_step_counts_if_the_device_was_drained_or_its_backlog_recorded(steps_of):
    assert steps_of(running_ahead().range("profsweep:synced", -2, -1)) == [150, 100, 100]
    assert steps_of(running_ahead().kernel(-5, 50, launch=-9)) == [100, 100, 100]


def test_work_left_over_from_before_the_capture_leaves_the_first_step_out(steps_of):
    trace = TorchTrace().steps(0, 100, 200).kernel(60, 70, launch=5).kernel(110, 120, launch=105)
    assert steps_of(trace) == [100, 100]
    assert steps_of(trace.kernel(0, 60)) == [-100, 100]


def test_an_only_step_counts_with_a_warning(tmp_path):
    analysis = analysed(TorchTrace().steps(0, 10).kernel(50, 150, launch=1).save(tmp_path / "t.json"))
    assert (analysis.metrics["steps"], analysis.metrics["step_ms"]) == (1, 0.15)
    assert "backlog" in figures_of(analysis.warnings, "only_one_step")["doubt"]


def test_steps_that_the_end_of_the_capture_cut_off_are_left_out(steps_of):
    trace = TorchTrace().steps(0, 100, 200, 300, 301)
    for start in (10, 20, 110, 120, 210):
        trace.kernel(start + 3, start + 5, launch=start)
    assert steps_of(trace.call("cudaLaunchKernel", 220, 222, correlation=99)) == [100, 100, -100, -1]


def test_markers_are_boundaries_so_steps_include_the_loading_between_them(steps_of):
    trace = TorchTrace()
    for step in range(3):
        trace.range(LOADER, 100 * step, 100 * step + 70).range(f"step {step}", 100 * step + 70, 100 * step + 100)
    assert steps_of(trace) == [-100, 100, 100]


def test_markers_are_trusted_in_a_fixed_order(steps_of):
    trace = TorchTrace()
    for length, prefix in [
        (10, "Optimizer.step#Adam.step"),
        (20, "iter "),
        (30, "ProfilerStep#"),
        (60, "profsweep:step#"),
    ]:
        for start in range(0, 120, length):
            trace.range(prefix if length == 10 else f"{prefix}{start}", start, start + length)
        assert steps_of(trace) == [length] * (120 // length)


def test_several_and_wrapped_optimizers_make_one_step(steps_of):
    trace = TorchTrace()
    for start in (0, 100, 200):
        trace.range("Optimizer.step#SGD.step", start + 40, start + 50)
        trace.range("Optimizer.step#Adam.step", start + 80, start + 100)
        trace.range("Optimizer.step#Adam.step", start + 85, start + 95)
    assert steps_of(trace) == [-60, 100, 100]


def test_validation_and_unfinished_steps_are_in_no_step(tmp_path):
    trace = TorchTrace().range("profsweep:synced", -2, -1).steps(0, 100, 500, 530, 630, 640, prefix="profsweep:step#")
    trace.range("profsweep:validation", 100, 400).kernel(110, 390, "validating", launch=105)
    trace.range("profsweep:unfinished", 528, 529).range("profsweep:unfinished", 638, 639)
    for start in (10, 410, 540):
        trace.kernel(start, start + 50, launch=start - 5)
    analysis = analysed(trace.save(tmp_path / "t.json"), samples_per_step=2)
    assert analysis.tables["steps"][["step_ms", "paused_ms"]].values.tolist() == [[0.1, 0], [0.1, 0.3], [0.1, 0.03]]
    expected = {"window_ms": 0.3, "kernels": 3, "compute_pct": 50, "samples_per_s": 20_000}
    assert {key: analysis.metrics[key] for key in expected} == expected
    assert analysis.tables["phases"].values.tolist() == [["validation", 1, 0.3, 0.28]]


def losses():
    trace = TorchTrace().op("aten::empty", 0, 1)
    for end in (50, 150, 270, 400, 540):
        trace.op("aten::nll_loss", end - 5, end)
    return trace


def test_without_markers_there_are_no_steps_until_a_key_node_is_named(steps_of, tmp_path):
    assert steps_of(losses()) == []
    assert analysed(tmp_path / "t.json").metrics["steps"] is None
    assert steps_of(losses(), key_node="aten::nll_loss") == [-50, 100, 120, 130, 140]
    assert steps_of(losses(), key_node="NLL") == [-50, 100, 120, 130, 140]


@pytest.mark.parametrize(
    ("start", "stop", "expected"),
    [
        (2, 3, [-50, -100, 120, 130, -140]),
        (0, 0, [50, -100, -120, -130, -140]),
        (None, 2, [-50, 100, 120, -130, -140]),
        (3, 99, [-50, -100, -120, 130, 140]),
    ],
)
def test_a_range_of_iterations_counts_from_zero_and_includes_both_ends(steps_of, start, stop, expected):
    assert steps_of(losses(), key_node="aten::nll_loss", iter_start=start, iter_stop=stop) == expected


def test_a_range_beyond_the_steps_may_be_the_numbers_of_their_markers(steps_of):
    assert steps_of(TorchTrace().steps(0, 10, 30, 60, 100, first=550), iter_start=551, iter_stop=552) == [
        -10,
        20,
        30,
        -40,
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key_node": "aten::nll_los_"}, "Did you mean 'aten::nll_loss'"),
        ({"key_node": "aten::nll_loss", "iter_start": 9}, "steps 0 to 4"),
        ({"iter_stop": 3}, "no step markers"),
        ({"iter_start": 3, "iter_stop": 2}, "is after"),
        ({"window": "all"}, "`steps` or `gpu`"),
    ],
)
def test_an_option_that_cannot_be_followed_is_an_error(steps_of, options, message):
    with pytest.raises(ProfsweepError, match=message):
        steps_of(losses(), **options)
